// A nil reply or a wait requires a conflict: another request that may hold the key or be waiting
// for it. This is checked only until the first disruption or restart, after which there are causes
// that the history does not show.
#include <algorithm>

#include "tests/simulation/history.hpp"

namespace holdfast::simulation {
namespace {

// The interval in which `attempt` may have held the key or a position in its wait queue.
struct PossibleHoldInterval {
  const Attempt* attempt;
  Time end;
};

Time get_possible_hold_end(const Attempt& attempt, const KeyHistory& key, Duration max_ttl) {
  if (attempt.outcome == Outcome::failure) return attempt.block_timeout ? attempt.end : Time{};
  Time end = attempt.end + (attempt.ttl > 0ms ? attempt.ttl : max_ttl) + 1ms;
  for (const NotHeldObservation& not_held : key.not_held_observations) {
    if (not_held.kind == NotHeldObservation::Kind::absent && attempt.precedes(not_held) &&
        attempt.owner != any_owner && not_held.owner == attempt.owner &&
        (not_held.token == Token::none || not_held.token == attempt.token)) {
      end = std::min(end, not_held.end);
    }
  }
  return end;
}

std::vector<PossibleHoldInterval> get_possible_holds(const KeyHistory& key, Time check_end) {
  Duration max_ttl{};
  for (const Attempt& attempt : key.attempts) max_ttl = std::max(max_ttl, attempt.ttl);
  std::vector<PossibleHoldInterval> possible_holds;
  for (const Attempt& attempt : key.attempts) {
    if (attempt.start < check_end && attempt.kind <= Attempt::Kind::renew) {
      possible_holds.push_back({&attempt, get_possible_hold_end(attempt, key, max_ttl)});
    }
  }
  return possible_holds;
}

// An owner whose lease is revoked is refused, or blocks the queue, even if its mode is compatible.
bool has_conflict(const History& history, bool has_revocations,
                  const std::vector<PossibleHoldInterval>& possible_holds, const Attempt& request,
                  Time start, Time end) {
  const Mode mode = history.modes[request.owner];
  std::vector<Owner> same_mode_owners;
  for (const auto& [other, other_end] : possible_holds) {
    if (other == &request || other->start > end || other_end < start) continue;
    if (has_revocations && (other->owner == request.owner || other->block_timeout)) return true;
    if (history.modes[other->owner] != mode) return true;
    if (std::ranges::count(same_mode_owners, other->owner) == 0) {
      same_mode_owners.push_back(other->owner);
    }
    if (same_mode_owners.size() >= static_cast<std::size_t>(mode)) return true;
  }
  return false;
}

}  // namespace

void check_refusals(const History& history, KeyId key, Simulator& simulator) {
  constexpr Time lag_tolerance = max_scheduling_lag + 10ms;
  const Time check_end =
      std::min(history.first_disruption, history.timeline.runs.front().lifetime.end);
  const std::vector<PossibleHoldInterval> possible_holds =
      get_possible_holds(history.keys[key], check_end);
  const bool has_revocations =
      std::ranges::count(history.keys[key].attempts, Attempt::Kind::revoke, &Attempt::kind) > 0;

  for (const Attempt& request : history.keys[key].attempts) {
    if (request.kind != Attempt::Kind::acquire || request.end >= check_end) continue;
    if (request.outcome == Outcome::failure && !request.bypasses_queue && !request.is_multi_key) {
      if (!has_conflict(history, has_revocations, possible_holds, request, request.start,
                        request.end)) {
        throw_violation("a request was refused without a conflict", key, request, request);
      }
      simulator.count_event("refusal justified");
    }
    if (request.waited > lag_tolerance) {
      const Time conflict_start = request.start + request.waited - lag_tolerance;
      if (!has_conflict(history, has_revocations, possible_holds, request, conflict_start,
                        request.start + request.waited - 1ms)) {
        throw_violation("a waiter was granted late", key, request, request);
      }
      simulator.count_event("wait justified");
    }
  }
}

}  // namespace holdfast::simulation
