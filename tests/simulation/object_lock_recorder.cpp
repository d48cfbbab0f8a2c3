#include "tests/simulation/object_lock_recorder.hpp"

#include "tests/simulation/history_recorder.hpp"

namespace holdfast::simulation {

void record_lock_attempt(History& history, const LockOperation& operation,
                         const OperationInterval& interval, Outcome outcome) {
  if (operation.action == LockOperation::Action::inspect) return;
  constexpr std::array kinds{Attempt::Kind::acquire, Attempt::Kind::renew, Attempt::Kind::end};
  history.keys[operation.lock].attempts.push_back({interval,
                                                   {operation.owner},
                                                   kinds.at(std::to_underlying(operation.action)),
                                                   outcome,
                                                   operation.ttl});
}

void record_lock_reply(History& history, const LockOperation& operation,
                       const OperationInterval& interval, LockStatus status, const Reply& holders) {
  using Action = LockOperation::Action;
  const bool succeeded = status != LockStatus::refused;
  const bool is_extension = succeeded && operation.action <= Action::renew;
  record_lock_attempt(history, operation, interval,
                      succeeded ? Outcome::success : Outcome::failure);
  KeyHistory& key = history.keys[operation.lock];
  if (operation.action == Action::acquire && status == LockStatus::done) {
    key.object_grants.push_back(interval);
  }

  std::vector<LeaseIdentity> identities;
  for (const Reply& holder : holders.elements) {
    HeldObservation held{interval, identities.emplace_back(parse_owner(holder))};
    held.is_object = true;
    if (is_extension && held.owner == operation.owner) {
      held.ttl = operation.ttl;
      held.guaranteed_ttl = operation.guaranteed_ttl;
      held.is_renewal = true;
    }
    key.held_observations.push_back(held);
  }
  if (is_extension && !std::ranges::contains(identities, operation.owner, &LeaseIdentity::owner)) {
    throw InvariantViolation("the holders do not include the owner that was granted the lock");
  }
  key.not_held_observations.push_back(
      {interval, {}, NotHeldObservation::Kind::absent, std::move(identities)});
}

}  // namespace holdfast::simulation
