#pragma once

#include <deque>
#include <functional>

#include "server/net/asio.hpp"

namespace holdfast {

// Runs the steps of all searches one at a time, with a pause after each. A shard's mutex is not
// fair, so without the pause concurrent searches could keep a worker from ever locking it.
class StepScheduler {
 public:
  // Returns false if its search has been cancelled. No pause follows then, so such steps cannot
  // accumulate.
  using Step = std::move_only_function<bool()>;

  explicit StepScheduler(asio::io_context& io) : timer_(io.get_executor()) {}

  void schedule(Step step) {
    steps_.push_back(std::move(step));
    if (steps_.size() == 1) start_timer();
  }

 private:
  void start_timer() {
    timer_.expires_after(std::chrono::microseconds(200));
    timer_.async_wait([this](ErrorCode cancelled) {
      if (cancelled) return;
      // The step stays in the queue while it runs, so its own schedule() starts no timer.
      for (bool has_run = false; !has_run && !steps_.empty(); steps_.pop_front()) {
        has_run = steps_.front()();
      }
      if (!steps_.empty()) start_timer();
    });
  }

  Timer timer_;
  std::deque<Step> steps_;
};

}  // namespace holdfast
