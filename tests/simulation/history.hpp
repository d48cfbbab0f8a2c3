#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "server/types/lease.hpp"
#include "tests/simulation/timeline.hpp"

// The requests and replies of a run, reduced to operations and observations on each key. It uses no
// internal state of a server. A reply is recorded even if it is then dropped, because the server
// cannot know that it will be.
namespace holdfast::simulation {

// The first six names are leases, in databases 0 and 1. Clients contend for the first three. The
// next two are cold keys, rarely accessed, so that later commands are unlikely to mask a fault in
// their state. The sixth is reserved for the liveness probe. The others are locks that consist of
// objects in `object_db`.
inline constexpr auto key_names =
    std::to_array<std::string_view>({"mutex", "semaphore", "rwlock", "cold1", "cold2", "probe",
                                     "reentrant", "read_write", "sorted", "permits", "ledger"});
inline constexpr std::size_t probe_name = 5;
inline constexpr std::size_t first_object_name = 6;
inline constexpr std::size_t ledger_name = 10;
inline constexpr std::size_t object_db = 2;
using KeyId = std::size_t;
constexpr KeyId make_key_id(std::size_t db, std::size_t name) {
  return db * key_names.size() + name;
}
constexpr std::size_t get_db(KeyId key) { return key / key_names.size(); }
constexpr std::string_view get_key_name(KeyId key) { return key_names[key % key_names.size()]; }
constexpr bool has_deadlines_by_time(KeyId key) {
  return get_key_name(key) == "sorted" || get_key_name(key) == "permits";
}

// The maximum delay of a worker's timer or task, unless the process is paused.
inline constexpr Time max_scheduling_lag = 30ms;

// Identifies one acquisition, all of whose requests use the same mode.
using Owner = std::size_t;
inline constexpr Owner any_owner = 0;

// Matches one or more leases. Token::none means any token, or one that the reply did not include.
struct LeaseIdentity {
  Owner owner = any_owner;
  Token token = Token::none;

  bool may_match(const LeaseIdentity& other) const {
    return (owner == any_owner || other.owner == any_owner || owner == other.owner) &&
           (token == Token::none || other.token == Token::none || token == other.token);
  }
};

// A command takes effect, if at all, between its arrival and its reply or the close of its
// connection.
struct OperationInterval {
  std::size_t number = 0;  // the command's number in the trace
  Time start{};
  Time end{};

  bool precedes(const OperationInterval& other) const { return end < other.start; }
};

enum class Outcome : std::uint8_t { success, failure, unknown };

// A command that could change the key.
struct Attempt : OperationInterval, LeaseIdentity {
  enum class Kind : std::uint8_t { acquire, renew, end, revoke };

  Kind kind;
  Outcome outcome;
  Duration ttl{};  // zero keeps the lease's current TTL
  std::optional<Duration> block_timeout;
  Duration waited{};  // zero unless the reply reports it
  bool bypasses_queue = false;
  bool is_multi_key = false;
  bool creates_string_key = false;
  bool replaces_deadline = false;  // even with an earlier one
};

// A reply that shows that a lease is held.
struct HeldObservation : OperationInterval, LeaseIdentity {
  Duration ttl{};         // a lower bound of the lease's TTL
  Time guaranteed_ttl{};  // measured from the command's arrival
  bool is_renewal = false;
  std::optional<Duration> age;
  bool is_object = false;
};

// A reply that shows that the matching leases, other than `excluded`, are not held.
struct NotHeldObservation : OperationInterval, LeaseIdentity {
  enum class Kind : std::uint8_t {
    key_is_free,
    absent,
    unlisted,     // a keyspace scan skips an expired lease without removing it
    unrenewable,  // absent or revoked
  };

