#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace holdfast {

using Duration = std::chrono::milliseconds;
// Monotonic time since the start of the process, rounded down. A lease stays valid through the
// entire millisecond of its deadline, so rounding never expires it early.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

// The TTL and the deadline of a lease that never expires.
inline constexpr Duration infinite_ttl{(std::int64_t{1} << 36) - 1};
inline constexpr Instant no_deadline{Duration{(std::int64_t{1} << 40) - 1}};
// The longest finite TTL. Redis's commands accept one that is above infinite_ttl.
inline constexpr Duration max_distant_ttl = Duration::max() - no_deadline.time_since_epoch();

// Orders TTLs, with infinite_ttl above all others.
constexpr bool is_longer_ttl(Duration left, Duration right) {
  return right != infinite_ttl && (left == infinite_ttl || left > right);
}

struct TimeUnit {
  std::string_view name;
  Duration duration;
};

inline constexpr std::array time_units{
    TimeUnit{"d", std::chrono::days(1)}, TimeUnit{"h", std::chrono::hours(1)},
    TimeUnit{"m", std::chrono::minutes(1)}, TimeUnit{"s", std::chrono::seconds(1)},
    TimeUnit{"ms", Duration(1)}};

// Formats `duration` in the syntax of the options: 500ms, 30s, 24h.
inline std::string format_duration(Duration duration) {
  for (const TimeUnit& unit : time_units) {
    if (duration >= 2 * unit.duration && duration % unit.duration == Duration{}) {
      return std::to_string(duration / unit.duration).append(unit.name);
    }
  }
  return std::to_string(duration.count()) + "ms";
}

}  // namespace holdfast
