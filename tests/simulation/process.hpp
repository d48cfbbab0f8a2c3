#pragma once

#include "server/net/core/worker.hpp"
#include "tests/simulation/simulated_connection.hpp"
#include "tests/simulation/simulated_event_loop.hpp"
#include "tests/support/server_core.hpp"

namespace holdfast::simulation {

inline constexpr Duration default_ttl = 500ms;

// One server process: the real workers and all the layers below them, on simulated event loops
// and transports.
class Process : public std::enable_shared_from_this<Process> {
 public:
  Process(Simulator& simulator, History& history, std::string name, std::string cluster_name);
  virtual ~Process();

  bool is_serving() const { return serving_; }
  Role role() const { return state_.node.role; }
  void accept(const std::shared_ptr<SimulatedConnection>& connection);

  // Suspends all threads for `time`, while the clock keeps running.
  void pause(Time time);
  void step_wall_clock(Time step);
  void terminate();
  // Shuts down gracefully, as on SIGTERM.
  virtual void stop() = 0;

 protected:
  // Runs `work` in this process, unless the process terminates within `delay`.
  void schedule(Time delay, std::function<void()> work);
  // Blocks the calling simulated thread. Throws ProcessKilled if the process terminates meanwhile.
  void block_for(Time time);
  // Call it at the instant at which the store starts.
  void allow_tokens_from_clock();
  void begin_run(ServerRun& run);
  // Excludes `range` from the serving time that the current run must pass on to the next.
  void record_stall(TimeRange range);
  void begin_serving();
  CommitListener make_commit_listener();
  void end_serving();

  // Called after a worker has run, since the log's background threads may then have work.
  virtual void on_log_activity() = 0;
  virtual void on_disk_error() {}
  virtual void on_termination() = 0;

  Simulator& simulator_;
  History& history_;
  const std::string name_;
  ServerRun* run_ = nullptr;  // the latest of this process

 private:
  friend class SimulatedEventLoop;

  struct ProcessClock final : Clock {
    ProcessClock(Simulator& owner, const std::string& host_name);
    std::chrono::nanoseconds elapsed() const override { return simulator.now() - origin; }
    std::chrono::system_clock::time_point wall_time() const override {
      return wall_origin + elapsed();
    }

    Simulator& simulator;
    Time origin;
    std::chrono::system_clock::time_point wall_origin;
  };
  static constexpr std::size_t worker_count = 2;

  Time draw_lag();
  Time get_time_until(Instant instant) const;

  ProcessClock clock_;
  Time max_lag_;
  bool is_alive_ = true;
  std::array<SimulatedEventLoop, worker_count> loops_;
  WorkerQueues queues_{loops_};
  test::ServerCore core_;

 protected:
  Store& store_ = core_.store;
  ServerState& state_ = core_.state;

 private:
  std::deque<Worker> workers_;
  std::vector<std::shared_ptr<SimulatedConnection>> connections_;
  Time paused_until_{};
  Time sweep_lag_{};  // as when many leases expire at once
  bool serving_ = false;
};

}  // namespace holdfast::simulation
