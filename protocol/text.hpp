#pragma once

#include <algorithm>
#include <string_view>

namespace holdfast {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

// Case-insensitive ASCII comparison. `keyword` must be in lowercase.
constexpr bool is_keyword(std::string_view text, std::string_view keyword) {
  return std::ranges::equal(text, keyword, {}, to_lower);
}

}  // namespace holdfast
