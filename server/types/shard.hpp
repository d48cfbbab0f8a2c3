// A shard holds the keys of one hash partition, with their leases and waiters:
//
//   Shard
//     ShardStorage   time, records, index, timer wheel, key counts   <--- KeyEntry
//                                                                            ^
//     LeaseState     tokens, grace period, labels, holder sets,      <--- LeaseEntry
//                    wait queues, objects, the undo log,                     ^
//                    changes, wakeups, statistics                       ObjectEntry
//
// Shard has the operations on all keys; those on one key are in LeaseEntry.
//
// Nothing here locks a mutex, reads a clock or does I/O. The caller sets the time, runs
// operations and then run_handoffs(), processes changes() and wakeups(), and then calls
// clear_changes(). Until that call, the record of an ended lease can still be read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>

#include "server/keyspace/shard_storage.hpp"
#include "server/types/lease_state.hpp"

namespace holdfast {

struct ShardCounts : KeyCounts, LeaseCounts {
  std::size_t label_bytes = 0;
  std::size_t objects = 0;
};

// Bounds on the TTLs of a set of keys.
struct TtlSummary {
  Duration max_short_ttl{};
  Duration max_ttl{};  // of the finite ones
  bool has_no_expiry = false;
  bool has_durable_key = false;
};

class Shard {
 public:
  Shard(const KeyHasher& hasher, std::pmr::memory_resource& pages, std::size_t min_capacity)
      : storage_(hasher, pages, min_capacity) {}

  // The two parts on which an entry is opened.
  ShardStorage& storage() { return storage_; }
  LeaseState& lease_state() { return leases_; }

  Instant now() const { return storage_.now(); }
  void advance_time(Instant now) { storage_.advance_time(now); }
  // New allocations are charged to `account`, which may be nullptr.
  void set_account(Account* account) { storage_.ledger().set_current_account(account); }
  Token next_token() const { return Token{leases_.next_token}; }
  bool in_grace() const { return leases_.in_grace(now()); }

  bool has_handoffs() const { return !leases_.handoffs.empty(); }
  // Grants the keys that have become available to their waiters.
  void run_handoffs();
  void end_grace();

  // Starts to record changes in the undo log. The next four end that, in this order.
  void begin_recording(TransactionSize& size);
  // Pops elements for the clients that wait for the lists that have been written.
  void serve_list_waiters();
  // Returns whether the net effect creates, changes or deletes an object.
  bool collect_object_changes();
  void mark_written_keys_durable();
  void end_recording();
  // Reverts all that has been recorded.
  void roll_back();
  bool has_released() const { return leases_.undo.has_released; }
  bool has_written_key_without_expiry() const;
  bool has_element_changes() const { return !leases_.undo.elements.empty(); }
  // Appends every element of the object `handle`, or the changes that collect_object_changes()
  // found.
  void append_element_updates(Handle handle, bool is_whole,
                              std::vector<ElementUpdate>& updates) const;

  std::span<const Change> changes() const { return leases_.changes; }
  std::span<const Wakeup> wakeups() const { return leases_.wakeups; }
  // Clears changes() and wakeups(), and frees the records of the leases that have ended.
  void clear_changes();

  // Removes expired leases, examining at most `budget` records, which it subtracts, and spends
  // the rest on freeing deleted objects. Returns the number of leases that expired.
  std::size_t expire_leases(std::size_t& budget);
  // expire_leases() has no work before this instant.
  Instant next_due() const {
    return std::min({storage_.next_due(), leases_.grace_due, leases_.cleanup_due});
  }

  // Read access to the records; see ShardStorage.
  Handle seek(Handle from) const { return storage_.seek(from); }
  const Record& record(Handle handle) const { return storage_.record(handle); }
  bool is_live(Handle handle) const { return storage_.is_live(handle); }
  Key get_key(Handle handle) const { return storage_.get_key(handle); }
  Key get_key(Handle handle, std::uint64_t hash) const {
    return {record(handle).key(), hash, record(handle).db()};
  }
  ObjectType get_object_type(Handle handle) const {
    return record(handle).is_object() ? leases_.objects.get(handle).type() : ObjectType::none;
  }
  const ObjectTable& objects() const { return leases_.objects; }
  const Index& index() const { return storage_.index(); }
  void prefetch_record(std::uint64_t hash) const { storage_.prefetch_record(hash); }
  // Each step reads what the one before it has fetched, beginning after prefetch_record().
  enum class PrefetchStep : std::uint8_t { object, first_element };
  void prefetch_object(std::uint64_t hash, PrefetchStep step) const;

  Lease get_lease(Handle handle) const;
  // Skips the lookup of the key's mode.
  Lease get_lease(Handle handle, Mode mode) const {
    return make_lease(storage_, leases_, handle, mode);
  }

  // For replaying a log. These report no changes, reject no input and expire no lease.
  // Until start(), the times in the records are on the log's clock, like `frame_time`.
  void restore(const Key& key, const Lease& lease, Instant frame_time);
  // Applies `updates` to a new empty object with `is_whole`, and otherwise to the existing one.
  void restore_object(const Key& key, const Lease& lease, bool is_whole,
                      std::span<const ElementUpdate> updates, Instant frame_time);
  // Gives each lease that is not marked as recovered its full TTL, and with `marks_leases`
  // the mark.
  void extend_unrecovered(Instant frame_time, bool marks_leases);
  void discard(const Key& key, Token token);
  // A durable lease counts as having infinite_ttl.
  void discard_up_to_ttl(Duration max_ttl);

  struct StartOptions {
    Instant now;
    Instant log_time;  // the same moment as `now`, on the log's clock
    Instant grace_end;
    Token first_token;
    Duration long_ttl_threshold;
  };
  // Resumes the countdown of the restored leases, and adds their TTLs to `ttls`.
  void start(const StartOptions& options, TtlSummary& ttls);
  // Replayed operations must not count among the grants and releases of this run.
  void reset_statistics();

  ShardCounts counts() const {
    return {storage_.key_counts(), leases_.counts, leases_.labels.bytes(), leases_.objects.size()};
  }
  // Raises `ttls`, apart from `max_short_ttl`, to cover this shard. See TtlCounts.
  void add_ttl_bounds(TtlSummary& ttls) const;
  std::size_t memory_bytes() const { return storage_.memory_bytes(); }
  // An upper bound on the size of the live leases in a log, to within a few bytes per lease. It
  // includes those of the waiters, because a handoff cannot be refused.
  std::size_t lease_bytes() const {
    return storage_.slab().record_bytes() + storage_.slab().account_name_bytes() +
           leases_.labels.bytes() + leases_.objects.bytes() + leases_.waiter_lease_bytes;
  }

 private:
  void schedule_handoffs_after_grace();
  void end_replayed_change();
  void merge_updates();
  void update_watched_keys();
  void free_removed_elements();
  // Deallocates an erased record and its entries in the side tables.
  void free_record(Handle handle);

  ShardStorage storage_;
  LeaseState leases_{storage_};
  // False only if extend_unrecovered() has no work, which keeps a crash loop's replay linear.
  bool may_have_unrecovered_ = false;
};

}  // namespace holdfast
