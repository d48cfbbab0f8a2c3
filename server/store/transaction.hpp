#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/store/shard_set.hpp"
#include "server/store/store.hpp"
#include "server/types/object_entry.hpp"

namespace holdfast {

struct StoreTotals : ShardCounts {
  std::size_t memory_bytes = 0;
};

// One thread's reusable handle on the store: begin(), open() keys, commit().
//
// Shards are locked in ascending order, they all see one instant, and their changes go to the log
// in one frame. Commands, batches, MULTI and scripts differ only in the shards that they lock.
//
// A function that returns a LogSequenceNumber returns the LSN that the log must commit before any
// reply reveals what the transaction read or wrote. It is 0 if the reply need not wait.
class Transaction {
 public:
  explicit Transaction(Store& store) : store_(store) {}

  void set_time(Instant now) { now_ = std::max(now_, now); }
  Instant now() const { return now_; }
  // Allocations in the shards that are locked from now on are charged to `account`, if any.
  void set_account(Account* account) { account_ = account; }

  void begin(std::size_t shard_index) { lock_shard(*store_.shards_[shard_index]); }
  void begin(const ShardSet& shards);
  bool is_active() const { return locked_count_ > 0 || can_roll_back_; }

  // Records the changes from now until the commit, which then logs only their net effect.
  void enable_rollback();
  // Reverts the recorded changes and drops the queued messages. The transaction stays active.
  void roll_back();
  bool can_roll_back() const { return can_roll_back_; }
  // These require enable_rollback().
  const ShardSet& shards() const { return shards_; }
  const TransactionSize& size() const { return size_; }
  // Locks more shards. Waiting for one out of order could deadlock, so this fails if one is locked
  // by another thread, or has already seen a later instant.
  bool try_add_shards(const ShardSet& shards) {
    return shards_.contains(shards) || lock_more_shards(shards);
  }
  bool has_released() const;
  bool has_written_key_without_expiry() const;
  // Makes the store's memory use include the changes so far.
  void publish_memory_use();

  // The server time at now(), in milliseconds since the Unix epoch.
  Duration get_server_time();
  // Queues a message, which the commit publishes.
  void publish(std::string_view channel, std::string_view text) {
    messages_.emplace_back(channel, text);
    size_.add(sizeof messages_.back() + channel.size() + text.size(), false);
  }

  // The shard of `key` must be locked. The reply is deferred until all logged changes to `key` are
  // committed.
  LeaseEntry open(const Key& key) {
    LockedShard& locked = store_.get_shard(key.hash);
    dependencies_.emplace_back(&locked, key.hash);
    return LeaseEntry::open(locked.shard, key);
  }
  ObjectEntry open_object(const Key& key, ObjectType type) {
    return {store_.get_shard(key.hash).shard, open(key), type};
  }
  ShardStorage& get_storage(const Key& key) { return store_.get_shard(key.hash).shard.storage(); }
  KeyTable<WatchedKey>& get_watched_keys(const Key& key) {
    return store_.get_shard(key.hash).shard.lease_state().watched_keys;
  }
  // Makes the latest open() depend only on the lease with `token`, for a reply that reveals nothing
  // else about the key.
  void narrow_dependency_to_lease(Token token) {
    dependencies_.back().id = PendingCommits::make_lease_id(dependencies_.back().id, token);
  }
  void prefetch(std::span<const Key> keys) const;

  // Hands released keys to their waiters, logs the changes, notifies waiters and subscribers, and
  // unlocks the shards.
  [[nodiscard]] LogSequenceNumber commit();

  // Calls `work(shard)`, in a transaction of its own unless one is active. An active transaction
  // must have the shard locked; the result is then 0, and its commit() returns the LSN.
  template <typename Work>
  [[nodiscard]] LogSequenceNumber with_shard(std::size_t shard_index, Work work) {
    const bool is_nested = is_active();
    if (!is_nested) begin(shard_index);
    work(store_.shards_[shard_index]->shard);
    return is_nested ? 0 : commit();
  }
  // Like with_shard(), for a reply that depends on every lease of the shard. `work` is skipped for
  // an empty shard, which most are in a small keyspace.
  template <typename Work>
  [[nodiscard]] LogSequenceNumber scan_shard(std::size_t shard_index, Work work) {
    LockedShard& locked = *store_.shards_[shard_index];
    if (!is_active() && locked.is_empty.load(std::memory_order_acquire)) {
      return store_.request_read_barrier();
    }
    return with_shard(shard_index, [&](Shard& shard) {
      work(shard);
      dependencies_.emplace_back(&locked, whole_shard);
    });
  }

  // Logs the live record `handle` again as `lease`, and returns about how many bytes that takes.
  // `shard` must be locked.
  std::size_t append_snapshot_record(const Shard& shard, Handle handle, const Lease& lease,
                                     bool includes_elements);

  // The total size of the records that this object's commits have logged.
  std::uint64_t logged_bytes() const { return logged_bytes_; }

  // Statistics wait for no commit.
  StoreTotals compute_totals();

 private:
  static constexpr std::uint64_t whole_shard = 0;
  struct ReadDependency {
    LockedShard* locked;
    std::uint64_t id;  // an id in PendingCommits, or whole_shard
  };

  void lock_shard(LockedShard& locked) {
    locked.mutex.lock();
    add_locked_shard(locked);
  }
  void add_locked_shard(LockedShard& locked) {
    // This precedes any logging. Otherwise a snapshot could skip the shard and miss a grant whose
    // record is in the older segment.
    locked.is_empty.store(false, std::memory_order_relaxed);
    locked.shard.advance_time(now_);
    locked.shard.set_account(account_);
    locked_shards_[locked_count_++] = &locked;
  }
  std::span<LockedShard* const> locked_shards() const {
    return {locked_shards_.data(), locked_count_};
  }
  bool lock_more_shards(const ShardSet& shards);
  bool end_recording();
  LogSequenceNumber flush_changes();
  void publish_messages(LogSequenceNumber required_lsn);
  void add_object_record(const Shard& shard, Handle handle, const Lease& lease, bool is_whole);
  bool requires_sync(const Shard& shard, const Change& change) const;
  void log_changes();
  void record_pending_commits(LockedShard& locked, LogSequenceNumber frame_lsn,
                              LogSequenceNumber metadata_lsn, bool has_overflowed);
  LogSequenceNumber get_notification_lsn(const LockedShard& locked, std::uint64_t key_hash);
  void wake_waiters(const LockedShard& locked);
  void publish_events(const LockedShard& locked);

  Store& store_;
  Instant now_{};
  Account* account_ = nullptr;
  std::size_t locked_count_ = 0;
  bool can_roll_back_ = false;
  std::vector<std::pair<std::string, std::string>> messages_;  // each is a channel and a text
  std::vector<ReadDependency> dependencies_;
  RecordWriter records_;
  std::uint64_t logged_bytes_ = 0;
  std::array<LockedShard*, Store::shard_count> locked_shards_{};
  ShardSet shards_;
  TransactionSize size_;
  ObjectChanged object_record_;  // reused, so that logging an object does not allocate
  std::optional<Duration> pinned_time_offset_;
};

}  // namespace holdfast
