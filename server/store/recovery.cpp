#include "server/store/recovery.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>
#include <utility>

namespace holdfast {
namespace {

Key get_record_key(const Store& store, const LogRecord& record) {
  if (const Lease* lease = find_put_lease(record)) return store.make_key(lease->key, lease->db);
  if (const auto* end = std::get_if<LeaseEnded>(&record)) return store.make_key(end->key, end->db);
  return {};
}

[[noreturn]] void throw_store_too_large(const Store& store) {
  throw std::runtime_error(std::format(
      "the store does not fit in memory: the process's memory limit was reached after restoring {} "
      "MiB of keys; the store is intact, so raise that limit and start again",
      store.memory_bytes() / limits::mib));
}

}  // namespace

void Recovery::apply(std::span<const LogRecord> records, StoreTime frame_time) {
  store_time_ = std::max(store_time_, frame_time);
  std::array<Key, 32> keys;
  while (!records.empty()) {
    const std::size_t count = std::min(records.size(), keys.size());
    for (std::size_t i = 0; i < count; ++i) {
      keys[i] = get_record_key(store_, records[i]);
      store_.prefetch_index(keys[i].hash);
    }
    for (std::size_t i = 0; i < count; ++i) store_.prefetch_record(keys[i].hash);
    try {
      for (std::size_t i = 0; i < count; ++i) apply_record(records[i], keys[i]);
    } catch (const std::bad_alloc&) {
      throw_store_too_large(store_);
    }
    if (store_.memory_bytes() > store_.max_restored_bytes()) throw_store_too_large(store_);
    records = records.subspan(count);
  }
}

void Recovery::apply_record(const LogRecord& record, const Key& key) {
  const Instant frame_time{store_time_};
  if (const Lease* lease = find_put_lease(record)) {
    Account* const account =
        lease->user.empty() ? nullptr : store_.accounts().find_or_insert(lease->user);
    store_.modify_shard(key, [&](Shard& shard) {
      shard.set_account(account);
      const auto* changed = std::get_if<ObjectChanged>(&record);
      if (changed == nullptr) return shard.restore(key, *lease, frame_time);
      shard.restore_object(key, *lease, changed->is_whole, changed->updates, frame_time);
    });
    next_token_ = std::max(next_token_, Token{std::to_underlying(lease->token) + 1});
  } else if (const auto* ended = std::get_if<LeaseEnded>(&record)) {
    store_.modify_shard(key, [&](Shard& shard) { shard.discard(key, ended->token); });
  } else if (const auto* dropped = std::get_if<ShortLeasesDropped>(&record)) {
    store_.modify_all_shards([&](Shard& shard) { shard.discard_up_to_ttl(dropped->max_ttl); });
  } else if (std::holds_alternative<LeasesExtended>(record)) {
    store_.modify_all_shards([&](Shard& shard) { shard.extend_unrecovered(frame_time, true); });
  } else if (const auto* metadata = std::get_if<StoreMetadata>(&record)) {
    metadata_ = *metadata;
    last_bounds_ = {metadata->token_ceiling, metadata->max_ttl, metadata->has_no_expiry};
    next_token_ = std::max(next_token_, metadata->next_token);
  }
}

void Recovery::clear() {
  store_.modify_all_shards([](Shard& shard) { shard.discard_up_to_ttl(infinite_ttl); });
  metadata_.reset();
  store_time_ = {};
}

void Recovery::observe_store_time(StoreTime store_time) {
  if (!metadata_ || metadata_->time_offset == Duration{}) return;
  observed_time_offset_ =
      metadata_->time_offset + store_time - store_.clock().now().time_since_epoch();
}

// Without an observation or a common boot, only the wall clock tells how long the store has not
// been served.
void Recovery::resume_server_time(const StartOptions& options) {
  ServerTime& time = store_.server_time();
  const StoreMetadata previous = metadata_.value_or(StoreMetadata{});
  Duration offset = time.get_wall_offset() - previous.time_lag;
  if (observed_time_offset_) {
    offset = *std::exchange(observed_time_offset_, std::nullopt);
  } else if (options.boot && previous.boot_id == options.boot->id &&
             previous.boot_time > Duration{}) {
    offset = previous.boot_time - options.boot->time.time_since_epoch();
  } else if (previous.time_offset > Duration{}) {
    const Duration last_served =
        previous.time_offset + store_time_ - store_.clock().now().time_since_epoch();
    offset = std::max(std::min(last_served, offset), offset - options.max_clock_skew);
  }
  time.resume(offset);
}

StartReport Recovery::classify_startup(const StartOptions& options) const {
  StartReport report;
  const auto require_grace = [&](Duration grace, GraceReason reason) {
    if (grace <= report.grace) return;
    report.grace = grace;
    report.grace_reason = reason;
  };
  require_grace(options.grace, GraceReason::option);
  require_grace(options.lost_store_wait.value_or(Duration{}),
                options.replaces_corrupt_store ? GraceReason::recovered : GraceReason::lost_store);

  if (options.log == nullptr) {
    report.reason = StartupReason::memory_only;
  } else if (options.replaces_corrupt_store) {
    report.reason = StartupReason::recovered;
  } else if (!metadata_) {
    report.reason = options.lost_store_wait ? StartupReason::lost_store : StartupReason::new_store;
  } else {
    if (metadata_->state != RunState::running) {
      report.reason = StartupReason::clean_stop;
    } else if (options.is_log_complete) {
      report.reason = StartupReason::crash;
    } else {
      report.reason = StartupReason::power_loss;
      require_grace(metadata_->max_short_ttl, GraceReason::power_loss);
    }
    require_grace(metadata_->grace_end - store_time_, GraceReason::unfinished);
  }
  return report;
}

StartReport Recovery::start(const StartOptions& options) {
  const StoreMetadata previous = metadata_.value_or(StoreMetadata{});
  store_time_ = std::clamp(options.store_time, store_time_, max_store_time);
  const StartReport report = classify_startup(options);
  // Only a power loss can lose the record of an acknowledged token. Skipping to the ceiling at each
  // start would let quick restarts push the tokens ahead of the clock.
  const bool has_lost_records = report.reason == StartupReason::power_loss;
  const Token first_token =
      std::max({next_token_, has_lost_records ? previous.token_ceiling : Token::none,
                options.min_token, make_token_from_clock(store_.clock())});
  Store::Run run{.log = options.log,
                 .run_id = options.run_id,
                 .sync_above = options.sync_above,
                 .max_ttl = options.max_ttl,
                 .first_token = std::min(first_token, max_token),
                 .store_time = store_time_,
                 .report = report};
  run.may_have_lost_long_keys =
      options.grace > Duration{} || options.lost_store_wait.value_or(Duration{}) > Duration{} ||
      (previous.may_have_lost_long_keys && previous.grace_end > store_time_);
  run.boot = options.boot;
  resume_server_time(options);

  // The drop and the new metadata share one frame. With only the metadata, the next start would
  // trust the short leases; with only the drop, it might skip the grace period.
  RecordWriter first_frame;
  const auto apply_and_log = [&](const auto& record) {
    apply_record(record, {});
    first_frame.add(record);
  };
  if (has_lost_records) apply_and_log(ShortLeasesDropped{previous.sync_above});
  const bool has_lost_renewals = metadata_ && previous.state != RunState::stopped_with_ttls;
  if (has_lost_renewals && options.can_log_renewals) {
    apply_and_log(LeasesExtended{});
  } else if (has_lost_renewals) {
    store_.modify_all_shards(
        [&](Shard& shard) { shard.extend_unrecovered(Instant{store_time_}, false); });
  }

  const Instant now = store_.clock().now();
  // One millisecond is added because `now` is rounded down.
  if (run.report.grace > Duration{}) run.grace_end = now + run.report.grace + Duration{1};
  const Shard::StartOptions shard_options{.now = now,
                                          .log_time = Instant{store_time_},
                                          .grace_end = run.grace_end,
                                          .first_token = run.first_token,
                                          .long_ttl_threshold = run.sync_above};
  store_.modify_all_shards([&](Shard& shard) {
    shard.start(shard_options, run.restored_ttls);
    shard.reset_statistics();
    run.report.leases += shard.counts().leases;
  });

  store_.begin_run(run, first_frame);
  return run.report;
}

}  // namespace holdfast
