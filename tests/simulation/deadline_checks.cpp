// Leases and grace periods end, and ages advance, however often the server restarts. Only serving
// time counts, less the allowance of each crash, failover and power loss.
#include <algorithm>
#include <format>
#include <ranges>

#include "tests/simulation/history.hpp"

namespace holdfast::simulation {
namespace {

class DeadlineChecker {
  using Kind = Attempt::Kind;

 public:
  DeadlineChecker(const History& history, KeyId key, Simulator& simulator)
      : timeline_(history.timeline),
        first_full_disk_(history.first_full_disk),
        key_(key),
        history_(history.keys[key]),
        simulator_(simulator) {}

  void check() const {
    for (const HeldObservation& held : history_.held_observations) {
      std::vector<const Attempt*> attempts = find_extending_attempts(held);
      if (held.age) check_age(held, attempts);
      check_no_late_end(held, std::move(attempts));
    }
  }

 private:
  // Returns the attempts that may have granted or renewed the lease, in the order of their replies.
  std::vector<const Attempt*> find_extending_attempts(const HeldObservation& held) const {
    std::vector<const Attempt*> attempts;
    for (const Attempt& attempt : history_.attempts) {
      if (attempt.kind <= Kind::renew && attempt.outcome != Outcome::failure &&
          attempt.start <= held.end && attempt.may_match(held)) {
        attempts.push_back(&attempt);
      }
    }
    return attempts;
  }

  static Time get_earliest_start(const std::vector<const Attempt*>& attempts) {
    return std::ranges::min(attempts, {}, &Attempt::start)->start;
  }
  static Duration get_max_ttl(const std::vector<const Attempt*>& attempts) {
    return std::ranges::max(attempts, {}, &Attempt::ttl)->ttl;
  }

  // Returns a reply which shows that `replacement` moved the lease's deadline earlier, or nullptr.
  const HeldObservation* find_later_deadline(const HeldObservation& held,
                                             const Attempt& replacement,
                                             const std::vector<const Attempt*>& attempts) const {
    for (const HeldObservation& earlier : history_.held_observations) {
      const auto may_have_changed_deadline = [&](const Attempt* other) {
        return other != &replacement && other->number != earlier.number &&
               !other->precedes(earlier) && !replacement.precedes(*other);
      };
      if (earlier.owner == held.owner && earlier.precedes(replacement) &&
          earlier.start + earlier.guaranteed_ttl > replacement.end + replacement.ttl + 1ms &&
          std::ranges::none_of(attempts, may_have_changed_deadline)) {
        return &earlier;
      }
    }
    return nullptr;
  }

  // Removes the attempts whose deadline a later one has replaced, and returns an upper bound of the
  // TTL that a restart gives the lease.
  Duration drop_replaced_attempts(const HeldObservation& held,
                                  std::vector<const Attempt*>& attempts) const {
    const Duration max_ttl = get_max_ttl(attempts);
    const bool is_string_key = std::ranges::any_of(attempts, &Attempt::creates_string_key);
    const auto last = std::ranges::find_last_if(attempts, [&](const Attempt* attempt) {
      return attempt->replaces_deadline && attempt->outcome == Outcome::success &&
             attempt->precedes(held);
    });
    if (last.empty()) return max_ttl;
    const Attempt& replacement = *last.front();
    const HeldObservation* earlier = find_later_deadline(held, replacement, attempts);
    std::erase_if(attempts, [&](const Attempt* attempt) { return attempt->precedes(replacement); });

    // A deadline that falls to under half of the TTL is logged, unless the disk is full. A lease
    // that LOCK granted keeps its TTL, so any later renewal promises that TTL again.
    if (earlier == nullptr || 2 * replacement.ttl >= earlier->ttl ||
        replacement.end > first_full_disk_ || (!is_string_key && attempts.size() > 1)) {
      return max_ttl;
    }
    if (timeline_.has_extending_restart({replacement.end, held.start})) {
      simulator_.count_event(is_string_key ? "shortened key restored" : "shortened lease restored");
    }
    return get_max_ttl(attempts);
  }

