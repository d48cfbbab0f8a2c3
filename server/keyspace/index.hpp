// A linear-probing hash table that maps the hash of each key to one of the key's records.
//
//   slot: | tag: the upper 32 bits of the hash | handle |
//
// The home slot of a tag is tag * capacity / 2^32. Therefore the capacity need not be a power of
// two, a resize reads no record, and home slots are in tag order, which makes a tag a scan cursor
// that stays valid across resizes. Erasure shifts the following slots back instead of leaving a
// tombstone.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "server/base/prefetch.hpp"
#include "server/keyspace/record.hpp"

namespace holdfast {

class Index {
 public:
  // Give each shard a different `min_capacity`, so that the shards do not all resize at once.
  Index(std::size_t min_capacity, std::pmr::memory_resource& memory);

  std::size_t size() const { return size_; }

  // Returns the first handle that has the tag of `hash` and satisfies `matches`, or no_handle.
  template <typename Predicate>
  Handle find(std::uint64_t hash, Predicate matches) const {
    const std::uint32_t tag = get_tag(hash);
    for (std::size_t index = get_home_slot(tag);; index = get_next_slot(index)) {
      const Slot slot = slots_[index];
      if (slot.handle == no_handle || (slot.tag == tag && matches(slot.handle))) return slot.handle;
    }
  }

  void insert(std::uint64_t hash, Handle handle);
  void replace(std::uint64_t hash, Handle old_handle, Handle new_handle) {
    slots_[find_slot(hash, old_handle)].handle = new_handle;
  }
  void erase(std::uint64_t hash, Handle handle);

  // Appends to `found` the handles of about `count` keys, starting at the tag `cursor`. Returns the
  // next cursor, or 0 when the scan is complete.
  std::uint32_t scan(std::uint32_t cursor, std::size_t count, std::vector<Handle>& found) const;

  // These two can be called without the shard's mutex: they read no slot, and a stale value only
  // wastes a prefetch. If the shards' indexes are small, the whole keyspace fits in the CPU cache.
  bool is_small() const { return hint_capacity_.load(std::memory_order_relaxed) < 128; }
  void prefetch_slot(std::uint64_t hash) const {
    const std::size_t index =
        scale_tag(get_tag(hash), hint_capacity_.load(std::memory_order_relaxed));
    const std::uintptr_t address =
        hint_slots_.load(std::memory_order_relaxed) + index * sizeof(Slot);
    // NOLINTBEGIN(performance-no-int-to-ptr): the address may be invalid, and is only prefetched
    prefetch(reinterpret_cast<const void*>(address));
    prefetch(reinterpret_cast<const void*>(address + 7 * sizeof(Slot)));
    // NOLINTEND(performance-no-int-to-ptr)
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;
    Handle handle = no_handle;
  };

  static std::uint32_t get_tag(std::uint64_t hash) {
    return static_cast<std::uint32_t>(hash >> 32);
  }
  static std::size_t scale_tag(std::uint64_t tag, std::size_t capacity) {
    return tag * capacity >> 32;
  }
  std::size_t get_home_slot(std::uint32_t tag) const { return scale_tag(tag, slots_.size()); }
  std::size_t get_next_slot(std::size_t index) const {
    return index + 1 == slots_.size() ? 0 : index + 1;
  }
  std::size_t find_slot(std::uint64_t hash, Handle handle) const;
  void insert_slot(Slot slot);
  void resize(std::size_t capacity);

  std::pmr::vector<Slot> slots_;
  std::size_t size_ = 0;
  std::size_t min_capacity_;
  // Copies of the address and size of `slots_` on a separate cache line, which writes to the other
  // members do not invalidate for other threads.
  alignas(64) std::atomic<std::uintptr_t> hint_slots_ = 0;
  std::atomic<std::size_t> hint_capacity_ = 0;
};

}  // namespace holdfast
