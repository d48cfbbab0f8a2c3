#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace holdfast {

// An address at which clients reach a server. Addresses that one host name commonly resolves to
// share one spelling: "localhost" is 127.0.0.1 or ::1, and "*" is 0.0.0.0 or ::.
struct Endpoint {
  std::string address;     // or the absolute path of a Unix socket
  std::uint16_t port = 0;  // 0 for a Unix socket

  bool operator==(const Endpoint&) const = default;

  // Whether every client of `other` could reach this endpoint with no change.
  bool covers(const Endpoint& other) const {
    return port == other.port && (address == other.address || address == "*");
  }
  bool is_remotely_reachable() const {
    return port != 0 && address != "localhost" && !address.starts_with("127.");
  }
};

// `address` is an IPv4 or IPv6 address in any spelling.
Endpoint make_tcp_endpoint(const std::string& address, std::uint16_t port);

// Whether some client could reach both one of `first` and one of `second` with no change.
bool have_common_endpoint(std::span<const Endpoint> first, std::span<const Endpoint> second);

}  // namespace holdfast
