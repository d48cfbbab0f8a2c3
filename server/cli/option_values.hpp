#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/base/time.hpp"
#include "server/store/account_table.hpp"

// Parsers for the values of options, which have the same syntax in every source. An invalid value
// throws std::invalid_argument, with a message that quotes it.
namespace holdfast {

// Accepts TOML's integers, such as 10_000 and 0x10.
std::size_t parse_count(std::string_view text, std::size_t max_count);
// Returns nullopt for "off".
std::optional<std::uint16_t> parse_port(std::string_view text);
// Returns bytes. The units are those of Redis, and 0 selects the highest limit.
std::size_t parse_memory_limit(std::string_view text);
Duration parse_duration(std::string_view text, Duration min_duration);
unsigned parse_socket_mode(std::string_view text);
bool parse_boolean(std::string_view text);

// Translates Redis's address syntax: an item may hold several addresses separated by spaces, * and
// ::* are wildcards, and an address that begins with - is omitted if this machine does not have it.
std::vector<std::string> parse_bind_addresses(const std::vector<std::string>& items);

// Parses quotas of the form NAME:memory=SIZE,clients=N. Commas and spaces separate both the limits
// and the quotas, so it does not matter where a source has split them into `items`.
UserQuotas parse_user_quotas(const std::vector<std::string>& items);

}  // namespace holdfast
