#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "server/base/clock.hpp"
#include "server/net/core/event_loop.hpp"

namespace holdfast::test {

// An event loop that runs tasks only when the test calls one of its run methods. Only post() is
// thread-safe.
class ManualEventLoop final : public EventLoop {
 public:
  explicit ManualEventLoop(const Clock& clock) : clock_(clock) {}
  ~ManualEventLoop() override;

  // Runs posted tasks until none is left. Timers do not fire.
  void run_posted_tasks();
  // Fires the expired timer that was created first. Returns false if none has expired.
  bool run_expired_timer();
  // Blocks until a task is queued or `timeout` of real time has passed.
  void wait_for_task(Duration timeout);

  void post(Task task) override;
  std::unique_ptr<LoopTimer> make_timer() override;
  void pause() override { run_posted_tasks(); }
  void resume() override {}
  void stop() override { has_stopped_ = true; }

 private:
  class ManualTimer;
  struct TimerEntry {
    Instant deadline;
    Task task;
  };

  std::optional<Task> take_task();

  const Clock& clock_;
  std::mutex mutex_;
  std::condition_variable task_posted_;
  std::deque<Task> tasks_;
  std::map<std::size_t, TimerEntry> timers_;  // by timer ID
  std::size_t timer_count_ = 0;
  bool has_stopped_ = false;
};

}  // namespace holdfast::test
