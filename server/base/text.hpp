#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Parsing and formatting of text.
namespace holdfast {

// The slow path of parse_integer().
bool parse_any_integer(std::string_view text, std::int64_t& value);

// Parses all of `text` as a decimal integer. Hot paths use this overload, because GCC passes a
// std::optional through memory.
[[nodiscard]] inline bool parse_integer(std::string_view text, std::int64_t& value) {
  // The common case is at most 18 digits, which cannot overflow.
  if (text.size() - 1 >= 18) return parse_any_integer(text, value);
  std::int64_t result = 0;
  for (const char c : text) {
    const auto digit = static_cast<unsigned char>(c - '0');
    if (digit > 9) return parse_any_integer(text, value);
    result = result * 10 + digit;
  }
  value = result;
  return true;
}

inline std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  return parse_integer(text, value) ? std::optional(value) : std::nullopt;
}

std::string to_upper(std::string_view text);

std::string join(std::span<const std::string> parts, std::string_view separator);

// Returns the non-empty lines of `text`.
std::vector<std::string_view> split_lines(std::string_view text);

}  // namespace holdfast
