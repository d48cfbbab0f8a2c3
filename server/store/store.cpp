#include "server/store/store.hpp"

#include <algorithm>
#include <vector>

#include "server/base/logging.hpp"

namespace holdfast {
namespace {

std::size_t get_memory_report_step(std::size_t max_memory) {
  return std::min(max_memory / (1024 * Store::shard_count), 16 * limits::kib);
}

}  // namespace

Store::Store(const Clock& clock, Notifier& notifier, ChannelStore& channels, std::size_t max_memory,
             std::string_view entropy)
    : clock_(clock),
      notifier_(notifier),
      channels_(channels),
      hasher_(entropy),
      reservation_(clock),
      max_memory_(max_memory) {
  for (std::size_t index = 0; index < shard_count; ++index) {
    shards_[index] = std::make_unique<LockedShard>(index, hasher_, pages_);
  }
}

void Store::prefetch_record(std::uint64_t hash) const {
  LockedShard& locked = get_shard(hash);
  if (locked.shard.index().is_small()) return;
  const std::unique_lock lock(locked.mutex, std::try_to_lock);
  if (lock) locked.shard.prefetch_record(hash);
}

void Store::prefetch_object(std::uint64_t hash, Shard::PrefetchStep step) const {
  LockedShard& locked = get_shard(hash);
  if (locked.shard.index().is_small() || locked.shard.objects().size() == 0) return;
  const std::unique_lock lock(locked.mutex, std::try_to_lock);
  if (lock) locked.shard.prefetch_object(hash, step);
}

bool Store::accepts_reclaim(Token token) const {
  // A token that is not below this run's first could exceed the tokens of the next run too.
  return log_ == nullptr && token < first_token_;
}

std::uint64_t Store::get_lease_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& locked : shards_) bytes += locked->lease_bytes.load(std::memory_order_relaxed);
  return bytes;
}

void Store::append_metadata(RunState state, SyncMode sync_mode) {
  // A compaction discards the records of ended leases, and with them their tokens.
  Token next_token = Token::none;
  modify_all_shards(
      [&](const Shard& shard) { next_token = std::max(next_token, shard.next_token()); });
  reservation_.update_metadata(sync_mode, [&](StoreMetadata& metadata) {
    metadata.state = state;
    metadata.next_token = next_token;
    measure_server_time(metadata);
  });
}

LogSequenceNumber Store::end_grace() {
  grace_end_ = Instant{};
  const auto clear_grace = [](StoreMetadata& metadata) { metadata.grace_end = {}; };
  const LogSequenceNumber lsn =
      log_ != nullptr ? reservation_.update_metadata(SyncMode::immediate, clear_grace) : 0;
  modify_all_shards([](Shard& shard) { shard.end_grace(); });
  return lsn;
}

bool Store::has_objects() const {
  return std::ranges::any_of(shards_,
                             [](const auto& locked) { return locked->shard.objects().size() > 0; });
}

void Store::measure_server_time(StoreMetadata& metadata) {
  const Instant now = clock_.now();
  const Duration offset = server_time_.get_offset(now);
  metadata.time_offset =
      std::max(now.time_since_epoch() + offset - store_clock_.read(), Duration{});
  if (boot_) {
    metadata.boot_id = boot_->id;
    metadata.boot_time = std::max(offset + boot_->time.time_since_epoch(), Duration{});
  }
  metadata.time_lag = server_time_.get_lag(now);
}

bool Store::refresh_metadata() {
  // An outdated offset makes the next run's time lag, which is safe, or lead, so it is logged
  // sooner.
  constexpr Duration max_lead{20};
  constexpr Duration max_lag{200};
  const StoreMetadata logged = reservation_.get_metadata();
  StoreMetadata current = logged;
  measure_server_time(current);
  const Duration offset_change = current.time_offset - logged.time_offset;
  const Duration lag_change = current.time_lag - logged.time_lag;
  if (std::max(-offset_change, lag_change) > max_lead ||
      std::max(offset_change, -lag_change) > max_lag) {
    reservation_.update_metadata(SyncMode::immediate,
                                 [&](StoreMetadata& metadata) { measure_server_time(metadata); });
    if (lag_change > std::chrono::seconds(1)) {
      logging::warn(
          "the wall clock is {} ahead of TIME, which catches up at 1% while any hash, set, sorted "
          "set or list exists",
          format_duration(current.time_lag));
    }
  }

  TtlSummary ttls;
  modify_all_shards([&](const Shard& shard) { shard.add_ttl_bounds(ttls); });
  if (reservation_.can_lower_bounds(ttls)) {
    // With every shard locked, no grant can be relying on the old bounds without being counted.
    std::vector<std::unique_lock<Mutex>> locks;
    locks.reserve(shard_count);
    for (const auto& locked : shards_) {
      locks.emplace_back(locked->mutex);
      locked->shard.add_ttl_bounds(ttls);
    }
    reservation_.lower_bounds(ttls);
  }
  return ttls.has_no_expiry || ttls.has_durable_key || ttls.max_ttl > sync_above_;
}

