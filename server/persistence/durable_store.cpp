#include "server/persistence/durable_store.hpp"

#include <algorithm>
#include <format>
#include <tuple>

#include "server/persistence/store_admission.hpp"
#include "server/persistence/store_directory.hpp"

namespace holdfast {
namespace {

void lock_store_id(Machine* machine, std::uint64_t store_id, const Disk& disk) {
  if (machine != nullptr && !machine->try_lock_store(store_id)) {
    refuse_running_copy(store_id, disk.path());
  }
}

// The `max_ttl` of the result is the time until every lease and the grace period have ended.
LeaseBounds measure_remaining_leases(Store& store, Transaction& transaction) {
  LeaseBounds bounds{store.get_bounds().token_ceiling, store.get_remaining_grace(), false};
  for (LeaseCursor cursor; !cursor.is_done();) {
    std::size_t budget = SIZE_MAX;
    std::ignore = cursor.step(transaction, budget, [&](const Shard& shard, Handle handle) {
      const Lease lease = shard.get_lease(handle);
      if (lease.ttl == infinite_ttl) {
        bounds.has_no_expiry = true;
      } else {
        bounds.max_ttl = std::max(bounds.max_ttl, lease.remaining_ttl);
      }
      return std::size_t{1};
    });
  }
  return bounds;
}

}  // namespace

DurableStore::DurableStore(Store& store, Disk& disk, CrashMarker& crash_marker,
                           const Options& options)
    : store_(store), crash_marker_(crash_marker) {
  Recovery recovery(store);
  JournalContents contents =
      read_journal(disk, std::bind_front(&Recovery::apply, &recovery), &crash_marker);
  detect_unfinished_recovery(disk, contents);

  Machine* const machine = options.endpoint.machine;
  if (contents.store_id != 0) lock_store_id(machine, contents.store_id, disk);
  EndpointRegistry registry(options.endpoint, StoreKind::journal, disk.path());
  const StartPolicy policy{std::max(options.max_ttl, options.grace), options.recovery_grace,
                           options.replaced_store_id};
  const auto [decision, record] = admit_store(disk, contents, registry, policy, options.run_id,
                                              Journal::make_store_id(options.entropy));
  if (record.store_id != contents.store_id) lock_store_id(machine, record.store_id, disk);
  disk.claim();
  recorder_.emplace(record);

  const std::optional<CrashMarker::Contents>& marker = contents.marker;
  const bool has_unapplied_frames = contents.torn_tail || contents.corruption;
  Recovery::StartOptions start_options{
      .run_id = options.run_id,
      .sync_above = options.sync_above,
      .max_ttl = options.max_ttl,
      .grace = options.grace,
      .is_log_complete = marker && marker->written_lsn <= contents.last_lsn,
      .replaces_corrupt_store = decision.is_corrupt,
      .min_token =
          std::max(decision.min_token, has_unapplied_frames ? contents.token_ceiling : Token::none),
      .store_time = std::max(contents.store_time, marker ? marker->store_time : StoreTime{})};
  if (machine != nullptr) {
    start_options.boot = {machine->get_identity().boot_id,
                          store.clock().now() - machine->get_uptime()};
  }
  if (decision.lost_store || decision.discard_reason) start_options.lost_store_wait = decision.wait;
  if (decision.lost_store && !decision.is_corrupt) warnings_.push_back(*decision.lost_store);
  if (decision.discard_reason) {
    // With this state file, a start after a crash finishes the replacement with the same wait.
    recorder_->add_state_file(disk, {decision.min_token, decision.wait, false});
    const std::string suffix = quarantine_segments(disk, decision.is_corrupt ? "damaged" : "stale");
    remove_recovery_markers(disk);
    warnings_.push_back(std::format("the journal in {} {}; renamed its segments with the suffix {}",
                                    disk.path(), *decision.discard_reason, suffix));
    recovery.clear();
    contents = {};
    start_options.store_time = {};
  }

  start_options.log = &journal_.emplace(
      disk, crash_marker, std::move(contents), options.run_id, options.entropy, store.store_clock(),
      [&store] { return store.get_lease_bytes(); }, options.on_commit);
  store.publish_all_stats();
  start_options.can_log_renewals = journal_->reserve_space();
  initial_grace_ = recovery.start(start_options).grace;
  had_grace_ = initial_grace_ > Duration{};
  last_check_time_ = last_clock_sync_time_ = store.store_clock().read();

  // Each write names only what the earlier ones have made durable, so a crash between two of them
  // never makes the journal look older than a record.
  if (!decision.discard_reason) recorder_->add_state_file(disk, get_promised_bounds());
  journal_->set_sync_listener(std::bind_front(&DurableStore::update_record, this));
  journal_->begin_run();
  recorder_->begin_serving(options.endpoint, journal_->committed_lsn(), get_promised_bounds());
  registry.remove_obsolete_records(record, make_token_from_clock(store.clock()));
}

// During a grace period, clients may hold leases that the store does not know.
LeaseBounds DurableStore::get_promised_bounds() const {
  LeaseBounds bounds = store_.get_bounds();
  bounds.max_ttl = std::max(bounds.max_ttl, std::min(store_.get_remaining_grace(), initial_grace_));
  return bounds;
}

void DurableStore::update_record(LogSequenceNumber synced_lsn) {
  // A store's first grant raises its bounds, so it is not acknowledged before this has run.
  if (store_.get_remaining_grace() == Duration{}) recorder_->clear_awaited_run();
  recorder_->update(synced_lsn, [this] { return get_promised_bounds(); });
}

void DurableStore::check_files() {
  constexpr Duration interval{200};
  const Instant now = store_.clock().now();
  if (now < next_file_check_time_) return;
  next_file_check_time_ = now + interval;
  journal_->check_files();
  // A bound falls without a sync of the journal. A grace period's progress is synced regularly.
  if (store_.get_remaining_grace() == Duration{}) update_record(0);
  recorder_->run_maintenance_step(now);
}

// A restart resumes from the last reading of the store clock that survived, so the time since that
// reading is served again by each recovered lease and by a grace period.
void DurableStore::run_periodic_work() {
  constexpr Duration check_interval = std::chrono::seconds(1);
  constexpr Duration clock_sync_interval = std::chrono::seconds(8);
  const StoreTime now = store_.store_clock().read();
  crash_marker_.record_store_time(now);
  if (now - last_check_time_ < check_interval) return;
  last_check_time_ = now;

  const bool has_long_lease = store_.refresh_metadata();
  const bool has_grace = store_.get_remaining_grace() > Duration{};
  const bool is_sync_due = now - last_clock_sync_time_ >= clock_sync_interval;
  const bool needs_sync = had_grace_ != has_grace || (is_sync_due && (has_long_lease || has_grace));
  if (needs_sync && journal_->reserve_space()) {
    // Even an empty frame carries the clock.
    journal_->append({}, SyncMode::immediate);
    last_clock_sync_time_ = now;
    had_grace_ = has_grace;
  }
}

bool DurableStore::run_maintenance_step() {
  check_files();
  run_periodic_work();
  journal_->write_frames();
  if (!snapshot_) return journal_->is_compaction_due() && begin_compaction();
  const bool has_more = snapshot_->step();
  journal_->write_frames();
  if (!has_more) {
    snapshot_.reset();
    journal_->finish_compaction();
  }
  return true;
}

bool DurableStore::begin_compaction() {
  if (!journal_->begin_compaction()) return false;
  snapshot_.emplace(store_);
  return true;
}

void DurableStore::close() {
  journal_->check_files();
  Transaction transaction(store_);
  transaction.set_time(store_.clock().now());
  ExpirySweeper sweeper;
  while (sweeper.step(store_, transaction, SIZE_MAX) <= transaction.now()) {
    journal_->write_frames();
  }

  // Always start a new compaction: one that is in progress has logged remaining TTLs that later
  // renewals may have extended.
  const bool has_remaining_ttls = begin_compaction();
  if (has_remaining_ttls) {
    while (snapshot_) run_maintenance_step();
  }
  store_.append_metadata(has_remaining_ttls ? RunState::stopped_with_ttls : RunState::stopped);
  journal_->end_run();
  transaction.set_time(store_.clock().now());
  recorder_->end_run(measure_remaining_leases(store_, transaction));
}

}  // namespace holdfast
