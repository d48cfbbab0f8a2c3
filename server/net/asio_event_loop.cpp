#include "server/net/asio_event_loop.hpp"

#include <boost/asio/executor_work_guard.hpp>

namespace holdfast {
namespace {

class AsioTimer final : public LoopTimer {
 public:
  AsioTimer(asio::io_context& io, const SystemClock& clock)
      : clock_(clock), timer_(io.get_executor()) {}

  void set(Instant deadline, Task task) override {
    timer_.expires_at(clock_.to_steady_time(deadline));
    timer_.async_wait([task = std::move(task)](ErrorCode cancelled) {
      if (!cancelled) task();
    });
  }
  void cancel() override { timer_.cancel(); }

 private:
  const SystemClock& clock_;
  Timer timer_;
};

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape)
void AsioEventLoop::run() noexcept {
  const auto work_guard = asio::make_work_guard(io_);
  io_.run();
  const std::scoped_lock lock(pause_mutex_);
  has_stopped_ = true;
  pause_state_changed_.notify_all();
}

void AsioEventLoop::post(Task task) { asio::post(io_, std::move(task)); }

void AsioEventLoop::run_paced(const Task& task) {
  paced_tasks_.push_back(task);
  run_paced_tasks();
}

// Most of a task's cost is in the worker's next batch, so a count limits it where a clock cannot.
void AsioEventLoop::run_paced_tasks() {
  constexpr int max_tasks_per_iteration = 16;
  while (!paced_tasks_.empty() && paced_task_count_ < max_tasks_per_iteration) {
    // Asio polls the sockets before it runs a task that is posted now.
    if (paced_task_count_++ == 0) post(Task::bind<&AsioEventLoop::begin_paced_iteration>(this));
    const Task task = std::move(paced_tasks_.front());
    paced_tasks_.pop_front();
    task();
  }
}

void AsioEventLoop::begin_paced_iteration() {
  paced_task_count_ = 0;
  run_paced_tasks();
}

std::unique_ptr<LoopTimer> AsioEventLoop::make_timer() {
  return std::make_unique<AsioTimer>(io_, clock_);
}

void AsioEventLoop::pause() {
  post(Task::bind<&AsioEventLoop::block_until_resumed>(this));
  std::unique_lock lock(pause_mutex_);
  pause_state_changed_.wait(lock, [this] { return is_paused_ || has_stopped_; });
}

void AsioEventLoop::resume() {
  const std::scoped_lock lock(pause_mutex_);
  is_paused_ = false;
  pause_state_changed_.notify_all();
}

// Only this thread sets `is_paused_`, so it cannot miss a resume() that another pause() follows.
void AsioEventLoop::block_until_resumed() {
  std::unique_lock lock(pause_mutex_);
  is_paused_ = true;
  pause_state_changed_.notify_all();
  pause_state_changed_.wait(lock, [this] { return !is_paused_; });
}

}  // namespace holdfast
