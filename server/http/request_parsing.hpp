#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

// Parsers for HTTP header values and query strings.
namespace holdfast {

// Returns whether the Host `header` is an IP address, localhost or one of `allowed_names`. This
// prevents DNS rebinding, in which an attacker points a domain at this server's address so that the
// attacker's page can read its responses in an operator's browser.
bool is_allowed_host(std::string_view header, std::span<const std::string> allowed_names);

struct BasicCredentials {
  std::string user;
  std::string password;
};
std::optional<BasicCredentials> parse_basic_credentials(std::string_view header);

// Returns the percent-decoded value of the query parameter `name` in `target`: an empty string if
// the parameter is absent, or nullopt if its encoding is invalid.
std::optional<std::string> get_query_parameter(std::string_view target, std::string_view name);

}  // namespace holdfast
