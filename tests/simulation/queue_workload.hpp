#pragma once

#include "tests/simulation/object_workload.hpp"

namespace holdfast::simulation {

// Clients push distinct elements to a list, wait for them with BLPOP, and read the list. No element
// may be delivered more often than it was pushed. One may vanish only into a pop that received no
// reply.
class QueueWorkload final : public ObjectWorkload {
 public:
  using ObjectWorkload::ObjectWorkload;

  Request generate_request(std::size_t client_index) override;
  void check() const override;

 private:
  struct Element {
    Time creation_time{};
    std::vector<OperationInterval> acknowledged_pushes;
    std::size_t possible_push_count = 0;
    std::vector<OperationInterval> deliveries;
  };
  // The list's elements at some instant of the interval.
  struct Listing : OperationInterval {
    StringList elements;
  };

  Request generate_push();
  void record_pop(const Execution& execution);
  void record_listing(const Execution& execution);
  void check_no_duplicate(const std::string& name, const Element& element) const;
  void check_no_loss() const;

  std::map<std::string, Element> elements_;
  std::vector<Listing> listings_;                // in the order of their replies
  std::vector<OperationInterval> unknown_pops_;  // in the order of their ends
};

}  // namespace holdfast::simulation
