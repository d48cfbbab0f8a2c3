// Shares a worker's time among the connections whose work is too slow to run as it arrives.
//
// Each such connection waits in the queue of a *cost class*, by the predicted cost of its next
// request. The classes share the time equally, so a thousand slow scripts delay a faster one by
// only one of them. Within a class, a connection whose recent turns were cheap goes first. Requests
// that run as they arrive, such as renewals, wait for one turn too:
//
// - After some time in slow requests the worker *pauses* those classes until the server has caught
//   up, for at most the same time again.
// - A long request can lock every shard, so the workers run theirs one at a time, and the pause
//   comes before the next worker's.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <optional>

#include "server/base/clock.hpp"
#include "server/net/core/event_loop.hpp"
#include "server/net/core/turn.hpp"

namespace holdfast {

class Connection;

// The state that the schedulers of all workers share. It orders turns and protects no data.
struct alignas(64) SharedTurnState {
  // A ticket lock for long turns, which a worker polls.
  std::atomic<std::uint64_t> next_ticket = 0;
  std::atomic<std::uint64_t> served_ticket = 0;
  // Whether any worker has received input since a paused worker last cleared this.
  std::atomic<bool> has_input = false;
};

class TurnScheduler {
 public:
  // `request_batch` makes the worker call run_turns() soon.
  TurnScheduler(const Clock& clock, EventLoop& loop, SharedTurnState& shared, Task request_batch)
      : clock_(clock), loop_(loop), shared_(shared), request_batch_(std::move(request_batch)) {}

  // Calls Connection::take_turn() later.
  void add(std::shared_ptr<Connection> connection, const TurnRequest& turn);
  std::size_t waiting_count() const { return waiting_count_; }
  bool is_overloaded() const {
    constexpr std::size_t max_waiting_count = 64;
    return pause_ || waiting_count_ > max_waiting_count;
  }
  // Runs turns for about `time_slice`, or one longer turn. Each adds its connection to the worker's
  // batch, after which the worker calls this again.
  void run_turns(std::chrono::nanoseconds time_slice);
  // Accounts for the slowest request of any turn, scheduled or not.
  void charge(std::chrono::nanoseconds cost) {
    if (cost > class_bounds[first_slow_class - 1]) charge_slow_request(cost);
  }
  void note_input() {
    if (!shared_.has_input.load(std::memory_order_relaxed)) shared_.has_input = true;
  }
  void clear();

 private:
  // The highest cost in each class.
  static constexpr std::array<std::chrono::nanoseconds, 5> class_bounds{
      std::chrono::microseconds(250), std::chrono::milliseconds(1), std::chrono::milliseconds(4),
      std::chrono::milliseconds(16), std::chrono::nanoseconds::max()};
  static constexpr std::size_t first_slow_class = 2;
  static constexpr std::size_t long_class = class_bounds.size() - 1;

  struct CostClass {
    // By the `served_time` at which each is due.
    std::multimap<std::chrono::nanoseconds, std::shared_ptr<Connection>> connections;
    std::chrono::nanoseconds served_time{};
    std::chrono::nanoseconds virtual_time{};  // the runnable class with the lowest is next
  };
  struct Pause {
    std::size_t first_class;
    std::chrono::nanoseconds min_end_time;
    std::chrono::nanoseconds max_end_time;
  };

  static std::size_t get_class_index(std::chrono::nanoseconds cost);
  std::optional<std::size_t> choose_class();
  void charge_slow_request(std::chrono::nanoseconds cost);
  void release_ticket();
  void start_timer();
  void on_timer();

  const Clock& clock_;
  EventLoop& loop_;
  SharedTurnState& shared_;
  const Task request_batch_;
  std::unique_ptr<LoopTimer> timer_;  // created on first use
  bool is_timer_set_ = false;
  bool is_suspended_ = false;  // no class runs until the timer fires
  std::array<CostClass, class_bounds.size()> classes_;
  std::size_t waiting_count_ = 0;
  std::chrono::nanoseconds virtual_time_{};  // that of the class which ran last, before it ran
  std::chrono::nanoseconds slow_time_{};     // since the last pause
  std::optional<Pause> pause_;
  std::optional<std::uint64_t> ticket_;
  bool is_ticket_used_ = false;
};

}  // namespace holdfast
