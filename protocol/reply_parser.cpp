#include "protocol/reply_parser.hpp"

#include <cstring>
#include <limits>

namespace holdfast {
namespace {

using ParseResult = std::expected<void, ReplyParseError>;

constexpr std::unexpected incomplete_reply{ReplyParseError::incomplete};
constexpr std::unexpected malformed_reply{ReplyParseError::malformed};

// Any number of this many digits fits in std::uint64_t.
constexpr std::size_t max_integer_digits = 19;
// Keeps sums of child counts from overflowing.
constexpr std::int64_t max_aggregate_size = std::numeric_limits<std::int32_t>::max();

// Consumes `size` bytes into `text`, and the CRLF that must follow them.
inline ParseResult consume_text(std::string_view& input, std::size_t size, std::string_view& text) {
  if (input.size() < size + 2) {
    return input.size() > size && input[size] != '\r' ? malformed_reply : incomplete_reply;
  }
  if (std::memcmp(&input[size], "\r\n", 2) != 0) return malformed_reply;
  text = input.substr(0, size);
  input.remove_prefix(size + 2);
  return {};
}

inline ParseResult consume_line(std::string_view& input, std::string_view& text) {
  // Nearly every line is a few bytes long, for which a loop is faster than calling memchr.
  std::size_t size = 0;
  while (size < input.size() && input[size] != '\r') ++size;
  return consume_text(input, size, text);
}

// Consumes a line that holds a signed 64-bit integer.
inline ParseResult consume_integer(std::string_view& input, ReplyElement& element) {
  // Most integers and lengths have one digit.
  if (input.size() >= 3 && input[1] == '\r' && input[0] >= '0' && input[0] <= '9') {
    element.integer = input[0] - '0';
    return consume_text(input, 1, element.text);
  }
  const bool is_negative = input.starts_with('-');
  const std::size_t sign_size = is_negative || input.starts_with('+') ? 1 : 0;
  std::size_t size = sign_size;
  std::uint64_t magnitude = 0;
  for (; size < input.size(); ++size) {
    const std::uint64_t digit = static_cast<unsigned char>(input[size]) - std::uint64_t{'0'};
    if (digit > 9) break;
    magnitude = magnitude * 10 + digit;
  }
  const std::uint64_t max_magnitude = std::uint64_t{INT64_MAX} + (is_negative ? 1 : 0);
  if (size - sign_size > max_integer_digits || magnitude > max_magnitude) return malformed_reply;
  if (size == sign_size && size < input.size()) return malformed_reply;
  element.integer = static_cast<std::int64_t>(is_negative ? -magnitude : magnitude);
  return consume_text(input, size, element.text);
}

// Consumes a length header and, for a string type, its content.
inline ParseResult consume_sized(std::string_view& input, ReplyElement& element) {
  using enum ReplyType;
  ReplyElement header;
  if (const ParseResult result = consume_integer(input, header); !result) return result;
  const ReplyType type = element.type;
  if (header.integer < 0) {
    if (header.integer != -1 || (type != bulk_string && type != array)) return malformed_reply;
    element.type = null;
    return {};
  }
  const auto size = static_cast<std::size_t>(header.integer);
  if (type == bulk_string || type == bulk_error || type == verbatim_string) {
    return consume_text(input, size, element.text);
  }
  if (header.integer > max_aggregate_size) return malformed_reply;
  element.child_count = type == map ? 2 * size : (type == attribute ? 2 * size + 1 : size);
  return {};
}

// Consumes everything after the type byte.
inline ParseResult consume_content(std::string_view& input, ReplyElement& element) {
  using enum ReplyType;
  switch (element.type) {
    case simple_string:
    case error:
    case floating_point:
    case big_number:
      return consume_line(input, element.text);
    case integer:
      return consume_integer(input, element);
    case null:
      return consume_text(input, 0, element.text);
    case boolean:
      if (!input.empty() && input[0] != 't' && input[0] != 'f') return malformed_reply;
      element.integer = input.starts_with('t') ? 1 : 0;
      return consume_text(input, 1, element.text);
    case bulk_string:
    case bulk_error:
    case verbatim_string:
    case array:
    case set:
    case push:
    case map:
    case attribute:
      return consume_sized(input, element);
  }
  return malformed_reply;
}

}  // namespace

std::expected<ReplyElement, ReplyParseError> parse_reply_element(std::string_view& input) {
  if (input.empty()) return incomplete_reply;
  ReplyElement element{.type = static_cast<ReplyType>(input.front())};
  std::string_view rest = input.substr(1);
  if (const ParseResult result = consume_content(rest, element); !result) {
    return std::unexpected(result.error());
  }
  input = rest;
  return element;
}

std::expected<std::size_t, ReplyParseError> measure_reply(std::string_view input) {
  std::string_view rest = input;
  for (std::size_t remaining_count = 1; remaining_count > 0; --remaining_count) {
    const auto element = parse_reply_element(rest);
    if (!element) return std::unexpected(element.error());
    remaining_count += element->child_count;
  }
  return input.size() - rest.size();
}

}  // namespace holdfast
