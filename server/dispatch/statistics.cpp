#include "server/dispatch/statistics.hpp"

namespace holdfast {

StatisticsSnapshot::StatisticsSnapshot(const ServerState& server_state, Transaction& transaction)
    : server(server_state),
      role(server.node.role),
      uptime(server.store.clock().now().time_since_epoch()),
      start(server.store.get_start_report()),
      remaining_grace(std::min(server.store.get_remaining_grace(), start.grace)),
      transaction_(transaction) {}

const StoreTotals& StatisticsSnapshot::get_store_totals() {
  if (!store_totals_) store_totals_ = transaction_.compute_totals();
  return *store_totals_;
}

const std::optional<Log::FileStats>& StatisticsSnapshot::get_file_stats() {
  if (Log* log = server.store.log(); log != nullptr && !file_stats_) {
    file_stats_ = log->get_file_stats();
  }
  return file_stats_;
}

CommandTotals StatisticsSnapshot::sum_command(const Command& command) const {
  CommandTotals totals;
  for (const ThreadCounters& thread : server.thread_counters) {
    const CommandCounters& counters = thread.commands[command.index];
    totals.calls += counters.calls.get();
    totals.time_ns += counters.time_ns.get();
    totals.rejected += counters.rejected.get();
    totals.failed += counters.failed.get();
  }
  return totals;
}

std::uint64_t StatisticsSnapshot::sum_errors(std::size_t prefix_index) const {
  std::uint64_t total = 0;
  for (const auto& thread : server.thread_counters) total += thread.errors[prefix_index].get();
  return total;
}

std::uint64_t StatisticsSnapshot::sum(Counter ThreadCounters::* counter) const {
  std::uint64_t total = 0;
  for (const ThreadCounters& thread : server.thread_counters) total += (thread.*counter).get();
  return total;
}

}  // namespace holdfast
