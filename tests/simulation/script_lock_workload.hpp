#pragma once

#include "tests/simulation/fence_workload.hpp"
#include "tests/simulation/lock_scripts.hpp"
#include "tests/simulation/object_lock_recorder.hpp"

namespace holdfast::simulation {

// Clients acquire a lock by script, renew it, and release or abandon it.
class ScriptLockWorkload final : public ObjectWorkload {
 public:
  // `may_use_fence` allows a counter with no expiry.
  ScriptLockWorkload(Simulator& simulator, History& history, Duration time_unit, ScriptLock lock,
                     bool may_use_fence)
      : ObjectWorkload(simulator, history, time_unit), lock_(lock), may_use_fence_(may_use_fence) {}

  Request generate_request(std::size_t client_index) override;

 private:
  struct Plan {
    Owner owner = any_owner;
    Duration ttl{};
    std::size_t release_number = 0;  // names the marker
  };

  Plan generate_plan();
  LockOperation generate_operation(Plan& plan);
  std::string make_option(const Plan& plan, LockOperation::Action action) const;
  void record_execution(const LockOperation& operation, const std::string& option,
                        const Execution& execution);
  void check_marker(const std::string& marker, Duration ttl, const OperationInterval& interval,
                    LockStatus status);

  ScriptLock lock_;
  bool may_use_fence_;
  std::map<std::size_t, Plan> plans_;  // by client index
  std::vector<Owner> holders_;         // according to the latest reply
  Owner latest_releaser_ = any_owner;
  std::map<std::string, OperationInterval> marker_creations_;
  FenceChecker fence_checker_;
};

}  // namespace holdfast::simulation
