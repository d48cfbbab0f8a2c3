// A server with a journal, on a disk that stalls, fills, fails and loses power. In some seeds its
// store is also deleted, rolled back, copied or corrupted.
#include <format>

#include "tests/simulation/journal_process.hpp"
#include "tests/simulation/service.hpp"

namespace holdfast::simulation {
namespace {

class SingleServer final : public Service {
  using StorageFault = SimulatedStorage::Fault;

 public:
  SingleServer(Simulator& simulator, History& history, Duration time_unit, bool do_all_keys_expire)
      : simulator_(simulator),
        history_(history),
        do_all_keys_expire_(do_all_keys_expire),
        has_storage_faults_(simulator.one_in(2)),
        write_loss_odds_(simulator.one_of<std::size_t>({0, 6, 2, 2, 2, 1})),
        storage_(simulator, history, [this] { process_->block_in_sync(); }),
        host_{.storage = storage_,
              .time_unit = time_unit,
              .max_sync_time = simulator.one_of<Time>({1ms, time_unit / 4, 2 * time_unit}),
              .kill_during_sync_odds = simulator.one_of<std::size_t>({0, 0, 0, 16}),
              .on_start = std::bind_front(&SingleServer::record_start, this),
              .on_refusal = [this](auto message) { start_after(storage_.handle_refusal(message)); },
              .on_disk_error = [this] { record_disk_error(); },
              .on_termination = [this] { schedule_restart(); }} {
    // Without this directory, a reboot leaves no evidence of a lost store.
    storage_.machine().has_state_directory = has_storage_faults_ || simulator.one_in(2);
    choose_sync_above();
    if (simulator.one_in(20)) schedule_disk_fault();
    start();
  }

  std::size_t host_count() const override { return 1; }
  Process* get_process(std::size_t /*host_index*/) override { return process_.get(); }

  void inject_fault() override {
    if (has_storage_faults_ && !simulator_.one_in(3)) return inject_storage_fault();
    const std::size_t choice = simulator_.draw_below(20);
    if (choice < 9) {
      inject_restart();
    } else if (choice < 14) {
      schedule_disk_fault();
      // A second fault lets the disk fault coincide with a compaction, a shutdown or a startup.
      if (simulator_.one_in(2)) inject_fault();
    } else if (choice < 18) {
      process_->compact();
    } else if (choice < 19) {
      process_->pause(simulator_.draw_up_to(10 * host_.time_unit));
    } else {
      fill_disk();
    }
  }

  void inject_restart() override {
    if (simulator_.one_in(4)) return process_->stop();
    simulator_.record_event(name, "killed");
    process_->terminate();
  }

