#include "server/replication/leader.hpp"

#include <tuple>

#include "server/journal/frame.hpp"

namespace holdfast {
namespace {

constexpr std::uint64_t history_compaction_threshold = 8 * limits::mib;
// Leases that do not fit in this many bytes get their full TTL, so that they do not delay the
// leadership transfer.
constexpr std::size_t max_transfer_bytes = 512 * limits::kib;
// etcd reads every key that it deletes, and commits nothing else in the meantime.
constexpr std::uint64_t entries_per_erase = 64;
constexpr std::size_t leases_per_sweep = 4096;

}  // namespace

bool Leader::write_next() {
  if (!in_flight_request_) in_flight_request_ = build_next_request();
  const std::chrono::nanoseconds start_time = store_.clock().elapsed();
  // If `head` already has the new value, an earlier attempt succeeded and only its response was
  // lost.
  if (etcd_.compare_and_swap(in_flight_request_->swap) != in_flight_request_->swap.value) {
    return false;
  }
  log_.record_sync_time(store_.clock().elapsed() - start_time);

  const WriteRequest completed = *std::exchange(in_flight_request_, std::nullopt);
  if (completed.leader_record.first_entry != leader_record_.first_entry) {
    log_bytes_ -= bytes_before_checkpoint_;
    checkpoint_entry_ = 0;
  }
  leader_record_ = completed.leader_record;
  erased_until_ = completed.erased_until;
  const std::uint64_t bytes =
      entry_overhead_bytes + (completed.swap.put ? completed.swap.put->value.size() : 0);
  history_bytes_ += bytes;
  if (completed.swap.put) log_bytes_ += bytes;
  if (batch_offset_ == batch_->frame.size()) {
    log_.commit(batch_->lsn);
    batch_.reset();
  }
  if (history_bytes_ >= history_compaction_threshold && !is_transferring_) compact_history();
  return true;
}

Leader::WriteRequest Leader::build_next_request() {
  // Once the snapshot's last batch has committed, the entries before its first can be erased.
  const bool checkpoint_complete = !batch_ && !snapshot_ && !sweeper_ && checkpoint_entry_ != 0;
  if (!batch_) begin_batch();

  WriteRequest request{{.key = keys_.head_key(), .expected = leader_record_.encode()},
                       leader_record_,
                       erased_until_};
  ++request.leader_record.write_counter;
  request.leader_record.store_time = store_.store_clock().read();
  if (checkpoint_complete) request.leader_record.first_entry = checkpoint_entry_;
  if (erased_until_ < request.leader_record.first_entry) {
    request.erased_until =
        std::min(request.leader_record.first_entry, erased_until_ + entries_per_erase);
    // The range starts at 0 to include entries that an earlier leader failed to erase.
    request.swap.erase = keys_.make_entry_range(0, request.erased_until);
  }
  const std::string_view fragment =
      std::string_view(batch_->frame).substr(batch_offset_, size_limits_.max_entry_bytes);
  const bool is_first_fragment = batch_offset_ == 0;
  batch_offset_ += fragment.size();
  const bool is_last_fragment = batch_offset_ == batch_->frame.size();
  if (!fragment.empty()) {
    std::string entry(1, static_cast<char>((is_first_fragment ? entry_begins_frame : 0) |
                                           (is_last_fragment ? entry_ends_frame : 0)));
    entry += fragment;
    request.swap.put = {keys_.make_entry_key(++request.leader_record.last_entry), std::move(entry)};
  }
  if (is_transferring_ && is_last_fragment) request.leader_record.active_address.clear();
  request.swap.value = request.leader_record.encode();
  return request;
}

void Leader::begin_batch() {
  if (checkpoint_entry_ == 0 && !is_transferring_ &&
      log_bytes_ > 2 * store_.get_lease_bytes() + size_limits_.checkpoint_slack_bytes) {
    snapshot_.emplace(store_);
    checkpoint_entry_ = leader_record_.last_entry + 1;
    bytes_before_checkpoint_ = log_bytes_;
  }
  // The snapshot contributes at least as many bytes to each batch as the clients do.
  const std::size_t target_bytes = 2 * log_.get_open_bytes() + size_limits_.max_entry_bytes / 4;
  while (snapshot_ && log_.get_open_bytes() < target_bytes) {
    if (snapshot_->step()) continue;
    snapshot_.reset();
    sweeper_.emplace();
    snapshot_end_time_ = store_.clock().now();
  }
  if (sweeper_) expire_leases_after_snapshot();

  batch_ = log_.take_batch();
  batch_offset_ = 0;
  if (!batch_->frame.empty()) {
    seal_frame(batch_->frame, leader_record_.last_entry + 1, leader_record_.last_entry,
               store_.store_clock().read(), leader_record_.store_id);
  }
}

// A snapshot omits leases that have expired but whose end has not been logged. Until those ends are
// logged, a node that starts from the checkpoint has a different keyspace from the nodes that read
// the earlier entries. If it became the leader, it would never remove those leases from the other
// nodes.
void Leader::expire_leases_after_snapshot() {
  Transaction transaction(store_);
  transaction.set_time(snapshot_end_time_);
  if (sweeper_->step(store_, transaction, leases_per_sweep) > snapshot_end_time_) sweeper_.reset();
}

void Leader::compact_history() {
  history_bytes_ = 0;
  try {
    etcd_.compact();
  } catch (const EtcdError&) {
    // Another etcd client may already have compacted this revision, and the next write detects a
    // real outage.
    history_bytes_ = history_compaction_threshold / 2;
  }
}

void Leader::begin_leadership_transfer(Duration long_ttl_threshold) {
  is_transferring_ = true;
  if (snapshot_ || sweeper_) checkpoint_entry_ = 0;
  snapshot_.reset();
  sweeper_.reset();

  Transaction transaction(store_);
  transaction.set_time(store_.clock().now());
  LeaseCursor cursor;
  for (std::size_t budget = max_transfer_bytes; budget > 0 && !cursor.is_done();) {
    // No reply depends on this scan.
    std::ignore =
        cursor.step(transaction, budget, [&](const Shard& shard, Handle handle) -> std::size_t {
          const Record& record = shard.record(handle);
          if (record.ttl() <= long_ttl_threshold || record.ttl() == infinite_ttl ||
              record.is_recovered())
            return 0;
          Lease lease = shard.get_lease(handle);
          // No renewal can follow, so the next leader must not extend this deadline.
          lease.is_recovered = true;
          return transaction.append_snapshot_record(shard, handle, lease, false);
        });
  }
  store_.append_metadata(RunState::stopped);
}

}  // namespace holdfast