  Kind kind;
  std::vector<LeaseIdentity> excluded;
};

// A reply or a start report that shows a grace period.
struct GraceObservation : OperationInterval {
  Duration remaining{};
};

// A GRACE END FORCE that may have run. It voids only the leases that were lost before it.
struct ForcedGraceEnd : OperationInterval {
  Outcome outcome;
};

// A transaction that released an exclusive lease, and set its key again.
struct Replacement : OperationInterval {
  Token old_token;
  Token new_token;
};

struct KeyHistory {
  std::vector<Attempt> attempts;
  std::vector<HeldObservation> held_observations;
  std::vector<NotHeldObservation> not_held_observations;
  std::vector<Replacement> replacements;
  std::vector<OperationInterval> object_grants;  // to an owner that did not hold the lock
  Token latest_token = Token::none;
};

struct History {
  Owner add_owner(Mode mode) {
    modes.push_back(mode);
    return modes.size() - 1;
  }

  void record_disruption(Time now) { first_disruption = std::min(first_disruption, now); }

  // Allows the next run to skip the block of tokens that the last one reserved.
  void allow_token_skip() { max_first_token += 1'000'000; }

  // A crash at `time` that may lose leases with a TTL of at most `max_ttl`, but none that has no
  // expiry. Their keys must still not be granted to other owners. Objects are lost only with the
  // whole store, for which `max_ttl` is infinite.
  struct LeaseLoss {
    Time time;
    Duration max_ttl;

    bool may_include(const HeldObservation& held) const {
      return held.start < time && held.ttl <= max_ttl && held.ttl != infinite_ttl &&
             (!held.is_object || is_whole_store());
    }
    bool is_whole_store() const { return max_ttl == infinite_ttl; }
  };

  bool may_have_lost_store(TimeRange range) const {
    return std::ranges::any_of(lease_losses, [&](const LeaseLoss& loss) {
      return loss.is_whole_store() && range.start < loss.time && loss.time <= range.end;
    });
  }

  struct ClockStep {
    Time time;
    bool is_forward;
  };

  // Whether the next run may know nothing of a step, because the log records TIME only once a
  // second. Without a reboot, a forward step cannot affect that run.
  bool has_unlogged_clock_step(Time now, bool has_rebooted) const {
    return std::ranges::any_of(clock_steps, [&](const ClockStep& step) {
      return (has_rebooted || !step.is_forward) &&
             timeline.get_min_serving_time({step.time, now}, Time::max()) < 1s;
    });
  }

  std::vector<ClockStep> clock_steps;
  std::array<KeyHistory, (object_db + 1) * key_names.size()> keys;
  std::vector<Mode> modes{Mode::exclusive};  // by owner
  std::vector<LeaseLoss> lease_losses;
  std::vector<ForcedGraceEnd> forced_grace_ends;
  std::vector<GraceObservation> grace_observations;
  Timeline timeline;
  // An upper bound of each run's first token, apart from the tokens that were issued.
  std::uint64_t max_first_token = 0;
  // When a server first terminated, was paused or began to sweep late.
  Time first_disruption = Time::max();
  Time first_full_disk = Time::max();
  std::size_t command_count = 0;
};

[[noreturn]] void throw_violation(std::string_view description, KeyId key,
                                  const OperationInterval& first, const OperationInterval& second);

// Returns twice the longest TTL that `loss` may have dropped, but at most its `max_ttl`.
Duration compute_max_grace(const History& history, const History::LeaseLoss& loss);

// These throw InvariantViolation. check_grants() checks that every grant was safe, and
// check_refusals() that no request was refused or kept waiting without a conflict. The last two
// check that leases and grace periods end in time, and require that check_grants() has passed.
void check_grants(const History& history, KeyId key, Simulator& simulator);
void check_refusals(const History& history, KeyId key, Simulator& simulator);
void check_deadlines(const History& history, KeyId key, Simulator& simulator);
void check_grace_periods(const History& history);
// Checks that no holder returned to an object lock, and that none was admitted in a grace period.
void check_object_lock(const History& history, KeyId key, Simulator& simulator);

}  // namespace holdfast::simulation
