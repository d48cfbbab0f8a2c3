#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/request_writer.hpp"
#include "tests/support/string_list.hpp"

namespace holdfast::test {

// A decoded RESP2 or RESP3 reply. It compares equal to an integer, or to the result of to_string():
// OK, 7, nil, ERR syntax error, [1, 0].
struct Reply {
  char type = '_';  // the RESP type byte, or '_' for any null
  std::string text;
  std::vector<Reply> elements;  // for a map, alternating names and values

  bool is_nil() const { return type == '_'; }
  bool is_error() const { return type == '-'; }
  bool is_integer() const { return type == ':'; }
  // These throw if the reply has another type or lacks the element.
  std::int64_t integer() const;
  const Reply& operator[](std::size_t index) const { return elements.at(index); }
  const Reply& get_field(std::string_view name) const;
  // Returns the value of the line "name:value" in an INFO reply.
  std::string get_info_field(std::string_view name) const;

  // Returns whether this is an error that starts with `prefix` and contains `fragment`.
  bool is_error_with(std::string_view prefix, std::string_view fragment = {}) const;

  std::string to_string() const;
  bool operator==(const Reply&) const = default;
  bool operator==(int value) const { return *this == std::int64_t{value}; }
  bool operator==(std::int64_t value) const { return is_integer() && integer() == value; }
  bool operator==(std::string_view expected) const { return to_string() == expected; }
};

std::ostream& operator<<(std::ostream& out, const Reply& reply);

// Consumes one reply from the front of `bytes`. Returns std::nullopt if it is incomplete, and
// throws if it is malformed.
std::optional<Reply> parse_reply(std::string_view& bytes);

// Converts the reply of TIME to milliseconds since the Unix epoch.
inline std::chrono::milliseconds parse_time(const Reply& reply) {
  return std::chrono::milliseconds(std::stoll(reply[0].text) * 1000 +
                                   std::stoll(reply[1].text) / 1000);
}

using holdfast::encode_request;

StringList split_arguments(std::string_view line);

}  // namespace holdfast::test
