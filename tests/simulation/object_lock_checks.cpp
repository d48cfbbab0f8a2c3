// The invariants that only locks in objects have. The checks of leases apply to them too.
#include "tests/simulation/history.hpp"

namespace holdfast::simulation {
namespace {

// An object has no token per holder, so only a later acquisition explains a holder's return.
void check_no_returned_holder(const KeyHistory& lock, KeyId key, const HeldObservation& held) {
  const NotHeldObservation* latest = nullptr;
  for (const NotHeldObservation& not_held : lock.not_held_observations) {
    if (not_held.precedes(held) && (latest == nullptr || not_held.start > latest->start) &&
        !std::ranges::contains(not_held.excluded, held.owner, &LeaseIdentity::owner)) {
      latest = &not_held;
    }
  }
  if (latest == nullptr) return;
  const auto explains_return = [&](const Attempt& attempt) {
    return attempt.kind == Attempt::Kind::acquire && attempt.owner == held.owner &&
           attempt.outcome != Outcome::failure && !attempt.precedes(*latest) &&
           !held.precedes(attempt);
  };
  if (std::ranges::none_of(lock.attempts, explains_return)) {
    throw_violation("a holder that had left an object lock reappeared", key, *latest, held);
  }
}

void check_no_grace(const History& history, KeyId key, const OperationInterval& grant) {
  for (const GraceObservation& grace : history.grace_observations) {
    const auto may_have_ended_grace = [&](const ForcedGraceEnd& forced_end) {
      return !forced_end.precedes(grace) && !grant.precedes(forced_end);
    };
    if (grace.precedes(grant) && grant.end < grace.start + grace.remaining - 1ms &&
        !history.timeline.has_restart({grace.start, grant.end}) &&
        std::ranges::none_of(history.forced_grace_ends, may_have_ended_grace)) {
      throw_violation("an object lock was granted in a grace period", key, grace, grant);
    }
  }
}

}  // namespace

void check_object_lock(const History& history, KeyId key, Simulator& simulator) {
  const KeyHistory& lock = history.keys[key];
  for (const OperationInterval& grant : lock.object_grants) check_no_grace(history, key, grant);
  for (const HeldObservation& held : lock.held_observations) {
    check_no_returned_holder(lock, key, held);
    const HeldObservation& first =
        *std::ranges::find(lock.held_observations, held.owner, &HeldObservation::owner);
    if (held.is_renewal && history.timeline.has_restart({first.end, held.start})) {
      simulator.count_event("object lock held after a restart");
    }
  }
}

}  // namespace holdfast::simulation
