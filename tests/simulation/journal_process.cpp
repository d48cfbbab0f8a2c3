#include "tests/simulation/journal_process.hpp"

#include <algorithm>
#include <ranges>
#include <system_error>

namespace holdfast::simulation {
namespace {

// That of the real thread.
constexpr Time maintenance_interval = 250ms;
constexpr std::uint16_t server_port = 6479;

}  // namespace

std::optional<std::string> JournalProcess::open_store(Disk& disk, std::uint16_t port,
                                                      std::uint64_t network_namespace_id) {
  machine_ = host_.storage.machine().open(network_namespace_id);
  DurableStore::Options options{
      .run_id = simulator_.draw(),
      .entropy = simulator_.draw(),
      .sync_above = host_.sync_above,
      .endpoint = {machine_.get(), {make_tcp_endpoint("127.0.0.1", port)}},
      .on_commit = make_commit_listener()};
  if (host_.storage.uses_recover_option()) options.recovery_grace = options.max_ttl;
  try {
    durable_.emplace(store_, disk, host_.storage.fault_source().crash_marker(), options);
  } catch (const std::system_error&) {
    throw;
  } catch (const std::runtime_error& refusal) {
    return refusal.what();
  }
  return std::nullopt;
}

void JournalProcess::start() {
  schedule({}, [this] {
    allow_tokens_from_clock();
    refusal_ = open_store(host_.storage.disk(), server_port, 1);
    if (refusal_) return terminate();
    begin_run(host_.on_start(store_.get_start_report(), !durable_->warnings().empty()));
    record_store_id(durable_->get_record().store_id);
    begin_serving();
    schedule_maintenance(false);
  });
}

// A missing store may return and continue if its replacement only waited. The replacement's runs
// then served none of its time, and their reports of unknown leases ended none of its leases. Any
// grant in those runs stays in the history, where it conflicts with the leases that return.
void JournalProcess::record_store_id(std::uint64_t store_id) {
  std::deque<ServerRun>& runs = history_.timeline.runs;
  const auto earlier = std::ranges::find_last(runs, store_id, &ServerRun::store_id).begin();
  run_->store_id = store_id;
  if (earlier == runs.end() || earlier + 2 >= runs.end()) return;
  simulator_.record_event(name, "missing store returned");
  const Time absence_start = (earlier + 1)->lifetime.start;
  for (ServerRun& run : std::ranges::subrange(earlier + 1, runs.end() - 1)) {
    run.serving = ServerRun().serving;
  }
  for (KeyHistory& key : history_.keys) {
    std::erase_if(key.not_held_observations, [&](const NotHeldObservation& not_held) {
      return not_held.end >= absence_start &&
             not_held.kind != NotHeldObservation::Kind::key_is_free;
    });
  }
}

void JournalProcess::start_on_copy() {
  is_on_copy_ = true;
  const std::uint64_t network_namespace_id = simulator_.one_of({1U, 2U});
  try {
    const std::optional<std::string> refusal =
        open_store(host_.storage.copy_running_store(), server_port + 1, network_namespace_id);
    if (!refusal || !refusal->contains("is a copy of store")) {
      throw InvariantViolation("a copy of a running store was not refused as one");
    }
    simulator_.record_event(name, "copy refused beside the original");
  } catch (const test::ProcessKilled&) {
    simulator_.add_trace(name, "the copy's process was killed");
  }
  terminate();
}

void JournalProcess::stop() {
  schedule_disk_work([this] {
    end_serving();
    const test::SimulatedDisk& fault_source = host_.storage.fault_source();
    const std::uint64_t first_operation = fault_source.operation_count();
    durable_->close();
    simulator_.add_trace(name, "stopped");
    // On a full disk, or after an error on the new segment, the remaining TTLs are not logged.
    const bool had_error = host_.io_error_operation >= first_operation &&
                           host_.io_error_operation < fault_source.operation_count();
    if (!had_error && host_.storage.disk().get_free_bytes() > limits::mib) run_->allowance = {};
    terminate();
  });
}

void JournalProcess::compact() {
  schedule_disk_work([this] {
    has_new_compaction_ = durable_->begin_compaction();
    if (has_new_compaction_) simulator_.record_event(name, "compaction started");
  });
}

void JournalProcess::block_in_sync() {
  if (!is_serving()) return;
  const Time time = simulator_.draw_up_to(host_.max_sync_time);
  if (simulator_.one_in(host_.kill_during_sync_odds)) {
    schedule(time, [this] {
      simulator_.record_event(name, "killed during sync");
      terminate();
    });
  }
  record_stall({simulator_.now(), simulator_.now() + time});
  block_for(time);
}

void JournalProcess::delete_store() {
  host_.storage.delete_running_store();
  deletion_time_ = simulator_.now();
}

RecentCommits JournalProcess::get_recent_commits() const {
  RecentCommits commits;
  for (const auto& [lsn, time] : commit_times_) {
    commits.committed_lsn = lsn;
    // The record must be on disk within a second, which is also the allowance of a crash.
    if (history_.timeline.get_min_serving_time({time, simulator_.now()}, Time::max()) > 0us) {
      commits.durably_recorded_lsn = lsn;
    }
  }
  return commits;
}

void JournalProcess::schedule_disk_work(const std::function<void()>& work, Time delay) {
  schedule(delay, [this, work] {
    if (!is_serving()) return;
    if (is_disk_busy_) {
      const Time retry_delay = simulator_.draw_up_to(host_.max_sync_time);
      record_stall({simulator_.now(), simulator_.now() + retry_delay});
      return schedule_disk_work(work, retry_delay);
    }
    is_disk_busy_ = true;
    run_disk_work(work);
    is_disk_busy_ = false;
    if (is_serving()) on_log_activity();
  });
}

void JournalProcess::run_disk_work(const std::function<void()>& work) {
  try {
    work();
  } catch (const InvariantViolation&) {
    throw;
  } catch (const std::exception&) {
    if (!deletion_time_) throw;
    simulator_.advance_instant();
    simulator_.record_event(name, "exited after its store was deleted");
    terminate();
  }
}

// A compaction is slowed down, so that many commands and faults occur during it.
void JournalProcess::schedule_maintenance(bool is_compacting) {
  const Time delay =
      is_compacting ? simulator_.draw_up_to(6 * host_.time_unit) : maintenance_interval;
  if (is_compacting) record_stall({simulator_.now(), simulator_.now() + delay});
  schedule_disk_work([this] { run_maintenance_step(); }, delay);
}

void JournalProcess::run_maintenance_step() {
  if (std::exchange(has_new_compaction_, false)) return schedule_maintenance(true);
  const bool must_exit =
      deletion_time_ && simulator_.now() > *deletion_time_ + maintenance_interval;
  const bool is_compacting = durable_->run_maintenance_step();
  if (must_exit) throw InvariantViolation("a server kept serving after its store was deleted");
  if (is_compacting) simulator_.record_event(name, "compaction step");
  if (!is_compacting) check_idle_bounds();
  schedule_maintenance(is_compacting);
}

// Once every lease has ended, the wait after a loss of the store must cover only short leases. The
// server lowers that bound once a second, and only by half or more.
void JournalProcess::check_idle_bounds() {
  constexpr std::size_t required_step_count = 8;
  const bool is_empty = store_.get_lease_bytes() == 0 && store_.get_remaining_grace() == 0ms;
  if (!is_empty) {
    idle_step_count_ = 0;
    return;
  }
  const RunRecord record = durable_->get_record();
  const std::pair activity{history_.command_count, record.wait};
  idle_step_count_ = std::exchange(last_activity_, activity) == activity ? idle_step_count_ + 1 : 0;
  if (idle_step_count_ != required_step_count) return;
  if (record.wait > 2 * host_.sync_above || record.has_no_expiry) {
    throw InvariantViolation("the recorded wait did not fall after every lease had ended");
  }
  simulator_.count_event("idle store checked");
}

void JournalProcess::on_log_activity() {
  commit_times_.try_emplace(durable_->journal().committed_lsn(), simulator_.now());
  if (durable_->journal().is_write_due() && !std::exchange(is_write_scheduled_, true)) {
    schedule_disk_work(
        [this] {
          durable_->journal().write_frames();
          is_write_scheduled_ = false;
        },
        simulator_.draw_up_to(host_.time_unit));
  }
  if (!durable_->journal().is_sync_pending() || std::exchange(is_sync_scheduled_, true)) return;
  schedule_disk_work([this] {
    durable_->journal().sync();
    is_sync_scheduled_ = false;
  });
}

void JournalProcess::on_termination() {
  if (is_on_copy_) return;
  // A thread that is blocked in a sync keeps `durable_` alive, and with it the locks.
  host_.storage.machine().release_locks();
  if (refusal_) return host_.on_refusal(*refusal_);
  if (has_served()) {
    commit_times_.try_emplace(durable_->journal().committed_lsn(), simulator_.now());
    run_->lifetime.end = run_->serving.end = simulator_.now();
  }
  host_.on_termination();
}

}  // namespace holdfast::simulation
