#include "tests/simulation/simulated_event_loop.hpp"

#include "tests/simulation/process.hpp"

namespace holdfast::simulation {

class SimulatedEventLoop::SimulatedTimer final : public LoopTimer {
 public:
  explicit SimulatedTimer(SimulatedEventLoop& loop)
      : loop_(loop), extra_lag_(loop.extra_timer_lag) {}
  ~SimulatedTimer() override { cancel(); }

  void set(Instant deadline, Task task) override {
    const Time delay = std::max(loop_.process_.get_time_until(deadline), Time{}) + extra_lag_;
    QueuedTask queued{std::move(task), loop_.simulator_.now() + delay + max_scheduling_lag};
    auto fire = [&loop = loop_, queued = std::move(queued), current = generation_,
                 expected = ++*generation_] {
      if (*current != expected || loop.has_stopped_) return;
      loop.run_task(queued);
      loop.process_.on_log_activity();
    };
    loop_.process_.schedule(delay + loop_.process_.draw_lag(), std::move(fire));
  }
  void cancel() override { ++*generation_; }

 private:
  SimulatedEventLoop& loop_;
  Time extra_lag_;
  // Shared with the scheduled events, which may outlive the timer.
  std::shared_ptr<std::uint64_t> generation_ = std::make_shared<std::uint64_t>();
};

std::unique_ptr<LoopTimer> SimulatedEventLoop::make_timer() {
  return std::make_unique<SimulatedTimer>(*this);
}

void SimulatedEventLoop::post(Task task) {
  const Time lag_deadline = current_lag_deadline_.value_or(simulator_.now() + max_scheduling_lag);
  tasks_.emplace_back(std::move(task), lag_deadline);
  process_.schedule(std::min(process_.draw_lag(), lag_deadline - simulator_.now()),
                    [this, task_count = ++posted_count_] { run_tasks_until(task_count); });
}

void SimulatedEventLoop::run_tasks_until(std::uint64_t task_count) {
  target_count_ = task_count;
  const auto has_work = [this] {
    return !has_stopped_ && posted_count_ - tasks_.size() < target_count_;
  };
  if (!has_work()) return;
  do {
    const QueuedTask queued = std::move(tasks_.front());
    tasks_.pop_front();
    run_task(queued);
  } while (has_work());
  if (!has_stopped_) process_.on_log_activity();
}

void SimulatedEventLoop::run_task(const QueuedTask& queued) {
  if (current_lag_deadline_) throw InvariantViolation("a worker blocked inside a task");
  current_lag_deadline_ = queued.lag_deadline;
  queued.task();
  current_lag_deadline_.reset();
}

}  // namespace holdfast::simulation
