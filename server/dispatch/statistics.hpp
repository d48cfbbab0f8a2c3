#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>

#include "server/dispatch/server_state.hpp"
#include "server/store/transaction.hpp"

// The server's statistics, defined once for INFO, the Prometheus metrics and the status page.
namespace holdfast {

struct CommandTotals {
  std::uint64_t calls = 0;
  std::uint64_t time_ns = 0;
  std::uint64_t rejected = 0;
  std::uint64_t failed = 0;
};

// The source of one report. What is costly to read is read once, on first use.
class StatisticsSnapshot {
 public:
  // `transaction` is used to lock the shards, unless it has locked them all already.
  StatisticsSnapshot(const ServerState& server_state, Transaction& transaction);

  const StoreTotals& get_store_totals();
  // Returns nullopt unless the log is a journal on disk.
  const std::optional<Log::FileStats>& get_file_stats();

  // These add up the counters of all threads.
  CommandTotals sum_command(const Command& command) const;
  std::uint64_t sum_errors(std::size_t prefix_index) const;
  std::uint64_t sum(Counter ThreadCounters::* counter) const;

  const ServerState& server;
  const Role role;
  const Duration uptime;
  const StartReport start;
  const Duration remaining_grace;

 private:
  Transaction& transaction_;
  std::optional<StoreTotals> store_totals_;
  std::optional<Log::FileStats> file_stats_;
};

// std::monostate means that the statistic does not apply to this server. A Duration is reported in
// seconds as a metric, and in milliseconds elsewhere.
using StatisticValue = std::variant<std::monostate, std::uint64_t, bool, Duration, std::string>;

// One statistic with a single value. It is omitted from an output whose name for it is empty.
struct Statistic {
  std::string_view section;  // in INFO
  std::string_view info_name;
  std::string_view json_name;    // in /api/state
  std::string_view metric_name;  // without "holdfast_"; a counter if it ends in "_total"
  StatisticValue (*read)(StatisticsSnapshot&);
  std::string_view metric_help;
  // A standby's keyspace mirrors the active node's, so a sum over nodes would count it again.
  bool is_metric_only_if_active = false;
};

std::span<const Statistic> get_statistics();

// One statistic of each user who has an account. `read` returns nullopt if it does not apply.
struct UserStatistic {
  std::string_view info_name;
  std::string_view metric_name;
  std::optional<std::uint64_t> (*read)(const UserAccount&);
  std::string_view metric_help;
};

std::span<const UserStatistic> get_user_statistics();

}  // namespace holdfast
