#include "server/script/digest.hpp"

#include "protocol/text.hpp"
#include "server/base/digest.hpp"

namespace holdfast::script {

Digest Digest::compute(std::string_view text) {
  const Sha1Digest bytes = compute_sha1(text);
  constexpr std::string_view hex_alphabet = "0123456789abcdef";
  Digest digest{};
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    digest.digits[2 * i] = hex_alphabet[bytes[i] / 16];
    digest.digits[2 * i + 1] = hex_alphabet[bytes[i] % 16];
  }
  return digest;
}

std::optional<Digest> Digest::parse(std::string_view hex_digits) {
  Digest digest{};
  if (hex_digits.size() != digest.digits.size()) return std::nullopt;
  hex_digits.copy(digest.digits.data(), digest.digits.size());
  for (char& digit : digest.digits) digit = to_lower(digit);
  return digest;
}

}  // namespace holdfast::script
