#include "server/http/request_parsing.hpp"

#include <charconv>

#include <arpa/inet.h>

#include "protocol/text.hpp"
#include "server/base/base64.hpp"

namespace holdfast {
namespace {

bool is_ip_address(int family, std::string_view text) {
  in6_addr address{};
  return ::inet_pton(family, std::string(text).c_str(), &address) == 1;
}

std::optional<std::string> decode_percent_escapes(std::string_view text) {
  std::string decoded;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (text[offset] != '%') {
      decoded += text[offset] == '+' ? ' ' : text[offset];
      continue;
    }
    const std::string_view digits = text.substr(offset + 1, 2);
    unsigned char byte = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
    if (end - digits.data() != 2) return std::nullopt;
    decoded += static_cast<char>(byte);
    offset += 2;
  }
  return decoded;
}

}  // namespace

bool is_allowed_host(std::string_view header, std::span<const std::string> allowed_names) {
  // Some load balancers omit the Host header. Browsers always send it, so this is safe.
  if (header.empty()) return true;
  const std::size_t last_non_digit = header.find_last_not_of("0123456789");
  const bool has_port = last_non_digit != std::string_view::npos && header[last_non_digit] == ':';
  const std::string_view host = has_port ? header.substr(0, last_non_digit) : header;
  if (host.starts_with('[') && host.ends_with(']')) {
    return is_ip_address(AF_INET6, host.substr(1, host.size() - 2));
  }
  return is_ip_address(AF_INET, host) || is_keyword(host, "localhost") ||
         std::ranges::any_of(allowed_names, [host](const std::string& name) {
           return std::ranges::equal(host, name, {}, to_lower, to_lower);
         });
}

std::optional<BasicCredentials> parse_basic_credentials(std::string_view header) {
  constexpr std::string_view scheme = "basic ";
  if (!is_keyword(header.substr(0, scheme.size()), scheme)) return std::nullopt;
  const std::optional<std::string> decoded = decode_base64(header.substr(scheme.size()));
  if (!decoded) return std::nullopt;
  const std::size_t colon = decoded->find(':');
  if (colon == std::string::npos) return std::nullopt;
  return BasicCredentials{decoded->substr(0, colon), decoded->substr(colon + 1)};
}

std::optional<std::string> get_query_parameter(std::string_view target, std::string_view name) {
  for (std::size_t offset = target.find('?'); offset != std::string_view::npos;) {
    const std::size_t next_offset = target.find('&', offset + 1);
    const std::string_view parameter = target.substr(offset + 1, next_offset - offset - 1);
    if (parameter.starts_with(name) && parameter.substr(name.size()).starts_with('=')) {
      return decode_percent_escapes(parameter.substr(name.size() + 1));
    }
    offset = next_offset;
  }
  return "";
}

}  // namespace holdfast
