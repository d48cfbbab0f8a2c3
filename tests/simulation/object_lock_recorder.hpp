#pragma once

#include "tests/simulation/call.hpp"

namespace holdfast::simulation {

// An operation on a lock that is kept in objects.
struct LockOperation {
  enum class Action : std::uint8_t { acquire, renew, release, inspect };

  Action action;
  KeyId lock;
  Owner owner;
  Duration ttl;
  Duration guaranteed_ttl = ttl;
};

enum class LockStatus : std::uint8_t {
  refused,
  done,
  repeated,  // the owner already held the lock, or the release had already run
};

// These add an operation to the history of its lock, so that the checks of leases apply to it.
// `holders` is the array of all the lock's owners after the operation.
void record_lock_reply(History& history, const LockOperation& operation,
                       const OperationInterval& interval, LockStatus status, const Reply& holders);
void record_lock_attempt(History& history, const LockOperation& operation,
                         const OperationInterval& interval, Outcome outcome);

}  // namespace holdfast::simulation
