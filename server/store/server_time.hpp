#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

#include "server/base/clock.hpp"

namespace holdfast {

// The machine's current boot, whose uptime relates the monotonic clocks of two processes.
struct Boot {
  std::uint64_t id = 0;
  Instant time{};  // before the start of the process, and so negative
};

// The time that TIME returns, and against which absolute expiries are read, as an offset from the
// monotonic clock. It is the wall clock, except that while any object exists it catches up with a
// forward step at 1% of the elapsed time. Lock libraries keep deadlines in objects, and would drop
// live holders if the time jumped past those. Thread-safe.
class ServerTime {
 public:
  ServerTime(const Clock& clock, std::function<bool()> has_objects)
      : clock_(clock), has_objects_(std::move(has_objects)) {
    resume(get_wall_offset());
  }

  // Returns the milliseconds since the Unix epoch at Instant{}. `now` is a recent instant.
  Duration get_offset(Instant now) {
    if (now > last_check_time_.load(std::memory_order_acquire)) follow_wall_clock(now);
    return offset_.load();
  }
  // Like get_offset(), for a transaction that may store the time in a new object. Until unpin(),
  // the time behaves as if that object existed.
  Duration pin(Instant now);
  void unpin() { --pin_count_; }
  // The offset at which the server time would be the wall clock, rounded down.
  Duration get_wall_offset() const;
  // How far the server time is behind the wall clock.
  Duration get_lag(Instant now) {
    const Duration offset = get_offset(now);
    return std::max(get_wall_offset() - offset, Duration{});
  }
  // Continues from `offset`, which another run has determined.
  void resume(Duration offset);

 private:
  void follow_wall_clock(Instant now);

  const Clock& clock_;
  std::function<bool()> has_objects_;
  std::atomic<Duration> offset_{};
  std::atomic<Instant> last_check_time_{};
  std::atomic<std::size_t> pin_count_ = 0;
  std::mutex mutex_;
  Instant catch_up_time_{};  // the time until which catching up has been accounted for
};

}  // namespace holdfast
