#pragma once

#include <ctime>

#include "server/base/clock.hpp"

namespace holdfast {

class SystemClock final : public Clock {
 public:
  std::chrono::nanoseconds elapsed() const override {
    return std::chrono::steady_clock::now() - origin_;
  }
  std::chrono::system_clock::time_point wall_time() const override {
    return std::chrono::system_clock::now();
  }
  std::chrono::nanoseconds thread_cpu_time() const override {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  // Converts `instant` to the clock that timers use.
  std::chrono::steady_clock::time_point to_steady_time(Instant instant) const {
    return origin_ + instant.time_since_epoch();
  }

 private:
  // 1 ms in the past, so that now() is never earlier than a new shard's initial time.
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now() - Duration{1};
};

}  // namespace holdfast