  void clear_faults() override {
    host_.kill_during_sync_odds = 0;
    has_storage_faults_ = false;
    are_faults_cleared_ = true;
    storage_.fault_source().fail_after(1'000'000'000, test::Fault::kill);
  }

 private:
  static constexpr const char* name = JournalProcess::name;

  void choose_sync_above() {
    host_.sync_above = host_.time_unit * simulator_.one_of({0, 2, 5, 5, 10, 10, 40});
    min_sync_above_ = std::min(min_sync_above_, host_.sync_above);
    max_sync_above_ = std::max(max_sync_above_, host_.sync_above);
  }

  void start() {
    storage_.fault_source().reset_fault();
    process_ = std::make_shared<JournalProcess>(simulator_, history_, host_);
    process_->start();
  }
  void start_after(Time delay) {
    simulator_.schedule(delay, [this] { start(); });
  }

  ServerRun& record_start(const StartReport& report, bool has_warnings) {
    simulator_.record_event(name, std::format("start: {}", get_reason_name(report.reason)));
    if (report.grace_reason == GraceReason::unfinished) {
      simulator_.count_event("grace period resumed");
    }
    if (simulator_.is_tracing()) {
      simulator_.add_trace(name, std::format("recovered {} leases; grace period {}; sync_above {}",
                                             report.leases, report.grace, host_.sync_above));
    }
    const bool has_continued_store = report.reason >= StartupReason::clean_stop &&
                                     report.reason <= StartupReason::power_loss && !has_warnings;
    if (storage_.is_rolled_back() && has_continued_store) {
      throw InvariantViolation("a store that lacks committed frames was accepted");
    }
    if (!storage_.is_intact()) {
      allow_lease_loss(infinite_ttl);
    } else if (!has_continued_store && !history_.timeline.runs.empty()) {
      throw InvariantViolation("an intact store was replaced");
    }
    storage_.record_start();
    if (has_continued_store && simulator_.one_in(8)) schedule_second_restart();
    // A new store's bounds rise with its first grants, which is the worst time to lose it.
    if (has_storage_faults_ && !has_continued_store && simulator_.one_in(3)) {
      schedule_storage_fault(StorageFault::store_deleted, 2 * host_.time_unit);
    }

    const Time now = simulator_.now();
    if (report.grace > 0ms) history_.grace_observations.push_back({{0, now, now}, report.grace});
    const bool may_advance_time =
        history_.has_unlogged_clock_step(now, std::exchange(has_rebooted_, false));
    ServerRun& run = history_.timeline.add_run(now);
    run.may_advance_time = may_advance_time;
    if (report.reason == StartupReason::power_loss) run.dropped_ttl = min_sync_above_;
    min_sync_above_ = max_sync_above_ = host_.sync_above;
    return run;
  }

  // A run that ends before it grants anything must still pass on what it inherited.
  void schedule_second_restart() {
    simulator_.schedule(simulator_.draw_up_to(host_.time_unit / 4), [this] {
      if (!are_faults_cleared_) inject_restart();
    });
  }

  void record_disk_error() {
    simulator_.record_event(name, "disk error");
    // A failed sync may have lost writes, which the crash marker does not detect.
    allow_lease_loss(max_sync_above_);
  }

  void raise_allowance(Time allowance) {
    if (history_.timeline.runs.empty()) return;
    ServerRun& run = history_.timeline.runs.back();
    run.allowance = std::max(run.allowance, allowance);
  }

  void allow_lease_loss(Duration max_ttl) {
    history_.lease_losses.push_back({simulator_.now(), max_ttl});
    history_.allow_token_skip();
    raise_allowance(power_loss_allowance);
  }

  void inject_storage_fault() {
    const bool is_running = process_->is_serving() && storage_.is_intact();
    const std::size_t choice = simulator_.draw_below(SimulatedStorage::fault_count + 2);
    if (choice < SimulatedStorage::fault_count) {
      if (is_running && !simulator_.one_in(4)) storage_.take_copy(true);
      schedule_storage_fault(static_cast<StorageFault>(choice),
                             host_.time_unit * simulator_.one_of({1, 10}));
    } else if (is_running && do_all_keys_expire_ && choice == SimulatedStorage::fault_count) {
      // With a key that has no expiry, only a forced release could follow.
      process_->delete_store();
    } else if (is_running) {
      std::make_shared<JournalProcess>(simulator_, history_, host_)->start_on_copy();
    }
  }

  void schedule_storage_fault(StorageFault fault, Time max_delay) {
    simulator_.schedule(simulator_.draw_up_to(max_delay), [this, fault] {
      if (are_faults_cleared_) return;
      pending_fault_ = fault;
      inject_restart();
    });
  }

  // Returns the pending fault, unless it requires the recent commits of a run and there is none.
  std::optional<StorageFault> take_pending_fault() {
    if (!has_storage_faults_) return std::nullopt;
    if (!process_->has_served() && pending_fault_ > StorageFault::other_directory) {
      return std::nullopt;
    }
    return std::exchange(pending_fault_, std::nullopt);
  }

  void schedule_restart() {
    if (!process_->has_served()) {
      // An interrupted startup may have logged the start of a run.
      raise_allowance(crash_allowance);
      storage_.record_interrupted_start();
    } else if (has_storage_faults_ && storage_.is_intact() && simulator_.one_in(2)) {
      storage_.take_copy(false);
    }
    apply_faults_while_stopped();
    if (simulator_.one_in(4)) choose_sync_above();
    if (has_storage_faults_ && !storage_.is_intact() && simulator_.one_in(3)) schedule_disk_fault();
    // A quick restart is the worst case.
    start_after(simulator_.draw_up_to(simulator_.one_in(4) ? 3 * host_.time_unit : 1ms));
  }

  void apply_faults_while_stopped() {
    enum class Outage : std::uint8_t { none, remount, marker_deleted, reboot, power_loss };
    const std::optional<StorageFault> fault = take_pending_fault();
    const RecentCommits recent_commits = process_->get_recent_commits();
    Outage outage = Outage::none;
    if (fault ? !simulator_.one_in(3) : simulator_.one_in(write_loss_odds_)) {
      outage = simulator_.one_of({Outage::remount, Outage::marker_deleted, Outage::reboot,
                                  Outage::power_loss, Outage::power_loss, Outage::power_loss,
                                  Outage::power_loss});
      constexpr std::array names{"", "volume detached", "crash marker deleted", "reboot",
                                 "power loss"};
      simulator_.record_event(name, names.at(std::to_underlying(outage)));
      allow_lease_loss(max_sync_above_);
    }
    const test::Loss loss =
        outage == Outage::reboot
            ? test::Loss::none
            : simulator_.one_of({test::Loss::random, test::Loss::random, test::Loss::all});
    const bool is_rebooting = outage >= Outage::reboot;
    if (is_rebooting || outage == Outage::remount) storage_.lose_unsynced(loss);
    if (outage >= Outage::marker_deleted) storage_.fault_source().lose_crash_marker();
    if (fault) storage_.inject_fault(*fault, recent_commits, is_rebooting);
    if (is_rebooting) storage_.machine().reboot(loss);
    has_rebooted_ = has_rebooted_ || is_rebooting;
  }

  // A copy of the endpoint record that fails is retried later, so in a seed with storage faults an
  // I/O error could leave no evidence of a loss.
  void schedule_disk_fault() {
    const bool is_error = !has_storage_faults_ && simulator_.one_in(2);
    const std::uint64_t delay = simulator_.draw_below(simulator_.one_of({24U, 72U}));
    if (is_error) host_.io_error_operation = storage_.fault_source().operation_count() + delay;
    storage_.fault_source().fail_after(delay, is_error ? test::Fault::io_error : test::Fault::kill);
  }

  void fill_disk() {
    simulator_.record_event(name, "disk nearly full");
    history_.first_full_disk = std::min(history_.first_full_disk, simulator_.now());
    test::SimulatedDisk& disk = storage_.disk();
    const std::uint64_t reserved_bytes =
        disk.get_free_bytes() - std::min(disk.get_free_bytes(), 400 * limits::kib);
    disk.capacity -= reserved_bytes;
    simulator_.schedule(simulator_.draw_up_to(12 * host_.time_unit),
                        [&disk, reserved_bytes] { disk.capacity += reserved_bytes; });
  }

  Simulator& simulator_;
  History& history_;
  bool do_all_keys_expire_;
  bool has_storage_faults_;
  bool are_faults_cleared_ = false;
  bool has_rebooted_ = false;    // since the last start
  std::size_t write_loss_odds_;  // of each restart
  SimulatedStorage storage_;
  JournalProcess::Host host_;
  // Until a startup completes, the disk may hold any of the settings since the last one.
  Duration min_sync_above_ = infinite_ttl;
  Duration max_sync_above_{};
  std::optional<StorageFault> pending_fault_;  // takes effect when the process terminates
  std::shared_ptr<JournalProcess> process_;
};

}  // namespace

std::unique_ptr<Service> make_single_server(Simulator& simulator, History& history,
                                            Duration time_unit, bool do_all_keys_expire) {
  return std::make_unique<SingleServer>(simulator, history, time_unit, do_all_keys_expire);
}

}  // namespace holdfast::simulation
