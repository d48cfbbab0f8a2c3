#pragma once

#include "tests/simulation/object_workload.hpp"

namespace holdfast::simulation {

class FenceChecker {
 public:
  // Throws unless `value` is new, and above every value that was returned before `interval`.
  void check_value(const OperationInterval& interval, std::int64_t value);

 private:
  std::map<std::int64_t, OperationInterval> intervals_;  // by value
};

// Clients increment a counter with no expiry, either directly or under WATCH.
class FenceWorkload final : public ObjectWorkload {
 public:
  using ObjectWorkload::ObjectWorkload;

  Request generate_request(std::size_t client_index) override;

 private:
  void record_watched_increment(const Execution& execution);

  // WATCH detects a change to a string by its token, and one to a hash by a version.
  bool is_hash_field_ = simulator_.one_in(2);
  FenceChecker checker_;
};

}  // namespace holdfast::simulation
