#pragma once

#include <algorithm>

#include "server/base/clock.hpp"

namespace holdfast {

// Measures the cost of one request at a time on one thread. The cost is CPU time, so that a request
// is not charged for a descheduled thread or for another worker's locks. That clock is slow to
// read, so this reads it at most once per millisecond, and for a request that has been slow.
class RequestTimer {
 public:
  explicit RequestTimer(const Clock& clock) : clock_(clock) {}

  // `now` is a recent result of Clock::elapsed().
  void start(std::chrono::nanoseconds now) {
    start_time_ = now;
    if (now - cpu_reading_time_ < std::chrono::milliseconds(1)) return;
    cpu_reading_ = clock_.thread_cpu_time();
    cpu_reading_time_ = now;
  }

  // The cost from start() until `now`. It is an upper bound, which is within a millisecond of the
  // CPU time if it exceeds `threshold`.
  std::chrono::nanoseconds get_cost(std::chrono::nanoseconds now,
                                    std::chrono::nanoseconds threshold) const {
    const std::chrono::nanoseconds wall_time = now - start_time_;
    if (wall_time <= threshold) return wall_time;
    return std::min(wall_time, clock_.thread_cpu_time() - cpu_reading_);
  }
  bool has_exceeded(std::chrono::nanoseconds limit) const {
    return get_cost(clock_.elapsed(), limit) > limit;
  }

 private:
  const Clock& clock_;
  std::chrono::nanoseconds start_time_{};
  std::chrono::nanoseconds cpu_reading_{};
  std::chrono::nanoseconds cpu_reading_time_ = -std::chrono::seconds(1);
};

}  // namespace holdfast
