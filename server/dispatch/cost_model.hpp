#pragma once

#include <array>
#include <chrono>
#include <vector>

#include "server/dispatch/client_state.hpp"

namespace holdfast {

// Predicts the cost of a request from recent ones with the same *signature*: the command, the
// magnitude of the argument count, and a script's text or the signatures that EXEC will run. Each
// worker has one. A wrong prediction changes only the order in which connections are served.
class CostModel {
 public:
  explicit CostModel(std::size_t command_count) : costs_by_command_(command_count) {}

  // Whether `request` is always cheap, and so needs no prediction. That holds for any that is
  // rejected or only queued. The others include every native renewal.
  static bool is_trivial(const Request& request, const ClientState& client) {
    return request.command == nullptr || is_trivial_to_run(request) ||
           (client.multi && !request.command->has(flag::never_queued));
  }
  static bool is_trivial_to_run(const Request& request) {
    constexpr std::size_t max_argument_count = 16;
    const Group group = request.command->group;
    return (group == Group::lease || group == Group::string) &&
           request.arguments.size() <= max_argument_count;
  }

  struct Prediction {
    std::uint64_t signature = 0;
    std::chrono::nanoseconds cost{};
    bool is_known = false;
  };
  // `request` must not be trivial.
  Prediction predict(const Request& request, const ClientState& client,
                     std::chrono::nanoseconds now) const;
  void record(const Request& request, const Prediction& prediction, std::chrono::nanoseconds cost,
              std::chrono::nanoseconds now);

 private:
  struct Observation {
    // A high cost outlasts lower ones for a while, since the cost can depend on the arguments.
    void update(std::chrono::nanoseconds new_cost, std::chrono::nanoseconds now);

    std::chrono::nanoseconds cost{};
    std::chrono::nanoseconds expiry_time{};
  };
  struct Entry {
    std::uint64_t signature = 0;
    Observation observation;
  };

  std::array<Entry, 1024> entries_{};
  // For each command, the cost of its requests with an unknown signature.
  std::vector<Observation> costs_by_command_;
};

}  // namespace holdfast
