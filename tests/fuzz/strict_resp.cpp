#include "tests/fuzz/strict_resp.hpp"

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>

namespace holdfast::test {
namespace {

bool consume_crlf(std::string_view& bytes) {
  if (!bytes.starts_with("\r\n")) return false;
  bytes.remove_prefix(2);
  return true;
}

std::optional<std::int64_t> parse_canonical_integer(std::string_view text) {
  std::int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return text == std::to_string(value) ? std::optional(value) : std::nullopt;
}

bool consume_value(std::string_view& bytes) {
  if (bytes.empty()) return false;
  const char type = bytes[0];
  const std::string_view line = bytes.substr(1, bytes.find_first_of("\r\n", 1) - 1);
  bytes.remove_prefix(1 + line.size());
  if (!consume_crlf(bytes)) return false;
  if (type == '+' || type == '-') return true;
  if (type == '_') return line.empty();

  const std::optional<std::int64_t> number = parse_canonical_integer(line);
  if (!number || type == ':') return number.has_value();
  if (*number < 0) return *number == -1 && (type == '$' || type == '*');
  const auto size = static_cast<std::size_t>(*number);
  if (size > bytes.size()) return false;
  if (type == '$' || type == '=') {
    if (type == '=' && !bytes.substr(0, size).starts_with("txt:")) return false;
    bytes.remove_prefix(size);
    return consume_crlf(bytes);
  }
  if (!std::string_view("*%~>").contains(type)) return false;
  for (std::size_t remaining_count = type == '%' ? 2 * size : size; remaining_count > 0;
       --remaining_count) {
    if (!consume_value(bytes)) return false;
  }
  return true;
}

}  // namespace

bool is_strict_resp(std::string_view bytes) {
  while (!bytes.empty()) {
    if (!consume_value(bytes)) return false;
  }
  return true;
}

}  // namespace holdfast::test
