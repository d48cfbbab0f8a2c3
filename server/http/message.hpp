#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace holdfast {

// What a connection may be used for, given its encryption. The health probes are always allowed.
enum class TransportPolicy : std::uint8_t {
  unrestricted,
  anonymous_only,  // no TLS is configured, and the listener's address is not loopback
  probes_only,     // TLS is configured, but the connection does not use it
};

// The parts of an HTTP request that the router uses. The value of a missing header is empty.
struct WebRequest {
  std::string_view method;
  std::string_view target;
  std::string_view host;
  std::string_view authorization;
  TransportPolicy transport_policy = TransportPolicy::unrestricted;
  std::string_view peer_address;
};

struct WebResponse {
  unsigned status = 200;
  std::string body;
  std::string_view content_type = "text/plain; charset=utf-8";
  bool closes_connection = false;
};

inline constexpr std::string_view json_content_type = "application/json";

}  // namespace holdfast
