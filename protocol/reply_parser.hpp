#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <string_view>

// A zero-copy parser for RESP2 and RESP3 replies. It is stateless: after an `incomplete` error,
// call it again with more input. RESP3's streamed strings and aggregates are not supported.
namespace holdfast {

// Each value is the type's first byte on the wire.
enum class ReplyType : char {
  simple_string = '+',
  error = '-',
  integer = ':',
  null = '_',  // also RESP2's null bulk string and null array
  boolean = '#',
  floating_point = ',',
  big_number = '(',
  bulk_string = '$',
  bulk_error = '!',
  verbatim_string = '=',
  array = '*',
  set = '~',
  push = '>',
  map = '%',
  attribute = '|',
};

enum class ReplyParseError : std::uint8_t { incomplete, malformed };

// A scalar, or the header of an aggregate. A reply is a tree of elements, encoded in preorder.
struct ReplyElement {
  ReplyType type = ReplyType::null;
  // A scalar's content, which points into the input. A verbatim string includes its format prefix.
  // The text of a floating-point or big number is not validated.
  std::string_view text;
  // The value of an integer, or 0 or 1 for a boolean.
  std::int64_t integer = 0;
  // An aggregate's direct children. A map has two per entry. An attribute has two per entry, and
  // then the reply that it annotates.
  std::size_t child_count = 0;
};

// Consumes one element from the front of `input`. On error, `input` is unchanged.
std::expected<ReplyElement, ReplyParseError> parse_reply_element(std::string_view& input);

// Returns the size in bytes of the first reply in `input`, including its nested elements.
std::expected<std::size_t, ReplyParseError> measure_reply(std::string_view input);

}  // namespace holdfast
