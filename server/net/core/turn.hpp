#pragma once

#include <chrono>

namespace holdfast {

// What a connection may do in one call of Client::run().
struct Turn {
  // After this long the connection's remaining requests wait for a scheduled turn.
  static constexpr std::chrono::microseconds quantum{250};
  // The default of `max_cost`, for a turn that follows an event at once.
  static constexpr std::chrono::microseconds max_immediate_cost{100};

  // A request that is predicted to cost more waits for a scheduled turn.
  std::chrono::nanoseconds max_cost = max_immediate_cost;
  bool is_scheduled = false;
  // The worker is behind, so only a few trivial requests may run.
  bool is_overloaded = false;
};

// What a connection tells the scheduler about the turn that it waits for.
struct TurnRequest {
  std::chrono::nanoseconds predicted_cost{};
  std::chrono::nanoseconds recent_cost{};  // of the connection's last turns
  // The connection has run such a request cheaply, so the prediction may be due to another one.
  bool was_cheap = false;
};

}  // namespace holdfast
