#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "protocol/text.hpp"

namespace holdfast {

// Packs `text` into a number that ignores letter case. For up to eight letters the number
// identifies the text exactly; for other text it is a hash.
constexpr std::uint64_t pack_keyword(std::string_view text) {
  constexpr std::uint64_t lower_case_bits = 0x2020202020202020U;
  const std::size_t size = text.size();
  const auto load_1 = [text](std::size_t index) -> std::uint64_t {
    return static_cast<unsigned char>(text[index]);
  };
  const auto load_4 = [load_1](std::size_t index) {
    return load_1(index) | load_1(index + 1) << 8 | load_1(index + 2) << 16 |
           load_1(index + 3) << 24;
  };
  if (size - 1 >= 8) [[unlikely]] {
    if (size == 0) return 0;
    const std::uint64_t ends = load_4(0) | load_4(size - 4) << 32 | lower_case_bits;
    // Bit 5 is set in the number of every shorter text, so clearing it prevents a collision.
    return (ends + (size << 8)) & ~std::uint64_t{0x20};
  }
  // The loads overlap, which is harmless and avoids a loop.
  const std::uint64_t bytes = size >= 4 ? load_4(0) | load_4(size - 4) << 8 * (size - 4)
                                        : load_1(0) | load_1(size / 2) << 8 * (size / 2) |
                                              load_1(size - 1) << 8 * (size - 1);
  return bytes | lower_case_bits >> 8 * (8 - size);
}

// A command or option name, in lower case, prepared for fast case-insensitive matching.
class Keyword {
 public:
  constexpr Keyword() = default;
  constexpr explicit Keyword(std::string_view name)
      : name_(name),
        packed_(pack_keyword(name)),
        is_packed_exactly_(name.size() <= 8 &&
                           std::ranges::all_of(name, [](char c) { return c >= 'a' && c <= 'z'; })) {
  }
  // Implicit, so that a string literal is packed at compile time.
  consteval Keyword(const char* name) : Keyword(std::string_view(name)) {}

  constexpr std::uint64_t packed() const { return packed_; }
  // `packed_text` is pack_keyword(text).
  constexpr bool matches(std::string_view text, std::uint64_t packed_text) const {
    return packed_ == packed_text && (is_packed_exactly_ || is_keyword(text, name_));
  }

 private:
  std::string_view name_;
  std::uint64_t packed_ = 0;
  bool is_packed_exactly_ = false;
};

}  // namespace holdfast
