#pragma once

#include "server/persistence/durable_store.hpp"
#include "tests/simulation/process.hpp"
#include "tests/simulation/simulated_storage.hpp"

namespace holdfast::simulation {

// A server process with a journal. Its write, sync and maintenance threads are serialized here, so
// at most one sync is in progress.
class JournalProcess final : public Process {
 public:
  static constexpr const char* name = "server";

  // The settings and callbacks that outlive the process.
  struct Host {
    SimulatedStorage& storage;
    Duration time_unit;
    Duration sync_above{};
    Time max_sync_time;
    // The worst time for a kill is after replies were sent and before the sync that makes them
    // durable.
    std::size_t kill_during_sync_odds;
    std::function<ServerRun&(const StartReport&, bool has_warnings)> on_start;
    std::function<void(std::string_view message)> on_refusal;
    std::function<void()> on_disk_error;
    std::function<void()> on_termination;  // not called after a refusal
    // The index of the disk operation for which an I/O error was last scheduled.
    std::optional<std::uint64_t> io_error_operation;
  };

  JournalProcess(Simulator& simulator, History& history, Host& host)
      : Process(simulator, history, name, ""), host_(host) {}

  void start();
  // Tries to start on another port, with a copy of the store that a process is serving. Throws
  // InvariantViolation unless it is refused.
  void start_on_copy();
  void stop() override;
  void compact();
  void block_in_sync();
  void delete_store();

  bool has_served() const { return run_ != nullptr; }
  // Call it once the process has terminated.
  RecentCommits get_recent_commits() const;

 private:
  // Returns the message of a refusal.
  std::optional<std::string> open_store(Disk& disk, std::uint16_t port,
                                        std::uint64_t network_namespace_id);
  void schedule_disk_work(const std::function<void()>& work, Time delay = {});
  void run_disk_work(const std::function<void()>& work);
  void schedule_maintenance(bool is_compacting);
  void run_maintenance_step();
  void record_store_id(std::uint64_t store_id);
  void check_idle_bounds();

  void on_log_activity() override;
  void on_disk_error() override { host_.on_disk_error(); }
  void on_termination() override;

  Host& host_;
  std::unique_ptr<Machine> machine_;
  std::optional<DurableStore> durable_;
  std::optional<std::string> refusal_;
  std::map<LogSequenceNumber, Time> commit_times_;
  std::optional<Time> deletion_time_;
  std::pair<std::size_t, Duration> last_activity_;  // the command count and the recorded wait
  std::size_t idle_step_count_ = 0;
  bool is_on_copy_ = false;
  bool has_new_compaction_ = false;
  bool is_disk_busy_ = false;
  bool is_write_scheduled_ = false;
  bool is_sync_scheduled_ = false;
};

}  // namespace holdfast::simulation
