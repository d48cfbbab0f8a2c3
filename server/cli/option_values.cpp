#include "server/cli/option_values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <functional>
#include <memory>
#include <ranges>
#include <sstream>

#include <netdb.h>

#include "protocol/text.hpp"
#include "server/base/escape.hpp"
#include "server/base/file_descriptor.hpp"
#include "server/base/limits.hpp"
#include "server/base/text.hpp"

namespace holdfast {
namespace {

constexpr std::size_t gib = limits::kib * limits::mib;

struct SizeUnit {
  std::string_view name;
  std::size_t bytes;
};

constexpr auto size_units = std::to_array<SizeUnit>({{"", 1},
                                                     {"b", 1},
                                                     {"k", 1000},
                                                     {"kb", limits::kib},
                                                     {"ki", limits::kib},
                                                     {"kib", limits::kib},
                                                     {"m", 1'000'000},
                                                     {"mb", limits::mib},
                                                     {"mi", limits::mib},
                                                     {"mib", limits::mib},
                                                     {"g", 1'000'000'000},
                                                     {"gb", gib},
                                                     {"gi", gib},
                                                     {"gib", gib}});

[[noreturn]] void reject_value(std::string_view text, std::string_view reason) {
  throw std::invalid_argument(std::format("{} {}", quote_for_message(text), reason));
}

// Parses a non-negative TOML integer. One that overflows gives SIZE_MAX, which is in no range.
std::optional<std::size_t> parse_toml_integer(std::string_view text) {
  int base = 10;
  if (text.starts_with("0x")) base = 16;
  if (text.starts_with("0o")) base = 8;
  if (text.starts_with("0b")) base = 2;
  const std::size_t prefix_size = base != 10 ? 2 : text.starts_with('+') ? 1 : 0;
  std::string digits(text.substr(prefix_size));
  if (digits.empty() || digits.starts_with('_') || digits.ends_with('_') || digits.contains("__")) {
    return std::nullopt;
  }
  std::erase(digits, '_');
  std::size_t value = SIZE_MAX;
  const char* const end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, value, base).ptr != end) return std::nullopt;
  if (base == 10 && digits.size() > 1 && digits.starts_with('0')) {
    reject_value(text, "has a leading zero, which could mean octal; remove it");
  }
  return value;
}

// Returns false only if the machine lacks `address` or its address family, so that the listener
// reports any other error.
bool is_address_available(const std::string& address) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  addrinfo* result = nullptr;
  if (::getaddrinfo(address.c_str(), nullptr, &hints, &result) != 0) return true;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> info(result, ::freeaddrinfo);
  const int descriptor = ::socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return errno != EAFNOSUPPORT;
  const FileDescriptor socket(descriptor);
  return ::bind(descriptor, info->ai_addr, info->ai_addrlen) == 0 || errno != EADDRNOTAVAIL;
}

std::string expand_address_alias(std::string_view address) {
  if (address == "*") return "0.0.0.0";
  if (address == "::*") return "::";
  return std::string(is_keyword(address, "localhost") ? "127.0.0.1" : address);
}

constexpr std::string_view quota_syntax = "expected NAME:memory=SIZE,clients=N";

// Parses `text`, which is memory=SIZE or clients=N, into `quota`.
void parse_quota_limit(std::string_view text, UserQuota& quota) {
  const std::size_t equals = text.find('=');
  const std::string_view name = text.substr(0, equals);
  const bool is_memory = is_keyword(name, "memory");
  if (equals == std::string_view::npos || (!is_memory && !is_keyword(name, "clients"))) {
    reject_value(text, std::format("is not a limit; {}", quota_syntax));
  }
  std::optional<std::size_t>& limit = is_memory ? quota.memory_bytes : quota.client_count;
  if (limit) reject_value(text, "repeats a limit of the same user");
  const std::string_view value = text.substr(equals + 1);
  limit = is_memory ? parse_memory_limit(value) : parse_count(value, limits::max_client_count);
  // Unlike in --max-memory, 0 could as well mean no memory.
  if (is_memory && value.starts_with('0') && limit == limits::max_keyspace_bytes) {
    reject_value(text, "is ambiguous; for no limit, write memory=64gb");
  }
}

}  // namespace

std::size_t parse_count(std::string_view text, std::size_t max_count) {
  const std::size_t count = parse_toml_integer(text).value_or(0);
  if (count < 1 || count > max_count) {
    reject_value(text, std::format("is not an integer between 1 and {}", max_count));
  }
  return count;
}

std::optional<std::uint16_t> parse_port(std::string_view text) {
  if (is_keyword(text, "off")) return std::nullopt;
  const std::size_t port = parse_toml_integer(text).value_or(SIZE_MAX);
  if (port > UINT16_MAX) reject_value(text, "is not a port; expected 0 to 65535, or off");
  return static_cast<std::uint16_t>(port);
}

