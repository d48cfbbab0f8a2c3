// The outputs of a shard's operations, which its caller logs and delivers.
#pragma once

#include <cstdint>
#include <memory>

#include "server/keyspace/record.hpp"
#include "server/types/lease.hpp"

namespace holdfast {

enum class ChangeKind : std::uint8_t {
  granted,
  updated,   // the TTL, the kind or a mark changed
  modified,  // the label or the elements changed
  written,   // a Redis command wrote to a watched key; it is never logged
  revoked,
  // The remaining kinds end the lease.
  released,
  expired,
  force_released,
};
constexpr bool ends_lease(ChangeKind kind) { return kind >= ChangeKind::released; }

// A change to a lease. An ordinary renewal does not produce one.
struct Change {
  std::uint64_t hash;
  Handle handle;
  Mode mode;
  ChangeKind kind;
  bool can_undo = false;
  bool is_logged = true;  // false if another change covers it, or the net effect is a renewal
  bool was_long = false;  // the lease was long before the change, and may be short now
};

// The outcome of a blocking request. `token` is that of the granted lease, or Token::none if
// another request from the same owner superseded it or the request is a ListWait.
struct Wakeup {
  WaiterId waiter;
  Token token = Token::none;
  std::uint64_t hash = 0;
  std::shared_ptr<const KeyInfo> info;      // shared by the waiters that were granted together
  std::shared_ptr<const KeyInfo> own_info;  // lists the granted lease, if `info` does not
};

}  // namespace holdfast
