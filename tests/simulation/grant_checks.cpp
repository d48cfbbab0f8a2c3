// The safety invariants of grants. Each check accepts any history that some order of the commands
// within their intervals would explain.
#include <algorithm>
#include <format>
#include <span>

#include "tests/simulation/history.hpp"

namespace holdfast::simulation {
namespace {

class GrantChecker {
  using Kind = Attempt::Kind;

 public:
  GrantChecker(const History& history, KeyId key, Simulator& simulator)
      : history_(history),
        key_(key),
        simulator_(simulator),
        attempts_(history.keys[key].attempts),
        not_held_observations_(history.keys[key].not_held_observations) {
    for (const HeldObservation& observation : history.keys[key].held_observations) {
      holds_.push_back(analyze_observation(observation));
    }
  }

  void check() const {
    // The other checks rely on tokens for the order of grants.
    for (const Hold& hold : holds_) check_token_order(hold);
    for (const Hold& hold : holds_) {
      check_mutual_exclusion(hold);
      check_no_early_end(hold);
      check_no_resurrection(hold);
    }
    for (const Replacement& replacement : history_.keys[key_].replacements) {
      check_no_handoff(replacement);
    }
    for (const Attempt& attempt : attempts_) {
      if (attempt.block_timeout && attempt.outcome != Outcome::unknown) check_fifo_order(attempt);
    }
  }

 private:
  struct Hold : HeldObservation {
    Time earliest_grant = Time::max();
    Time first_request_time = Time::max();  // by this owner for this key
    bool may_have_bypassed_queue = false;
    Time guaranteed_until{};  // when the TTL expires or the lease may have been ended
  };

  [[noreturn]] void throw_violation(std::string_view description, const OperationInterval& first,
                                    const OperationInterval& second) const {
    simulation::throw_violation(description, key_, first, second);
  }

  bool may_be_lost(const Hold& hold, Time time) const {
    return std::ranges::any_of(history_.lease_losses, [&](const History::LeaseLoss& loss) {
      return loss.time < time && loss.may_include(hold);
    });
  }

  Hold analyze_observation(const HeldObservation& observation) const {
    Hold hold{observation};
    hold.guaranteed_until = hold.start + hold.guaranteed_ttl;
    for (const Attempt& attempt : attempts_) {
      if (attempt.kind == Kind::acquire && attempt.owner == hold.owner) {
        hold.first_request_time = std::min(hold.first_request_time, attempt.start);
        hold.may_have_bypassed_queue |= attempt.bypasses_queue;
      }
      if (attempt.outcome == Outcome::failure || !attempt.may_match(hold)) continue;
      if (attempt.kind == Kind::acquire) {
        hold.earliest_grant = std::min(hold.earliest_grant, attempt.start);
      }
      const bool ends =
          attempt.kind == Kind::end || (attempt.kind == Kind::revoke && hold.ttl == infinite_ttl);
      if (ends && attempt.number != hold.number && !attempt.precedes(hold)) {
        hold.guaranteed_until =
            std::min(hold.guaranteed_until, std::max(attempt.start, hold.start));
      }
    }
    for (const OperationInterval& grace_end : history_.forced_grace_ends) {
      if (may_be_lost(hold, grace_end.end) && grace_end.start < hold.guaranteed_until) {
        simulator_.count_event("lost lease voided");
        hold.guaranteed_until = std::max(grace_end.start, hold.start);
      }
    }
    if (has_deadlines_by_time(key_) && simulator_.wall_clocks.has_faults) apply_time_jumps(hold);
    if (hold.earliest_grant > hold.end) {
      throw_violation("a lease was observed but never granted", hold, hold);
    }
    return hold;
  }

  void apply_time_jumps(Hold& hold) const {
    for (const ServerRun& run : history_.timeline.runs) {
      if (run.lifetime.start <= hold.start || run.lifetime.start >= hold.guaranteed_until) continue;
      if (run.may_advance_time) {
        hold.guaranteed_until = run.lifetime.start;
      } else {
        simulator_.count_event("deadline by TIME checked across a restart");
      }
    }
  }

  // Counts the other owners that certainly held the key when `hold` was observed, and when it was
  // granted.
  void check_mutual_exclusion(const Hold& hold) const {
    const Time observed_at = hold.end < hold.guaranteed_until ? hold.end + 1us : hold.start;
    check_compatible_holders(hold, [&](const Hold& other) { return other.end < observed_at; });
    check_compatible_holders(hold, [&](const Hold& other) {
      return other.token != Token::none && other.token < hold.token;
    });
  }

  template <typename Predicate>
  void check_compatible_holders(const Hold& hold, Predicate started_earlier) const {
    const Mode mode = history_.modes[hold.owner];
    std::vector<Owner> others;
    for (const Hold& other : holds_) {
      if (other.guaranteed_until <= hold.end || other.owner == hold.owner ||
          !started_earlier(other) || std::ranges::count(others, other.owner) > 0) {
        continue;
      }
      others.push_back(other.owner);
      if (history_.modes[other.owner] != mode || others.size() >= static_cast<std::size_t>(mode)) {
        throw_violation("too many holders", other, hold);
      }
    }
    if (!others.empty()) {
      simulator_.count_event(mode == Mode::shared ? "shared lock overlap" : "semaphore overlap");
    }
  }

  void check_token_order(const Hold& hold) const {
    if (hold.token == Token::none) return;
    for (const Hold& other : holds_) {
      if (other.token == hold.token && other.owner != hold.owner) {
        throw_violation("two owners have the same token", other, hold);
      }
      if (other.token > hold.token && other.end < hold.earliest_grant) {
        throw_violation("a fencing token decreased", other, hold);
      }
    }
  }

