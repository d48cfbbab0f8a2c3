#include "server/persistence/endpoint.hpp"

#include <algorithm>
#include <array>

#include <arpa/inet.h>

namespace holdfast {
namespace {

std::string canonicalize_address(const std::string& address) {
  in6_addr binary{};
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (::inet_pton(AF_INET6, address.c_str(), &binary) != 1) return address;
  return ::inet_ntop(AF_INET6, &binary, text.data(), text.size());
}

}  // namespace

Endpoint make_tcp_endpoint(const std::string& address, std::uint16_t port) {
  const std::string canonical = canonicalize_address(address);
  if (canonical == "127.0.0.1" || canonical == "::1") return {"localhost", port};
  if (canonical == "0.0.0.0" || canonical == "::") return {"*", port};
  return {canonical, port};
}

bool have_common_endpoint(std::span<const Endpoint> first, std::span<const Endpoint> second) {
  const auto overlap = [](const Endpoint& left, const Endpoint& right) {
    return left.covers(right) || right.covers(left);
  };
  return std::ranges::find_first_of(first, second, overlap) != first.end();
}

}  // namespace holdfast
