#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "server/base/time.hpp"

namespace holdfast {

// Counts records by the power of two of their finite TTL, so that a bound on the TTLs is known
// without visiting any record. A TTL above the threshold is long.
class TtlCounts {
 public:
  explicit TtlCounts(Duration long_threshold = {}) : long_threshold_(long_threshold) {}

  bool is_long(Duration ttl) const { return ttl > long_threshold_; }
  std::size_t& get_count(Duration ttl) { return counts_[get_index(ttl)]; }

  // Returns a duration that is at least every counted TTL and at most twice the longest. It is long
  // only if one of them is.
  Duration compute_bound() const {
    std::size_t index = counts_.size() - 1;
    while (index > 0 && counts_[index] == 0) --index;
    const auto get_max_ttl = [](std::size_t width) { return Duration{(1LL << width) - 1}; };
    if (index > get_index(long_threshold_)) return get_max_ttl(index - 1);
    return std::min(get_max_ttl(index), long_threshold_);
  }

 private:
  // Long TTLs are shifted by one, so that they never share a count with short ones.
  std::size_t get_index(Duration ttl) const {
    const int width = std::bit_width(static_cast<std::uint64_t>(ttl.count()));
    return static_cast<std::size_t>(width) + (is_long(ttl) ? 1 : 0);
  }

  static constexpr int max_width = std::bit_width(static_cast<std::uint64_t>(infinite_ttl.count()));

  Duration long_threshold_;
  std::array<std::size_t, max_width + 2> counts_{};
};

}  // namespace holdfast
