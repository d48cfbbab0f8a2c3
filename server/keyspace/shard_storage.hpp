// The storage of one shard. Three structures refer to the same records by handle:
//
//   Index (key hash -> handle) ---+
//                                 +---> Slab (handle -> Record)
//   TimerWheel (deadline order) --+
//
// A key exists while the index has one of its records, and each record of an existing key is in
// the wheel. KeyEntry makes the changes that affect more than one structure.
//
// Nothing here locks a mutex, reads a clock or does I/O. The caller supplies the time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory_resource>

#include "server/keyspace/block_allocator.hpp"
#include "server/keyspace/counted_memory.hpp"
#include "server/keyspace/index.hpp"
#include "server/keyspace/timer_wheel.hpp"
#include "server/keyspace/ttl_counts.hpp"

namespace holdfast {

// Both arrays are indexed by database number.
struct KeyCounts {
  std::array<std::size_t, limits::database_count> keys{};
  std::array<std::size_t, limits::database_count> keys_with_no_expiry{};
};

// The largest allocations of a change. A size is 0 if there is no such allocation.
struct AllocationSizes {
  std::size_t record_bytes = 0;
  std::size_t block_bytes = 0;  // of a label or an element

  std::size_t get_total() const { return record_bytes + block_bytes; }
};

class ShardStorage {
 public:
  // Records and side tables are allocated from `pages`. `min_capacity` is the minimum slot count of
  // the index.
  ShardStorage(const KeyHasher& hasher, std::pmr::memory_resource& pages, std::size_t min_capacity);

  Instant now() const { return now_; }
  void advance_time(Instant now) { now_ = std::max(now_, now); }
  Instant compute_deadline(Duration ttl) const {
    return ttl == infinite_ttl ? no_deadline : now_ + ttl;
  }

  const Record& record(Handle handle) const { return slab_[handle]; }
  Record& record(Handle handle) { return slab_[handle]; }
  // False if the record has expired or been erased.
  bool is_live(Handle handle) const { return slab_[handle].deadline() >= now_; }
  Key get_key(Handle handle) const;
  // Deallocates a record that KeyEntry::erase() has removed.
  void free_record(Handle handle) { slab_.free(handle); }

  // Iterates over the records in memory order: seek(0), then seek(handle + 1), until no_handle.
  // An iteration may pause while the shard changes, and still visits every record that exists for
  // its whole duration. For an iteration over keys with a resumable cursor, see Index::scan().
  Handle seek(Handle from) const { return slab_.seek(from); }
  void prefetch_record(std::uint64_t hash) const;

  // Returns an expired record, which the caller must erase, or no_handle if there is none or
  // `budget` reaches 0. Each record examined decrements `budget`.
  Handle find_expired(std::size_t& budget) { return wheel_.find_expired(now_, budget); }
  // No record expires before this instant.
  Instant next_due() const { return wheel_.next_due(); }

  // Side tables allocate from this resource, so that memory_bytes() includes them.
  std::pmr::memory_resource& memory() { return blocks_; }
  std::size_t memory_bytes() const { return ledger_.total().get_charged_bytes() + tables_.bytes(); }
  MemoryLedger& ledger() { return ledger_; }
  // Whether `sizes` fit in pages that the current account holds.
  bool has_free_slots(const AllocationSizes& sizes) const {
    return (sizes.record_bytes == 0 || slab_.has_free_slot(sizes.record_bytes)) &&
           (sizes.block_bytes == 0 || blocks_.has_free_slot(sizes.block_bytes));
  }

  const KeyHasher& hasher() const { return hasher_; }
  const Index& index() const { return index_; }
  const Slab& slab() const { return slab_; }
  const KeyCounts& key_counts() const { return key_counts_; }
  const TtlCounts& ttl_counts() const { return ttl_counts_; }

  // Mutable access is for KeyEntry, which keeps these consistent with each other.
  Index& mutable_index() { return index_; }
  Slab& mutable_slab() { return slab_; }
  TimerWheel& mutable_wheel() { return wheel_; }
  KeyCounts& mutable_key_counts() { return key_counts_; }
  TtlCounts& mutable_ttl_counts() { return ttl_counts_; }

 private:
  Instant now_{Duration{1}};  // later than the deadline of 0 that marks an erased record
  MemoryLedger ledger_;
  CountedMemory tables_;  // the index and the page tables, which all accounts share
  const KeyHasher& hasher_;
  Index index_;
  Slab slab_;
  BlockAllocator blocks_;
  TimerWheel wheel_{slab_};
  KeyCounts key_counts_;
  TtlCounts ttl_counts_;
};

}  // namespace holdfast
