#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "server/base/system_clock.hpp"
#include "server/net/asio.hpp"
#include "server/net/core/event_loop.hpp"

namespace holdfast {

// An io_context that one thread runs.
class AsioEventLoop final : public EventLoop {
 public:
  explicit AsioEventLoop(const SystemClock& clock) : clock_(clock) {}

  asio::io_context& io() { return io_; }
  // Runs tasks until stop(). An exception terminates the process, rather than unwinding the stack
  // while other threads still use the objects on it.
  void run() noexcept;

  void post(Task task) override;
  void run_paced(const Task& task) override;
  std::unique_ptr<LoopTimer> make_timer() override;
  void pause() override;
  void resume() override;
  void stop() override { io_.stop(); }

 private:
  void block_until_resumed();
  void run_paced_tasks();
  void begin_paced_iteration();

  const SystemClock& clock_;
  asio::io_context io_{1};

  std::deque<Task> paced_tasks_;
  int paced_task_count_ = 0;  // in this iteration

  std::mutex pause_mutex_;
  std::condition_variable pause_state_changed_;
  bool is_paused_ = false;
  bool has_stopped_ = false;
};

}  // namespace holdfast
