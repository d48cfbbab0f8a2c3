#pragma once

#include <cstdint>

namespace holdfast {

// Returns 0 if `subtrahend` is the greater one.
constexpr std::uint64_t subtract_saturating(std::uint64_t minuend, std::uint64_t subtrahend) {
  return minuend > subtrahend ? minuend - subtrahend : 0;
}

}  // namespace holdfast
