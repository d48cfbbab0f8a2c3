#pragma once

#include <chrono>

#include "server/base/time.hpp"

namespace holdfast {

class Clock {
 public:
  virtual ~Clock() = default;

  // Monotonic time since approximately the start of the process.
  virtual std::chrono::nanoseconds elapsed() const = 0;
  // Used to seed fencing tokens. No deadline depends on it.
  virtual std::chrono::system_clock::time_point wall_time() const = 0;

  // The CPU time that the calling thread has used. Reading it can cost a system call.
  virtual std::chrono::nanoseconds thread_cpu_time() const { return elapsed(); }

  Instant now() const { return to_instant(elapsed()); }
  static Instant to_instant(std::chrono::nanoseconds elapsed) {
    return Instant{std::chrono::duration_cast<Duration>(elapsed)};
  }
};

}  // namespace holdfast
