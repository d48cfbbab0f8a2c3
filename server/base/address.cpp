#include "server/base/address.hpp"

#include <algorithm>

#include "server/base/text.hpp"

namespace holdfast {

std::optional<Address> parse_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);

  const std::optional<std::int64_t> port = parse_integer(text.substr(colon + 1));
  const auto is_allowed = [bracketed](char c) {
    return c > ' ' && c <= '~' && c != '/' && c != '[' && c != ']' && (c != ':' || bracketed);
  };
  if (host.empty() || !std::ranges::all_of(host, is_allowed) || port < 1 || port > 65535) {
    return std::nullopt;
  }
  return Address{std::string(host), std::to_string(*port)};
}

}  // namespace holdfast