void Store::begin_run(const Run& run, RecordWriter& first_frame) {
  // After set_log() other threads read `log_`, so even a write of the same value would be a race.
  if (log_ != run.log) log_ = run.log;
  sync_above_ = run.sync_above;
  first_token_ = run.first_token;
  grace_end_ = run.grace_end;
  may_have_lost_long_keys_ = run.may_have_lost_long_keys;
  boot_ = run.boot;
  lowest_memory_bytes_ = SIZE_MAX;
  store_clock_.resume(run.store_time);
  if (log_ != nullptr) {
    StoreMetadata metadata{.run_id = run.run_id,
                           .sync_above = sync_above_,
                           .grace_end = run.store_time + run.report.grace,
                           .next_token = first_token_,
                           .may_have_lost_long_keys = run.may_have_lost_long_keys};
    measure_server_time(metadata);
    first_frame.add(reservation_.begin(*log_, metadata, run.restored_ttls, run.max_ttl));
    log_->append(first_frame.bytes(), SyncMode::immediate);
  }
  const std::scoped_lock lock(report_mutex_);
  report_ = run.report;
}

std::size_t Store::get_memory_limit() {
  if (MemoryReserve::try_restore()) return max_memory_;
  const std::uint64_t failure_count = MemoryReserve::get_release_count();
  if (measured_failure_count_ != failure_count) {
    // The shards have yet to report up to one step each.
    memory_bytes_at_failure_ = memory_bytes() + shard_count * get_memory_report_step(max_memory_);
    measured_failure_count_ = failure_count;
  }
  return std::min(memory_bytes_at_failure_.load(), max_memory_);
}

// Below `max_memory_` a shard reports only changes larger than `step`, so threads rarely contend
// for the counter. The total error is at most 0.1% of `max_memory_`. `delta` wraps if negative.
void Store::publish_memory_use(LockedShard& locked) {
  const std::size_t step = get_memory_report_step(max_memory_);
  const std::size_t delta = locked.shard.memory_bytes() - locked.reported_memory_bytes;
  if (delta + step > 2 * step || (delta != 0 && !has_free_memory())) {
    memory_bytes_.fetch_add(delta, std::memory_order_relaxed);
    locked.reported_memory_bytes += delta;
  }
}

void Store::publish_stats(LockedShard& locked) {
  const std::size_t lease_bytes = locked.shard.lease_bytes();
  if (lease_bytes != locked.lease_bytes.load(std::memory_order_relaxed)) {
    locked.lease_bytes.store(lease_bytes, std::memory_order_relaxed);
    constexpr std::size_t max_expiries_per_step = 1024;
    const bool has_many = locked.shard.lease_state().counts.leases_shared > max_expiries_per_step;
    if (has_many != locked.has_many_shared_leases.load(std::memory_order_relaxed)) [[unlikely]] {
      locked.has_many_shared_leases = has_many;
      many_shared_shard_count_ += has_many ? 1 : -1;
    }
  }
  locked.is_empty.store(lease_bytes == 0 && locked.pending_commits.empty(),
                        std::memory_order_release);
  publish_memory_use(locked);

  const Instant next_expiry = locked.shard.next_due();
  const Instant published = locked.next_expiry.load(std::memory_order_relaxed);
  if (next_expiry == published) return;
  locked.next_expiry.store(next_expiry);
  if (next_expiry < published) notifier_.reschedule_sweep(locked.index);
}

}  // namespace holdfast
