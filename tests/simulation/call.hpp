#pragma once

#include "tests/simulation/history.hpp"
#include "tests/support/reply.hpp"

namespace holdfast::simulation {

using test::Reply;
using test::StringList;

// One command, with the semantics that the checks need.
struct Call {
  enum class Operation : std::uint8_t {
    // These reply with success or failure, for each key or for all keys.
    lock,        // replies with a token on success
    set_absent,  // the same, without a token
    set,         // replaces any current holder
    touch,
    reschedule,  // a renewal that may also shorten the lease
    release,
    purge,
    revoke,
    is_locked,
    exists,
    // These describe keys.
    get,
    info,
    list_leases,
    list_keys,
    // These have no keys.
    end_grace,
    other,
  };

  Operation operation = Operation::other;
  StringList arguments;
  std::vector<KeyId> keys;
  LeaseIdentity identity;
  Duration ttl{};  // zero keeps the lease's current TTL
  Duration min_ttl{};
  std::optional<Duration> block_timeout;
  Token takeover_token = Token::none;
  std::string_view failure_reply = "0";
  bool with_info = false;
  bool is_mid_transaction = false;  // an earlier command of the same transaction has run
};

inline std::string format_owner(Owner owner) { return "o" + std::to_string(owner); }

struct CallResult {
  Outcome outcome = Outcome::unknown;
  Token token = Token::none;
  bool is_wrong_node = false;
};

}  // namespace holdfast::simulation