std::size_t parse_memory_limit(std::string_view text) {
  std::optional<std::size_t> count = parse_toml_integer(text);
  const auto* unit = size_units.begin();
  if (!count) {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789_"));
    std::string_view unit_name = text.substr(digits.size());
    if (unit_name.starts_with(' ')) unit_name.remove_prefix(1);
    count = parse_toml_integer(digits);
    unit = std::ranges::find_if(size_units, [unit_name](const SizeUnit& candidate) {
      return is_keyword(unit_name, candidate.name);
    });
  }
  if (!count || unit == size_units.end()) {
    reject_value(text, "is not a size; expected an integer with a unit, such as 512mb or 2gb");
  }
  if (*count == 0) return limits::max_keyspace_bytes;
  if (*count > limits::max_keyspace_bytes / unit->bytes || *count * unit->bytes < limits::mib) {
    reject_value(text,
                 std::format("is not between 1mb and {}gb", limits::max_keyspace_bytes / gib));
  }
  return *count * unit->bytes;
}

Duration parse_duration(std::string_view text, Duration min_duration) {
  const std::size_t digit_count = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<std::int64_t> count = parse_integer(text.substr(0, digit_count));
  const auto* unit = std::ranges::find_if(time_units, [&](const TimeUnit& candidate) {
    return is_keyword(text.substr(digit_count), candidate.name);
  });
  if (count == 0 && digit_count == text.size()) unit = time_units.begin();
  if (!count || unit == time_units.end()) {
    reject_value(
        text, "is not a duration; expected an integer with a unit, such as 500ms, 30s, 5m or 24h");
  }
  if (*count > limits::max_ttl / unit->duration || *count * unit->duration < min_duration) {
    reject_value(text, std::format("is not between {} and {}", format_duration(min_duration),
                                   format_duration(limits::max_ttl)));
  }
  return *count * unit->duration;
}

unsigned parse_socket_mode(std::string_view text) {
  std::string_view digits = text;
  if (digits.starts_with("0o")) digits.remove_prefix(2);
  if (digits.size() == 4 && digits.starts_with('0')) digits.remove_prefix(1);
  if (digits.size() != 3 || digits.find_first_not_of("01234567") != std::string_view::npos) {
    reject_value(text, "is not an octal mode such as 660");
  }
  return static_cast<unsigned>(std::stoul(std::string(digits), nullptr, 8));
}

bool parse_boolean(std::string_view text) {
  const auto matches_text = std::bind_front(is_keyword, text);
  if (std::ranges::any_of(std::array{"true", "yes", "on", "1"}, matches_text)) return true;
  if (std::ranges::any_of(std::array{"false", "no", "off", "0"}, matches_text)) return false;
  reject_value(text, "is not a boolean; expected yes, no, true or false");
}

std::vector<std::string> parse_bind_addresses(const std::vector<std::string>& items) {
  const std::string text = join(items, " ");
  std::vector<std::string> addresses;
  for (const auto range : std::views::split(text, ' ')) {
    const std::string_view word(range);
    if (word.empty()) continue;
    const bool is_optional = word.starts_with('-');
    std::string address = expand_address_alias(word.substr(is_optional ? 1 : 0));
    if (!is_optional || is_address_available(address)) addresses.push_back(std::move(address));
  }
  if (addresses.empty()) reject_value(text, "contains no address of this machine");
  return addresses;
}

UserQuotas parse_user_quotas(const std::vector<std::string>& items) {
  std::string text = join(items, " ");
  std::ranges::replace(text, ',', ' ');
  UserQuotas quotas;
  UserQuota* quota = nullptr;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    // A name may contain a colon, but not after a limit, which another separator would cause.
    if (const std::size_t colon = word.rfind(':'); colon != std::string::npos) {
      const std::string name = word.substr(0, colon);
      const auto is_printable = [](char c) { return c > ' ' && c <= '~' && c != '"'; };
      if (name.empty() || name.size() > limits::max_user_name_bytes ||
          !std::ranges::all_of(name, is_printable) || to_upper(name).contains("MEMORY=") ||
          to_upper(name).contains("CLIENTS=")) {
        reject_value(name, std::format("is not a user name; {}", quota_syntax));
      }
      const auto [entry, is_new] = quotas.try_emplace(name);
      if (!is_new) reject_value(name, "has more than one quota");
      quota = &entry->second;
      word.erase(0, colon + 1);
      if (word.empty()) continue;
    }
    if (quota == nullptr) reject_value(word, std::format("has no user name; {}", quota_syntax));
    parse_quota_limit(word, *quota);
  }
  if (quotas.empty()) reject_value(text, std::format("is not a quota; {}", quota_syntax));
  if (quotas.size() > limits::max_user_accounts) {
    throw std::invalid_argument(
        std::format("at most {} users can have a quota", limits::max_user_accounts));
  }
  for (const auto& [name, parsed] : quotas) {
    if (parsed == UserQuota{}) reject_value(name, std::format("has no limit; {}", quota_syntax));
  }
  return quotas;
}

}  // namespace holdfast
