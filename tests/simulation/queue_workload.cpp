#include "tests/simulation/queue_workload.hpp"

#include <format>

namespace holdfast::simulation {

Request QueueWorkload::generate_request(std::size_t /*client_index*/) {
  const std::size_t choice = simulator_.draw_below(10);
  if (choice < 4) return generate_push();
  if (choice < 6) {
    return {.calls = parse_calls({"LRANGE queue 0 -1"}),
            .on_execution = std::bind_front(&QueueWorkload::record_listing, this)};
  }
  const std::string timeout = format_seconds(2ms + simulator_.draw_up_to(6 * time_unit_));
  const std::string keys = simulator_.one_of({"queue", "queue", "absent queue"});
  return {.calls = parse_calls({choice < 7 ? "LPOP queue" : "BLPOP " + keys + " " + timeout}),
          .on_execution = std::bind_front(&QueueWorkload::record_pop, this)};
}

// A push of several elements can serve several waiters, or leave elements after the last one.
Request QueueWorkload::generate_push() {
  std::string line = simulator_.one_of({"RPUSH queue", "LPUSH queue"});
  std::vector<Element*> pushed_elements;
  for (int count = simulator_.one_of({1, 1, 1, 2}); count > 0; --count) {
    const std::string name = std::format("e{}", elements_.size());
    line.append(" ").append(name);
    pushed_elements.emplace_back(&elements_[name])->creation_time = simulator_.now();
  }
  const auto record_execution = [pushed_elements](const Execution& execution) {
    for (Element* element : pushed_elements) {
      ++element->possible_push_count;
      if (execution.reply != nullptr) element->acknowledged_pushes.push_back(execution);
    }
  };
  Request request{.calls = parse_calls({line}), .on_execution = record_execution};
  if (simulator_.one_in(2)) request.transaction = draw_transaction_kind(simulator_);
  return request;
}

void QueueWorkload::record_pop(const Execution& execution) {
  if (execution.reply == nullptr) return unknown_pops_.push_back(execution);
  const Reply& reply = *execution.reply;
  if (reply.is_nil()) return record_listing(execution);
  Element& element = elements_.at(reply.elements.empty() ? reply.text : reply[1].text);
  element.deliveries.push_back(execution);
}

void QueueWorkload::record_listing(const Execution& execution) {
  if (execution.reply == nullptr) return;
  Listing& listing = listings_.emplace_back(Listing{execution, {}});
  for (const Reply& element : execution.reply->elements) listing.elements.push_back(element.text);
}

void QueueWorkload::check() const {
  for (const auto& [name, element] : elements_) check_no_duplicate(name, element);
  check_no_loss();
}

void QueueWorkload::check_no_duplicate(const std::string& name, const Element& element) const {
  if (element.deliveries.size() > element.possible_push_count) {
    throw InvariantViolation(std::format("list element {} was delivered too often, see #{}", name,
                                         element.deliveries.back().number));
  }
  for (const Listing& listing : listings_) {
    const auto delivered_count = std::ranges::count_if(
        element.deliveries, [&](const OperationInterval& pop) { return pop.precedes(listing); });
    if (std::cmp_greater(delivered_count + std::ranges::count(listing.elements, name),
                         element.possible_push_count)) {
      throw InvariantViolation(
          std::format("list element {} reappeared, see #{}", name, listing.number));
    }
  }
  if (!element.deliveries.empty() && !element.acknowledged_pushes.empty() &&
      element.deliveries.front().start < element.acknowledged_pushes.front().start) {
    simulator_.count_event("element delivered to a waiter");
  }
}

// Assigns each missing element a pop of its own that received no reply. Listings are visited in the
// order of their ends, so taking the pop that ends first leaves the most for later elements.
void QueueWorkload::check_no_loss() const {
  std::vector<OperationInterval> unassigned_pops = unknown_pops_;
  std::map<std::string, std::ptrdiff_t> assigned_counts;
  for (const Listing& listing : listings_) {
    for (const auto& [name, element] : elements_) {
      const auto pushed_count = std::ranges::count_if(
          element.acknowledged_pushes,
          [&](const OperationInterval& push) { return push.precedes(listing); });
      const auto delivered_count = std::ranges::count_if(
          element.deliveries, [&](const OperationInterval& pop) { return !listing.precedes(pop); });
      const auto missing_count =
          pushed_count - delivered_count - std::ranges::count(listing.elements, name);
      for (std::ptrdiff_t& count = assigned_counts[name]; count < missing_count; ++count) {
        const auto pop = std::ranges::find_if(unassigned_pops, [&](const OperationInterval& other) {
          return other.end >= element.creation_time && !listing.precedes(other);
        });
        if (pop == unassigned_pops.end()) {
          throw InvariantViolation(
              std::format("list element {} was lost, see #{}", name, listing.number));
        }
        unassigned_pops.erase(pop);
      }
    }
  }
}

}  // namespace holdfast::simulation
