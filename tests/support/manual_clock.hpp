#pragma once

#include <atomic>

#include "server/base/clock.hpp"

namespace holdfast::test {

class ManualClock final : public Clock {
 public:
  std::chrono::nanoseconds elapsed() const override {
    if (step_per_reading == std::chrono::nanoseconds{}) return elapsed_;
    return elapsed_ = elapsed_.load() + step_per_reading;
  }
  std::chrono::system_clock::time_point wall_time() const override {
    return wall_origin + elapsed();
  }

  void advance(std::chrono::nanoseconds duration) { elapsed_ = elapsed() + duration; }

  std::chrono::nanoseconds step_per_reading{};  // simulates slow work
  std::chrono::system_clock::time_point wall_origin{std::chrono::seconds(1'800'000'000)};

 private:
  mutable std::atomic<std::chrono::nanoseconds> elapsed_{Duration{1}};
};

}  // namespace holdfast::test