  void check_no_late_end(const HeldObservation& held, std::vector<const Attempt*> attempts) const {
    const Duration max_ttl = drop_replaced_attempts(held, attempts);
    if (max_ttl == infinite_ttl) return;
    const Time earliest_start = get_earliest_start(attempts);
    if (held.is_renewal && timeline_.has_restart({earliest_start, held.end})) {
      simulator_.count_event("renewal across restart");
    }
    const Time remaining_ttl = held.is_renewal ? 0us : held.guaranteed_ttl;
    for (const Attempt* attempt : attempts | std::views::reverse) {
      // A renewal does not explain why the lease that it renewed was still live.
      if (held.is_renewal && attempt->kind == Kind::renew && attempt->number == held.number) {
        continue;
      }
      // A renewal keeps the later deadline that an earlier restart may have given the lease.
      const bool may_keep_ttl =
          attempt->ttl == 0ms || timeline_.has_extending_restart({earliest_start, attempt->end});
      const Time deadline = (may_keep_ttl ? max_ttl : attempt->ttl) +
                            timeline_.get_rounding_error({attempt->start, held.end});
      const Time elapsed = held.start < attempt->end ? held.start - attempt->end
                                                     : timeline_.get_min_serving_time(
                                                           {attempt->end, held.start}, held.end);
      if (elapsed + remaining_ttl <= deadline) return;
      if (elapsed + remaining_ttl <= deadline + max_ttl &&
          timeline_.has_extending_restart({attempt->start, held.end})) {
        return simulator_.count_event("lease extended by recovery");
      }
    }
    throw_violation("a lease outlived its deadline", key_, held, held);
  }

  void check_age(const HeldObservation& held, const std::vector<const Attempt*>& attempts) const {
    const TimeRange lifetime{get_earliest_start(attempts), held.end};
    const Time rounding_error = timeline_.get_rounding_error(lifetime);
    if (held.age > timeline_.get_max_serving_time(lifetime) + rounding_error) {
      throw_violation("a lease's age is too high", key_, held, held);
    }
    const HeldObservation& first =
        *std::ranges::find(history_.held_observations, held.token, &HeldObservation::token);
    const TimeRange observed{first.end, held.start};
    if (held.age < timeline_.get_min_serving_time(observed, held.end) - rounding_error) {
      throw_violation("a lease's age is too low", key_, first, held);
    }
    if (timeline_.has_restart(observed)) simulator_.count_event("age checked across restart");
  }

  const Timeline& timeline_;
  Time first_full_disk_;
  KeyId key_;
  const KeyHistory& history_;
  Simulator& simulator_;
};

}  // namespace

Duration compute_max_grace(const History& history, const History::LeaseLoss& loss) {
  Duration longest_ttl{};
  for (KeyId key = 0; key < history.keys.size(); ++key) {
    if (get_db(key) == object_db && !loss.is_whole_store()) continue;
    for (const Attempt& attempt : history.keys[key].attempts) {
      if (attempt.outcome == Outcome::failure || attempt.start > loss.time ||
          attempt.ttl <= longest_ttl || attempt.ttl > loss.max_ttl || attempt.ttl == infinite_ttl) {
        continue;
      }
      const auto has_dropped = [&](const ServerRun& run) {
        return attempt.ttl <= run.dropped_ttl && attempt.end < run.lifetime.start &&
               run.lifetime.start < loss.time;
      };
      // The wait for a lost store also covers the rest of an earlier grace period.
      if (loss.is_whole_store() || std::ranges::none_of(history.timeline.runs, has_dropped)) {
        longest_ttl = attempt.ttl;
      }
    }
  }
  return std::min(2 * longest_ttl, loss.max_ttl);
}

void check_deadlines(const History& history, KeyId key, Simulator& simulator) {
  // These deadlines are only scores, which a wall clock that goes back postpones.
  if (get_key_name(key) == "permits" && simulator.wall_clocks.has_faults) return;
  DeadlineChecker(history, key, simulator).check();
}

void check_grace_periods(const History& history) {
  std::vector<Duration> max_graces;
  max_graces.reserve(history.lease_losses.size());
  for (const History::LeaseLoss& loss : history.lease_losses) {
    max_graces.push_back(compute_max_grace(history, loss));
  }
  for (const GraceObservation& grace : history.grace_observations) {
    const auto explains_grace = [&](const auto& loss_and_max_grace) {
      const auto& [loss, max_grace] = loss_and_max_grace;
      const auto has_ended_grace = [&](const ForcedGraceEnd& forced_end) {
        return forced_end.outcome == Outcome::success && loss.time < forced_end.start &&
               forced_end.precedes(grace);
      };
      return loss.time <= grace.end &&
             std::ranges::none_of(history.forced_grace_ends, has_ended_grace) &&
             history.timeline.get_min_serving_time({loss.time, grace.start}, grace.end) +
                     grace.remaining <=
                 max_grace + history.timeline.get_rounding_error({loss.time - 1us, grace.end});
    };
    if (std::ranges::none_of(std::views::zip(history.lease_losses, max_graces), explains_grace)) {
      throw InvariantViolation(std::format("a grace period outlived its bound: {} left at {}",
                                           grace.remaining, format_seconds(grace.end)));
    }
  }
}

}  // namespace holdfast::simulation
