#pragma once

#include <deque>

#include "server/net/core/event_loop.hpp"
#include "tests/simulation/simulator.hpp"

namespace holdfast::simulation {

class Process;

// A worker's thread. Its tasks and timers become events of `process`, each after a random lag.
//
// A task inherits the lag deadline of the task that posted it on the same loop. So a chain of
// tasks, such as the steps of a sweep, is late by at most `max_scheduling_lag` in total, as
// check_refusals() assumes.
class SimulatedEventLoop final : public EventLoop {
 public:
  SimulatedEventLoop(Simulator& simulator, Process& process)
      : simulator_(simulator), process_(process) {}

  void post(Task task) override;
  std::unique_ptr<LoopTimer> make_timer() override;
  // The caller does not yield to the simulator before resume(), so no task can run in between.
  void pause() override { run_tasks_until(posted_count_); }
  void resume() override {}
  void stop() override { has_stopped_ = true; }

  // Called from a task. The tasks that are queued now run in the current event, at the same
  // instant.
  void run_queued_tasks_without_lag() { target_count_ = posted_count_; }

  // Every timer that is created while this is set fires this much later.
  Time extra_timer_lag{};

 private:
  class SimulatedTimer;
  struct QueuedTask {
    Task task;
    Time lag_deadline;
  };

  // Runs tasks in FIFO order until `task_count` have run since the loop was created.
  void run_tasks_until(std::uint64_t task_count);
  void run_task(const QueuedTask& queued);

  Simulator& simulator_;
  Process& process_;
  std::deque<QueuedTask> tasks_;
  std::uint64_t posted_count_ = 0;
  std::uint64_t target_count_ = 0;
  std::optional<Time> current_lag_deadline_;  // set while a task runs
  bool has_stopped_ = false;
};

}  // namespace holdfast::simulation
