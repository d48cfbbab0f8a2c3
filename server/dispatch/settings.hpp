#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "server/base/time.hpp"
#include "server/dispatch/memory_budget.hpp"
#include "server/store/account_table.hpp"

namespace holdfast {

// The options that commands depend on.
struct Settings {
  Duration default_ttl = std::chrono::seconds(30);
  Duration max_ttl = std::chrono::hours(24);
  std::string max_ttl_option = "--max-ttl";  // the option that determines `max_ttl`
  bool allows_no_expiry = true;
  std::size_t max_memory = 0;
  std::size_t max_clients = 0;
  std::size_t threads = 1;
  std::uint16_t port = 0;
  std::string run_id;
  std::string cluster_name;                                 // empty for a single server
  std::vector<std::pair<std::string, std::string>> config;  // the names and values for CONFIG GET
  MemoryBudget budget;
  std::string threads_source;  // what sets `threads`
  UserQuotas user_quotas;
};

}  // namespace holdfast
