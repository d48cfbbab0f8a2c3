// Divides the process's memory limit, so that everything fits at once:
//
//   | stacks, if mappings are limited | fixed pools | keyspace | scripts, messages, connections |
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/cli/resource_limits.hpp"
#include "server/dispatch/memory_budget.hpp"

namespace holdfast {

inline constexpr std::size_t max_thread_count = 256;
inline constexpr std::size_t default_max_clients = 10'000;

// The options that bear on the plan. One that is not set gets a default that fits.
struct ResourceRequest {
  std::optional<std::size_t> threads;
  std::optional<std::size_t> max_memory;
  std::optional<std::size_t> max_clients;
  bool has_journal = true;
  bool has_etcd = false;
  bool has_tls = false;
};

struct ResourcePlan {
  std::size_t threads = 1;
  std::string threads_source;
  std::size_t max_memory = 0;
  std::size_t max_clients = 0;
  MemoryBudget budget;
  // The most that the process can use. It exceeds the budget's limit only with a warning.
  std::size_t total_bytes = 0;
  std::vector<std::string> warnings;
};

ResourcePlan plan_resources(const ResourceLimits& system_limits, const ResourceRequest& request);

// One line for the log.
std::string describe_plan(const ResourcePlan& plan);

}  // namespace holdfast
