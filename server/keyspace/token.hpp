#pragma once

#include <cstdint>
#include <utility>

namespace holdfast {

// A fencing token. Tokens stay below 2^53, so that a double represents each of them exactly.
// std::to_underlying converts a token to its number.
// NOLINTNEXTLINE(performance-enum-size): every value up to max_token is valid
enum class Token : std::uint64_t { none = 0 };
inline constexpr Token max_token{(std::uint64_t{1} << 53) - 1};

}  // namespace holdfast
