#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace holdfast {

struct Address {
  std::string host;
  std::string port;
};

// Parses HOST:PORT. An IPv6 host must be in brackets.
std::optional<Address> parse_address(std::string_view text);

}  // namespace holdfast
