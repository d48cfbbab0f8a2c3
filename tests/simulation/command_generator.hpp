#pragma once

#include "tests/simulation/call.hpp"

namespace holdfast::simulation {

// The command mix of one seed. It varies between seeds (swarm testing), so that each kind of
// command has seeds in which the other kinds do not interfere.
struct WorkloadConfig {
  explicit WorkloadConfig(Simulator& simulator, Duration unit);

  bool do_all_keys_expire() const { return allows_unbounded_waits || string_odds == 0; }

  Duration time_unit;  // the unit of TTLs and think times
  std::size_t key_count;
  // Each is the n of "one in n", or 0 for never.
  std::size_t block_odds;
  std::size_t string_odds;
  std::size_t force_odds;
  std::size_t client_fault_odds;
  std::size_t shortening_odds;
  // An unbounded wait for a lease without expiry would never end, so a seed has only one of the
  // two.
  bool allows_unbounded_waits;
};

// The lease that one owner is acquiring or holds.
struct LeasePlan {
  enum class Style : std::uint8_t { single, batch, string };

  Style style;
  std::vector<KeyId> keys;
  Mode mode;
  LeaseIdentity identity;
  Duration ttl;  // no acquisition requests a shorter TTL
};

// Generates the commands of one client.
class CommandGenerator {
 public:
  CommandGenerator(Simulator& simulator, History& history, const WorkloadConfig& workload,
                   std::size_t db)
      : simulator_(simulator), history_(history), workload_(workload), db_(db) {}

  LeasePlan generate_lease_plan();
  Call generate_acquire(const LeasePlan& plan);
  Call generate_renewal(const LeasePlan& plan);
  Call generate_release(const LeasePlan& plan);
  Call generate_token_check(const LeasePlan& plan);
  // Returns a transaction that releases the first key of `plan` and sets it for another owner,
  // between two LOCKINFO commands.
  std::vector<Call> generate_replacement(LeasePlan plan);
  Call generate_read();
  Call generate_forced_command();
  Call generate_cold_key_lock();
  Call generate_cold_key_read();
  // Returns three requests on a cold key: a long lease, a shorter expiry, and LOCKINFO.
  std::vector<Call> generate_shortening();

 private:
  KeyId draw_key() { return make_key_id(db_, simulator_.draw_below(workload_.key_count)); }
  KeyId draw_cold_key() { return make_key_id(db_, 3 + simulator_.draw_below(2)); }
  Duration draw_ttl();
  Call generate_lock(const LeasePlan& plan);
  Call generate_set(const LeasePlan& plan, bool overwrites);
  Call generate_keyspace_command();
  void maybe_add_token(Call& call, const LeasePlan& plan);

  Simulator& simulator_;
  History& history_;
  const WorkloadConfig& workload_;
  std::size_t db_;
};

}  // namespace holdfast::simulation
