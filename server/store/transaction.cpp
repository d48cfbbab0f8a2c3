#include "server/store/transaction.hpp"

#include <algorithm>
#include <tuple>

namespace holdfast {
namespace {

constexpr std::size_t max_retained_capacity = 64;

// Returns an empty name for a change that publishes no event.
std::string_view get_event_name(ChangeKind kind) {
  switch (kind) {
    case ChangeKind::granted:
      return "granted";
    case ChangeKind::modified:
      return "updated";
    case ChangeKind::released:
      return "released";
    case ChangeKind::expired:
      return "expired";
    case ChangeKind::revoked:
    case ChangeKind::force_released:
      return "revoked";
    default:
      return {};
  }
}

void add_shard_to_totals(const Shard& shard, StoreTotals& totals) {
  const ShardCounts& counts = shard.counts();
  for (std::size_t db = 0; db < limits::database_count; ++db) {
    totals.keys[db] += counts.keys[db];
    totals.keys_with_no_expiry[db] += counts.keys_with_no_expiry[db];
  }
  totals.leases += counts.leases;
  totals.leases_shared += counts.leases_shared;
  totals.leases_revoked += counts.leases_revoked;
  totals.waiters += counts.waiters;
  totals.label_bytes += counts.label_bytes;
  totals.objects += counts.objects;
  totals.grants += counts.grants;
  totals.releases += counts.releases;
  totals.expiries += counts.expiries;
  totals.forced_releases += counts.forced_releases;
  totals.hold_times.add(counts.hold_times);
  totals.timer_lags.add(counts.timer_lags);
  totals.memory_bytes += shard.memory_bytes();
}

}  // namespace

void Transaction::begin(const ShardSet& shards) {
  shards.for_each_ascending([&](std::size_t shard_index) {
    begin(shard_index);
    set_time(locked_shards().back()->shard.now());
  });
  for (LockedShard* locked : locked_shards()) locked->shard.advance_time(now_);
}

void Transaction::prefetch(std::span<const Key> keys) const {
  for (const Key& key : keys) store_.get_shard(key.hash).shard.prefetch_record(key.hash);
}

LogSequenceNumber Transaction::commit() {
  // Most transactions are renewals or reads, which have nothing to log, publish or wait for.
  const bool has_changes =
      (can_roll_back_ && end_recording()) || !messages_.empty() ||
      std::ranges::any_of(locked_shards(), &LockedShard::has_pending_changes) ||
      !records_.bytes().empty();
  LogSequenceNumber required_lsn = has_changes ? flush_changes() : 0;
  if (!dependencies_.empty()) required_lsn = std::max(required_lsn, store_.request_read_barrier());
  dependencies_.clear();
  for (LockedShard* locked : locked_shards()) {
    store_.publish_stats(*locked);
    locked->mutex.unlock();
  }
  locked_count_ = 0;
  return required_lsn;
}

// Returns the highest pending LSN among the transaction's read dependencies.
[[gnu::noinline, gnu::flatten]] LogSequenceNumber Transaction::flush_changes() {
  for (LockedShard* locked : locked_shards()) {
    if (locked->shard.has_handoffs()) locked->shard.run_handoffs();
  }
  if (store_.log_ != nullptr) log_changes();
  LogSequenceNumber required_lsn = 0;
  for (const auto& [locked, id] : dependencies_) {
    const PendingCommits& pending = locked->pending_commits;
    if (pending.empty()) continue;
    required_lsn =
        std::max(required_lsn, id == whole_shard ? pending.latest_lsn() : pending.find_lsn(id));
  }
  if (!messages_.empty()) {
    required_lsn = std::max(required_lsn, store_.request_read_barrier());
    publish_messages(required_lsn);
  }
  const bool has_subscribers = !store_.channels_.key_filter().empty();
  for (LockedShard* locked : locked_shards()) {
    if (!locked->shard.wakeups().empty()) wake_waiters(*locked);
    if (has_subscribers) publish_events(*locked);
    locked->shard.clear_changes();
    if (!locked->pending_commits.empty()) {
      locked->pending_commits.erase_committed(store_.committed_lsn());
    }
  }
  return required_lsn;
}

// A power loss may drop a short lease, because a grace period replaces it. A long lease must be
// synced, and so must its end: otherwise it could be restored beside the next holder's lease.
bool Transaction::requires_sync(const Shard& shard, const Change& change) const {
  const Record& record = shard.record(change.handle);
  return record.ttl() > store_.sync_above_ || record.is_durable() || change.was_long;
}

void Transaction::log_changes() {
  SyncMode sync_mode = SyncMode::deferred;
  LogSequenceNumber metadata_lsn = 0;
  for (const LockedShard* locked : locked_shards()) {
    const Shard& shard = locked->shard;
    for (const Change& change : shard.changes()) {
      if (!change.is_logged) continue;
      const Record& record = shard.record(change.handle);
      if (ends_lease(change.kind)) {
        records_.add(LeaseEnded{record.key(), record.token(), record.db()});
      } else {
        if (record.is_object()) [[unlikely]] {
          add_object_record(shard, change.handle, shard.get_lease(change.handle, change.mode),
                            change.kind == ChangeKind::granted);
        } else {
          records_.add(shard.get_lease(change.handle, change.mode));
        }
        metadata_lsn =
            std::max(metadata_lsn, store_.reservation_.get_required_commit(
                                       record.token(), record.ttl(), record.is_durable()));
      }
      if (requires_sync(shard, change)) sync_mode = SyncMode::immediate;
    }
  }
  if (records_.bytes().empty()) return;
  const LogSequenceNumber frame_lsn = store_.log_->append(records_.bytes(), sync_mode);
  logged_bytes_ += records_.bytes().size();
  records_.clear();

  const bool has_overflowed = store_.log_->is_overflow_frame(frame_lsn);
  for (LockedShard* locked : locked_shards()) {
    if (sync_mode == SyncMode::immediate || has_overflowed || metadata_lsn != 0 ||
        !locked->pending_commits.empty()) {
      record_pending_commits(*locked, frame_lsn, metadata_lsn, has_overflowed);
    }
  }
}

// A change also inherits the pending LSN of its key, because a grant is durable only if the release
// before it is.
[[gnu::noinline]] void Transaction::record_pending_commits(LockedShard& locked,
                                                           LogSequenceNumber frame_lsn,
                                                           LogSequenceNumber metadata_lsn,
                                                           bool has_overflowed) {
  for (const Change& change : locked.shard.changes()) {
    if (!change.is_logged) continue;
    const bool is_end = ends_lease(change.kind);
    const LogSequenceNumber lsn =
        std::max({has_overflowed || requires_sync(locked.shard, change) ? frame_lsn : 0,
                  is_end ? 0 : metadata_lsn, locked.pending_commits.find_lsn(change.hash)});
    if (lsn == 0) continue;
    locked.pending_commits.add(change.hash, lsn);
    if (is_end) continue;
    const Token token = locked.shard.record(change.handle).token();
    locked.pending_commits.add(PendingCommits::make_lease_id(change.hash, token), lsn);
  }
}

LogSequenceNumber Transaction::get_notification_lsn(const LockedShard& locked,
                                                    std::uint64_t key_hash) {
  return std::max(locked.pending_commits.find_lsn(key_hash), store_.request_read_barrier());
}

[[gnu::noinline]] void Transaction::wake_waiters(const LockedShard& locked) {
  for (const Wakeup& wakeup : locked.shard.wakeups()) {
    store_.notifier_.deliver({wakeup, get_notification_lsn(locked, wakeup.hash)});
  }
}

[[gnu::noinline]] void Transaction::publish_events(const LockedShard& locked) {
  for (const Change& change : locked.shard.changes()) {
    const Record& record = locked.shard.record(change.handle);
    if (!store_.channels_.key_filter().may_match(record.key())) continue;
    const std::string_view event = get_event_name(change.kind);
    if (event.empty()) continue;
    store_.channels_.publish_key_event(record.db(), record.key(), event,
                                       get_notification_lsn(locked, change.hash));
  }
}

[[gnu::noinline]] void Transaction::publish_messages(LogSequenceNumber required_lsn) {
  for (const auto& [channel, text] : messages_)
    store_.channels_.publish(channel, text, required_lsn);
  messages_.clear();
  if (messages_.capacity() > max_retained_capacity) messages_.shrink_to_fit();
}

[[gnu::noinline]] void Transaction::add_object_record(const Shard& shard, Handle handle,
                                                      const Lease& lease, bool is_whole) {
  object_record_.lease = lease;
  object_record_.is_whole = is_whole;
  // The elements of an object that has ended do not matter, and may be many.
  if (shard.is_live(handle)) shard.append_element_updates(handle, is_whole, object_record_.updates);
  records_.add(object_record_);
  object_record_.updates.clear();
  if (object_record_.updates.capacity() > max_retained_capacity)
    object_record_.updates.shrink_to_fit();
}

std::size_t Transaction::append_snapshot_record(const Shard& shard, Handle handle,
                                                const Lease& lease, bool includes_elements) {
  const std::size_t previous_size = records_.bytes().size();
  if (lease.object_type == ObjectType::none) {
    records_.add(lease);
  } else {
    add_object_record(shard, handle, lease, includes_elements);
  }
  return sizeof(Record) + records_.bytes().size() - previous_size;
}

[[gnu::noinline]] Duration Transaction::get_server_time() {
  if (!can_roll_back_) return now_.time_since_epoch() + store_.server_time_.get_offset(now_);
  if (!pinned_time_offset_) pinned_time_offset_ = store_.server_time_.pin(now_);
  return now_.time_since_epoch() + *pinned_time_offset_;
}

StoreTotals Transaction::compute_totals() {
  StoreTotals totals;
  for (std::size_t index = 0; index < Store::shard_count; ++index) {
    std::ignore =
        with_shard(index, [&](const Shard& shard) { add_shard_to_totals(shard, totals); });
  }
  return totals;
}

}  // namespace holdfast
