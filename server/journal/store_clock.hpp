#pragma once

#include <algorithm>
#include <atomic>

#include "server/base/clock.hpp"

namespace holdfast {

// The time that a store has spent serving, summed over all of its runs.
using StoreTime = Duration;

// About 17 years. A store time plus a TTL must fit a record's deadline field.
inline constexpr StoreTime max_store_time{std::int64_t{1} << 39};

// Measures StoreTime. Between two readings, at least as much real time passes as their difference,
// so a deadline on this clock is never reached early. A run that resumes from an outdated reading
// only reaches it later. Thread-safe.
class StoreClock {
 public:
  explicit StoreClock(const Clock& clock) : clock_(clock) {}

  // Continues from `reading`. It must not run concurrently with another resume().
  void resume(StoreTime reading) {
    // Rounding up keeps a fraction of a millisecond from being counted in each run.
    start_time_ = Instant{std::chrono::ceil<Duration>(clock_.elapsed())};
    start_reading_ = reading;
  }

  StoreTime read() const {
    const Duration elapsed = std::max(clock_.now() - start_time_.load(), Duration{});
    return std::min(start_reading_.load() + elapsed, max_store_time);
  }

 private:
  const Clock& clock_;
  std::atomic<Instant> start_time_ = no_deadline;
  std::atomic<StoreTime> start_reading_{};
};

}  // namespace holdfast
