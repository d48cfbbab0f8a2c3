#pragma once

#include "server/dispatch/call.hpp"

// The options that Holdfast's own commands share.
namespace holdfast {

namespace option {
inline constexpr unsigned ttl = 1U << 0;  // EX or PX
inline constexpr unsigned label = 1U << 1;
inline constexpr unsigned with_info = 1U << 2;
inline constexpr unsigned token = 1U << 3;
inline constexpr unsigned block = 1U << 4;
inline constexpr unsigned mode = 1U << 5;  // SHARED or LIMIT
inline constexpr unsigned takeover = 1U << 6;
inline constexpr unsigned now = 1U << 7;
inline constexpr unsigned keys = 1U << 8;
}  // namespace option

struct LeaseOptions {
  unsigned given = 0;
  Mode mode = Mode::exclusive;
  Duration ttl{};
  Duration block_timeout{};
  Token token = Token::none;  // of TOKEN or TAKEOVER
  std::string_view label;

  bool has(unsigned any_option) const { return (given & any_option) != 0; }
};

// Parses the arguments from `first_index` on. Each option in `allowed` may appear once, in any
// order.
Status parse_lease_options(const Call& call, std::size_t first_index, unsigned allowed,
                           LeaseOptions& options);

inline Status check_owner(std::string_view owner) {
  return check_size("owner", owner, limits::max_owner_bytes);
}

}  // namespace holdfast
