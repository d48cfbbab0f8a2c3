#include "tests/simulation/object_workload.hpp"

#include "tests/simulation/fence_workload.hpp"
#include "tests/simulation/ledger_workload.hpp"
#include "tests/simulation/queue_workload.hpp"
#include "tests/simulation/scratch_workload.hpp"
#include "tests/simulation/script_lock_workload.hpp"

namespace holdfast::simulation {

void ObjectWorkloads::choose(Simulator& simulator, History& history, Duration time_unit) {
  const auto add = [&]<typename Workload>(std::type_identity<Workload>, auto... options) {
    members.push_back(std::make_unique<Workload>(simulator, history, time_unit, options...));
  };
  const auto add_lock = [&](ScriptLock lock) {
    add(std::type_identity<ScriptLockWorkload>(), lock, !do_all_keys_expire);
    if (reads_time(lock)) simulator.wall_clocks.is_continuous = true;
  };

  // A store that has a key with no expiry is never replaced, so half of the seeds have none.
  do_all_keys_expire = simulator.one_in(2);
  const ScriptLock lock =
      simulator.one_of({ScriptLock::reentrant, ScriptLock::read_write, ScriptLock::sorted});
  if (do_all_keys_expire || simulator.one_in(3)) add_lock(lock);
  if (do_all_keys_expire) return;
  switch (simulator.draw_below(5)) {
    case 0:
      return add_lock(ScriptLock::permits);
    case 1:
      return add(std::type_identity<LedgerWorkload>());
    case 2:
      return add(std::type_identity<FenceWorkload>());
    case 3:
      return add(std::type_identity<QueueWorkload>());
    default:
      return add(std::type_identity<ScratchWorkload>());
  }
}

std::vector<Call> parse_calls(const StringList& lines) {
  std::vector<Call> calls;
  calls.reserve(lines.size());
  for (const std::string& line : lines) calls.push_back({.arguments = test::split_arguments(line)});
  return calls;
}

Request::Transaction draw_transaction_kind(Simulator& simulator) {
  return simulator.one_of({Request::Transaction::multi, Request::Transaction::script});
}

}  // namespace holdfast::simulation
