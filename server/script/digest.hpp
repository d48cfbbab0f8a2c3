#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <string_view>

namespace holdfast::script {

// A SHA-1 digest in lowercase hexadecimal, which identifies a script.
struct Digest {
  static Digest compute(std::string_view text);
  // Accepts either case. Returns std::nullopt if `hex_digits` has the wrong length.
  static std::optional<Digest> parse(std::string_view hex_digits);

  std::string_view text() const { return {digits.data(), digits.size()}; }
  bool operator==(const Digest&) const = default;

  struct Hash {
    std::size_t operator()(const Digest& digest) const noexcept {
      std::size_t prefix = 0;
      std::memcpy(&prefix, digest.digits.data(), sizeof prefix);
      return prefix;
    }
  };

  std::array<char, 40> digits;
};

}  // namespace holdfast::script
