#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "server/base/histogram.hpp"
#include "server/keyspace/shard_storage.hpp"
#include "server/types/change.hpp"
#include "server/types/contention_table.hpp"
#include "server/types/key_table.hpp"
#include "server/types/label_table.hpp"
#include "server/types/list_waiters.hpp"
#include "server/types/object_table.hpp"
#include "server/types/undo_log.hpp"

namespace holdfast {

struct LeaseCounts {
  std::size_t leases = 0;
  std::size_t leases_shared = 0;
  std::size_t leases_revoked = 0;
  std::size_t leases_durable = 0;
  std::size_t waiters = 0;
  std::uint64_t grants = 0;
  std::uint64_t releases = 0;
  std::uint64_t expiries = 0;
  std::uint64_t forced_releases = 0;
  Histogram<Duration> hold_times;
  Histogram<Duration> timer_lags;  // the time from a lease's expiry to its removal
};

struct WatchedKey {
  std::size_t watcher_count = 0;
  std::uint64_t version = 0;  // counts the key's changes, apart from expiries
};

// What the lease rules keep for one shard in addition to the records in its ShardStorage.
// The members that every transaction reads come first, so that they share cache lines.
struct LeaseState {
  explicit LeaseState(ShardStorage& storage)
      : contention(storage.slab(), storage.hasher(), storage.memory()),
        labels(storage.memory()),
        objects(storage.slab(), storage.memory()),
        distant_deadlines(&storage.memory()),
        watched_keys(storage.memory()),
        list_waiters(storage.memory()) {}

  bool in_grace(Instant now) const { return now < grace_end; }

  Instant get_exact_deadline(Handle handle, const Record& record) const {
    return record.has_distant_deadline() ? find_distant_deadline(handle, record)
                                         : record.deadline();
  }
  // An erased record also looks distant if it had no expiry.
  [[gnu::noinline]] Instant find_distant_deadline(Handle handle, const Record& record) const {
    return record.deadline() == Instant{} ? Instant{} : distant_deadlines.at(handle);
  }

  Instant grace_end{};
  // When to grant to the waiters that the grace period blocked; no_deadline once that is done.
  Instant grace_due = no_deadline;
  Instant cleanup_due = no_deadline;  // in the past if `objects` may have retired ones
  std::uint64_t next_token = 1;
  std::size_t waiter_lease_bytes = 0;  // the size of the leases that the waiters will be granted
  std::vector<Change> changes;
  std::vector<Wakeup> wakeups;
  // The keys whose first waiter can be granted, each as its hash and its state.
  std::vector<std::pair<std::uint64_t, ContentionState*>> handoffs;
  ContentionTable contention;
  LabelTable labels;
  ObjectTable objects;
  // An entry counts only while its record has a distant deadline, and is erased with that record.
  std::pmr::unordered_map<Handle, Instant> distant_deadlines;
  KeyTable<WatchedKey> watched_keys;
  UndoLog undo;
  LeaseCounts counts;
  KeyTable<ListWaitQueue> list_waiters;
};

// Returns infinite_ttl only if the record has no expiry.
inline Duration get_remaining_ttl(const ShardStorage& storage, const LeaseState& state,
                                  Handle handle) {
  const Record& record = storage.record(handle);
  if (record.deadline() == no_deadline) return infinite_ttl;
  const Duration remaining =
      std::max(state.get_exact_deadline(handle, record) - storage.now(), Duration{});
  return remaining == infinite_ttl ? remaining + Duration{1} : remaining;
}

// The strings of the result point into the record `handle` and into `state`.
inline Lease make_lease(const ShardStorage& storage, const LeaseState& state, Handle handle,
                        Mode mode) {
  const Record& record = storage.record(handle);
  const Account* const account = storage.slab().find_account(handle);
  return {.key = record.key(),
          .owner = record.owner(),
          .label = state.labels.get(handle, record),
          .token = record.token(),
          .ttl = record.ttl(),
          .remaining_ttl = get_remaining_ttl(storage, state, handle),
          .age = record.get_age(storage.now()),
          .mode = mode,
          .db = record.db(),
          .revoked = record.is_revoked(),
          .is_string_key = record.is_string_key(),
          .is_recovered = record.is_recovered(),
          .is_durable = record.is_durable(),
          .object_type = record.is_object() ? state.objects.get(handle).type() : ObjectType::none,
          .user = account != nullptr ? account->name : std::string_view()};
}

inline RecordState get_record_state(const ShardStorage& storage, const LeaseState& state,
                                    Handle handle) {
  const Record& record = storage.record(handle);
  // A distant deadline could equal no_deadline, so that of a key with no expiry is the maximum.
  const Instant deadline =
      record.deadline() == no_deadline ? Instant::max() : state.get_exact_deadline(handle, record);
  return {
      deadline,           record.ttl(), record.kind(), record.is_revoked(), record.is_recovered(),
      record.is_durable()};
}

}  // namespace holdfast
