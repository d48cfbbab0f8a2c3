#pragma once

#include "tests/simulation/object_workload.hpp"

namespace holdfast::simulation {

// Runs each command on objects, counters and absolute expiries, on a new key. The reply must be
// the expected one, and every later read must find the value that the command left.
class ScratchWorkload final : public ObjectWorkload {
 public:
  using ObjectWorkload::ObjectWorkload;

  Request generate_request(std::size_t client_index) override;

 private:
  struct AcknowledgedValue {
    std::string key;
    std::string value;
    Time time;
  };

  Request generate_write();
  Request generate_read();

  std::size_t key_count_ = 0;
  std::vector<AcknowledgedValue> acknowledged_values_;
};

}  // namespace holdfast::simulation
