#pragma once

#include "tests/simulation/object_lock_recorder.hpp"
#include "tests/simulation/object_workload.hpp"

namespace holdfast::simulation {

// A shared lock with no expiry, whose holders are kept in a hash, a set, a sorted set and a list
// at once. Each transaction changes all four, and reads them back. Some transactions then exceed a
// limit. Those are not recorded, so any effect that they leave contradicts the history.
class LedgerWorkload final : public ObjectWorkload {
 public:
  using ObjectWorkload::ObjectWorkload;

  Request generate_request(std::size_t client_index) override;

 private:
  Request generate_refused_request(Owner holder);
  void record_execution(const LockOperation& operation, const Execution& execution);

  std::map<std::size_t, Owner> owners_;  // by client index
  std::vector<Owner> holders_;           // according to the latest reply
};

}  // namespace holdfast::simulation
