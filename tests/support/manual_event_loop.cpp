#include "tests/support/manual_event_loop.hpp"

#include <algorithm>

namespace holdfast::test {

class ManualEventLoop::ManualTimer final : public LoopTimer {
 public:
  explicit ManualTimer(ManualEventLoop& loop) : loop_(loop), id_(++loop.timer_count_) {}
  ~ManualTimer() override { cancel(); }

  void set(Instant deadline, Task task) override {
    loop_.timers_.insert_or_assign(id_, TimerEntry{deadline, std::move(task)});
  }
  void cancel() override { loop_.timers_.erase(id_); }

 private:
  ManualEventLoop& loop_;
  std::size_t id_;
};

// A task may own a connection, whose timer accesses `timers_` when it is destroyed.
ManualEventLoop::~ManualEventLoop() {
  tasks_.clear();
  std::exchange(timers_, {}).clear();
}

void ManualEventLoop::post(Task task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  task_posted_.notify_one();
}

std::unique_ptr<LoopTimer> ManualEventLoop::make_timer() {
  return std::make_unique<ManualTimer>(*this);
}

std::optional<Task> ManualEventLoop::take_task() {
  const std::scoped_lock lock(mutex_);
  if (has_stopped_ || tasks_.empty()) return std::nullopt;
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

void ManualEventLoop::run_posted_tasks() {
  while (const std::optional<Task> task = take_task()) (*task)();
}

bool ManualEventLoop::run_expired_timer() {
  const auto expired = std::ranges::find_if(
      timers_, [now = clock_.now()](const auto& timer) { return timer.second.deadline <= now; });
  if (has_stopped_ || expired == timers_.end()) return false;
  timers_.extract(expired).mapped().task();
  return true;
}

void ManualEventLoop::wait_for_task(Duration timeout) {
  std::unique_lock lock(mutex_);
  task_posted_.wait_for(lock, timeout, [this] { return !tasks_.empty(); });
}

}  // namespace holdfast::test