  static bool contradicts(const NotHeldObservation& not_held, const Hold& hold) {
    // An owner may have been granted the key again, with a token that no reply has shown.
    if (not_held.token != Token::none && hold.token == Token::none) return false;
    return hold.precedes(not_held) && not_held.may_match(hold) &&
           std::ranges::none_of(not_held.excluded, [&](const LeaseIdentity& excluded_lease) {
             return excluded_lease.may_match(hold);
           });
  }

  void check_no_early_end(const Hold& hold) const {
    for (const NotHeldObservation& not_held : not_held_observations_) {
      if (not_held.end >= hold.guaranteed_until || !contradicts(not_held, hold)) continue;
      const auto may_have_revoked = [&](const Attempt& attempt) {
        return attempt.kind == Kind::revoke && attempt.outcome != Outcome::failure &&
               attempt.may_match(hold) && attempt.start <= not_held.end &&
               attempt.end >= hold.earliest_grant;
      };
      if (not_held.kind != NotHeldObservation::Kind::key_is_free &&
          may_be_lost(hold, not_held.end)) {
        simulator_.count_event("short lease lost");
      } else if (not_held.kind == NotHeldObservation::Kind::unrenewable &&
                 std::ranges::any_of(attempts_, may_have_revoked)) {
        simulator_.count_event("renewal of revoked lease rejected");
      } else {
        throw_violation("a lease ended early", hold, not_held);
      }
    }
  }

  // A lease that was granted between the release and the replacement ended before its holder could
  // be told of it.
  void check_no_handoff(const Replacement& replacement) const {
    for (const Hold& hold : holds_) {
      if (replacement.old_token < hold.token && hold.token < replacement.new_token) {
        throw_violation("a waiter got a lease that ended in the same transaction", replacement,
                        hold);
      }
    }
  }

  void check_no_resurrection(const Hold& hold) const {
    if (hold.token == Token::none) return;
    // Observations are in the order of their replies.
    const Hold& first = *std::ranges::find(holds_, hold.token, &Hold::token);
    for (const NotHeldObservation& not_held : not_held_observations_) {
      if (!not_held.precedes(hold) || not_held.kind == NotHeldObservation::Kind::unlisted ||
          (not_held.kind == NotHeldObservation::Kind::unrenewable && !hold.is_renewal)) {
        continue;
      }
      if (contradicts(not_held, first)) {
        throw_violation("an ended or revoked lease reappeared", not_held, hold);
      }
    }
  }

  // Returns the owner's other requests for the key whose intervals overlap `wait`.
  std::vector<const Attempt*> find_retries(const Attempt& wait) const {
    std::vector<const Attempt*> retries;
    for (const Attempt& other : attempts_) {
      if (other.kind == Kind::acquire && other.owner == wait.owner && &other != &wait &&
          !other.precedes(wait) && !wait.precedes(other)) {
        retries.push_back(&other);
      }
    }
    return retries;
  }

  static Time get_wait_deadline(const Attempt& wait) {
    return *wait.block_timeout == 0ms ? Time::max() : wait.start + *wait.block_timeout;
  }

  // Returns the latest time at which `wait` was enqueued. A retry inherits the original request's
  // position.
  Time get_latest_enqueue_time(const Attempt& wait, std::span<const Attempt* const> retries) const {
    if (retries.size() != 1) return wait.start;
    const Attempt& first = *retries.front();
    if (!first.block_timeout || first.outcome != Outcome::failure || first.start >= wait.start ||
        get_wait_deadline(first) <= wait.start || find_retries(first).size() != 1) {
      return wait.start;
    }
    simulator_.count_event("queue position inherited");
    return first.start;
  }

  void check_fifo_order(const Attempt& wait) const {
    const std::vector<const Attempt*> retries = find_retries(wait);
    const bool granted = wait.outcome == Outcome::success;
    if (!granted && !retries.empty()) return;
    if (!granted && wait.end < get_wait_deadline(wait)) {
      throw_violation("a wait ended before its timeout", wait, wait);
    }
    const Time enqueue_time = get_latest_enqueue_time(wait, retries);
    bool had_later_waiter = false;
    for (const Hold& hold : holds_) {
      if (hold.owner == wait.owner || hold.first_request_time <= enqueue_time ||
          hold.may_have_bypassed_queue) {
        continue;
      }
      const bool overtook = granted ? hold.token != Token::none && hold.token < wait.token
                                    : hold.end < get_wait_deadline(wait);
      if (overtook) throw_violation("waiters were granted out of FIFO order", wait, hold);
      had_later_waiter = had_later_waiter || hold.first_request_time < wait.end;
    }
    if (!granted) simulator_.count_event("wait timeout");
    if (granted && had_later_waiter) simulator_.count_event("waiter granted in FIFO order");
  }

  const History& history_;
  KeyId key_;
  Simulator& simulator_;
  const std::vector<Attempt>& attempts_;
  const std::vector<NotHeldObservation>& not_held_observations_;
  std::vector<Hold> holds_;
};

}  // namespace

void throw_violation(std::string_view description, KeyId key, const OperationInterval& first,
                     const OperationInterval& second) {
  throw InvariantViolation(std::format(
      "{}: key {} in database {}, see #{}{}", description, get_key_name(key), get_db(key),
      first.number, second.number == first.number ? "" : std::format(" and #{}", second.number)));
}

void check_grants(const History& history, KeyId key, Simulator& simulator) {
  GrantChecker(history, key, simulator).check();
}

}  // namespace holdfast::simulation
