// The table of statistics. Within a section, the rows are in the order of INFO's reply.
#include <format>
#include <numeric>

#include <sys/resource.h>
#include <unistd.h>

#include "server/base/escape.hpp"
#include "server/base/logging.hpp"
#include "server/base/resident_memory.hpp"
#include "server/base/version.hpp"
#include "server/dispatch/statistics.hpp"

namespace holdfast {
namespace {

using Source = StatisticsSnapshot;
using Value = StatisticValue;

template <typename Field>
Value to_value(const Field& field) {
  if constexpr (std::is_integral_v<Field> && !std::is_same_v<Field, bool>) {
    return static_cast<std::uint64_t>(field);
  } else if constexpr (std::is_convertible_v<Field, std::string_view>) {
    return std::string(field);
  } else {
    return field;
  }
}

// Defines Statistic::read from an expression in `source`.
#define READ(...) []([[maybe_unused]] Source& source) -> Value { return to_value(__VA_ARGS__); }

template <auto field>
Value read_total(Source& source) {
  return to_value(source.get_store_totals().*field);
}

template <auto field>
Value read_budget(Source& source) {
  return to_value(source.server.settings.budget.*field);
}

template <auto field>
Value read_file_stat(Source& source) {
  return source.get_file_stats() ? Value((*source.get_file_stats()).*field) : Value();
}

template <auto field>
Value read_active_address(Source& source) {
  const std::optional<Address> active = source.server.node.get_active_address();
  return source.role == Role::standby && active ? Value((*active).*field) : Value();
}

template <auto field>
Value read_cpu_time(Source& /*source*/) {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return std::format("{}.{:06}", (usage.*field).tv_sec, (usage.*field).tv_usec);
}

Value read_used_memory_human(Source& source) {
  const auto bytes = static_cast<double>(source.get_store_totals().memory_bytes);
  return std::format("{:.2f}M", bytes / limits::mib);
}

Value read_grace_reason(Source& source) {
  const bool is_in_grace = source.remaining_grace > Duration{};
  return to_value(get_reason_name(is_in_grace ? source.start.grace_reason : GraceReason::none));
}

Value read_call_count(Source& source) {
  std::uint64_t count = 0;
  for (const Command& command : source.server.commands.commands()) {
    count += source.sum_command(command).calls;
  }
  return count;
}

Value read_error_count(Source& source) {
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < error_prefix_names.size(); ++i) count += source.sum_errors(i);
  return count;
}

Value read_no_expiry_count(Source& source) {
  const auto& counts = source.get_store_totals().keys_with_no_expiry;
  return to_value(std::reduce(counts.begin(), counts.end()));
}

bool is_log_full(const Source& source) { return !source.server.store.has_log_space(); }

constexpr bool if_active = true;

// Section, INFO name, JSON name, metric name, value, metric help.
// clang-format off
constexpr auto statistics = std::to_array<Statistic>({
  {"Server", "redis_version", "", "", READ(redis_version)},
  {"Server", "server_name", "", "", READ("holdfast")},
  {"Server", "holdfast_version", "version", "", READ(version)},
  {"Server", "redis_mode", "", "", READ("standalone")},
  {"Server", "os", "", "", READ("Linux")},
  {"Server", "arch_bits", "", "", READ(sizeof(void*) * 8)},
  {"Server", "process_id", "", "", READ(::getpid())},
  {"Server", "run_id", "run_id", "", READ(source.server.settings.run_id)},
  {"Server", "tcp_port", "port", "", READ(source.server.settings.port)},
  {"Server", "", "uptime_ms", "uptime_seconds", READ(source.uptime),
   "Time since the process started."},
  {"Server", "uptime_in_seconds", "", "", READ(source.uptime / std::chrono::seconds(1))},
  {"Server", "uptime_in_days", "", "", READ(source.uptime / std::chrono::days(1))},
  {"Server", "threads", "", "", READ(source.server.settings.threads)},
  {"Server", "threads_source", "", "", READ(source.server.settings.threads_source)},

  {"Clients", "connected_clients", "clients", "clients", READ(source.server.client_count.load()),
   "Open client connections."},
  {"Clients", "maxclients", "max_clients", "max_clients", READ(source.server.settings.max_clients),
   "Number of client connections above which new ones are rejected."},
  {"Clients", "blocked_clients", "", "", read_total<&StoreTotals::waiters>},

  {"Memory", "used_memory", "memory_bytes", "memory_bytes", read_total<&StoreTotals::memory_bytes>,
   "Memory used by the keyspace."},
  {"Memory", "used_memory_human", "", "", read_used_memory_human},
  {"Memory", "used_memory_rss", "", "resident_memory_bytes", READ(get_resident_bytes()),
   "Resident memory of the whole process."},
  {"Memory", "maxmemory", "max_memory_bytes", "max_memory_bytes",
   READ(source.server.settings.max_memory), "Keyspace size at which new grants are rejected."},
  {"Memory", "maxmemory_policy", "", "", READ("noeviction")},
  {"Memory", "", "memory_full", "",
   READ(source.server.store.memory_bytes() >= source.server.store.get_memory_limit())},
  {"Memory", "memory_limit", "", "memory_limit_bytes", read_budget<&MemoryBudget::limit_bytes>,
   "Memory that the system allows the whole process."},
  {"Memory", "memory_limit_source", "", "", read_budget<&MemoryBudget::limit_source>},
  {"Memory", "client_buffer_reserve", "", "", read_budget<&MemoryBudget::reserved_buffer_bytes>},
  {"Memory", "client_buffer_pool", "", "", read_budget<&MemoryBudget::pooled_buffer_bytes>},
  {"Memory", "message_queue_limit", "", "", read_budget<&MemoryBudget::queued_message_bytes>},
  {"Memory", "script_memory_limit", "", "", read_budget<&MemoryBudget::script_memory_bytes>},
  {"Memory", "allocation_failures", "", "allocation_failures_total",
   READ(MemoryReserve::get_release_count()),
   "Times that the system refused memory, after which grants were rejected."},

  {"Persistence", "loading", "", "", READ(0)},
  {"Persistence", "aof_enabled", "", "", READ(0)},
  {"Persistence", "started_from", "started_from", "", READ(get_reason_name(source.start.reason))},
  {"Persistence", "leases_restored", "", "", READ(source.start.leases)},
  {"Persistence", "grace_left_ms", "grace_left_ms", "grace_left_seconds",
   READ(source.remaining_grace), "Time until the grace period ends and grants resume.", if_active},
  {"Persistence", "time_lag_ms", "", "time_lag_seconds",
   READ(source.server.store.server_time().get_lag(source.server.store.clock().now())),
   "How far TIME is behind the wall clock after a step of that clock.", if_active},
  {"Persistence", "grace_reason", "", "", read_grace_reason},
  {"Persistence", "journal_bytes", "", "", read_file_stat<&Log::FileStats::bytes>},
  {"Persistence", "journal_bytes_written", "", "", read_file_stat<&Log::FileStats::bytes_written>},
  {"Persistence", "journal_syncs", "", "", read_file_stat<&Log::FileStats::syncs>},
  {"Persistence", "journal_compactions", "", "", read_file_stat<&Log::FileStats::compactions>},
  {"Persistence", "journal_disk_full", "", "",
   READ(source.get_file_stats() ? Value(is_log_full(source)) : Value())},
  {"Persistence", "", "log_full", "", READ(is_log_full(source))},
  {"Persistence", "", "", "log_full",
   READ(source.server.store.log() != nullptr ? Value(is_log_full(source)) : Value()),
   "1 while grants are rejected because the log has no free space."},

  {"Stats", "total_connections_received", "", "", READ(source.server.connections_accepted.get())},
  {"Stats", "total_commands_processed", "commands", "", read_call_count},
  {"Stats", "total_net_input_bytes", "", "", READ(source.sum(&ThreadCounters::bytes_in))},
  {"Stats", "total_net_output_bytes", "", "", READ(source.sum(&ThreadCounters::bytes_out))},
  {"Stats", "rejected_connections", "", "rejected_connections_total",
   READ(source.server.connections_rejected.get()), "Client connections that were rejected."},
  {"Stats", "slow_subscriber_disconnections", "", "slow_subscriber_disconnections_total",
   READ(source.sum(&ThreadCounters::subscriber_disconnections)),
   "Subscribers that were disconnected because they fell too far behind."},
  {"Stats", "queued_message_bytes", "", "queued_message_bytes",
   READ(source.server.channels.queued_bytes()),
   "Memory of the published messages that are waiting to be matched with subscribers."},
  {"Stats", "evicted_clients", "", "evicted_connections_total",
   READ(source.server.connections_evicted.get()),
   "Unauthenticated connections that were closed at --max-clients to admit new ones."},
  {"Stats", "expired_keys", "", "", read_total<&StoreTotals::expiries>},
  {"Stats", "evicted_keys", "", "", READ(0)},
  {"Stats", "total_error_replies", "", "", read_error_count},
  {"Stats", "acl_access_denied_auth", "", "authentication_failures_total",
   READ(source.server.authenticator.get_failure_count()), "Failed logins, on all ports."},
  {"Stats", "log_dropped_lines", "", "log_dropped_lines_total",
   READ(logging::get_output_statistics().dropped_lines),
   "Log lines that were dropped because standard error was stalled or closed."},
  {"Stats", "log_dropped_audit_lines", "", "log_dropped_audit_lines_total",
   READ(logging::get_output_statistics().dropped_audit_lines),
   "Log lines of forced releases that were dropped because standard error was closed."},
  {"Stats", "log_audit_queue_bytes", "", "log_audit_queue_bytes",
   READ(logging::get_output_statistics().audit_bytes),
   "Log lines of forced releases that standard error has not yet accepted."},

  {"Leases", "leases", "leases", "leases", read_total<&StoreTotals::leases>,
   "Live leases.", if_active},
  {"Leases", "leases_shared", "leases_shared", "", read_total<&StoreTotals::leases_shared>},
  {"Leases", "leases_revoked", "", "", read_total<&StoreTotals::leases_revoked>},
  {"Leases", "leases_with_no_expiry", "", "leases_with_no_expiry", read_no_expiry_count,
   "Live leases that have no TTL.", if_active},
  {"Leases", "objects", "", "objects", read_total<&StoreTotals::objects>,
   "Hashes, sets, sorted sets and lists, which also count as leases.", if_active},
  {"Leases", "waiters", "waiters", "waiters", read_total<&StoreTotals::waiters>,
   "Requests that are blocked waiting for a key.", if_active},
  {"Leases", "subscriptions", "", "", READ(source.server.channels.count())},
  {"Leases", "total_grants", "grants", "grants_total", read_total<&StoreTotals::grants>,
   "Leases granted.", if_active},
  {"Leases", "total_refusals", "refusals", "refusals_total",
   READ(source.sum(&ThreadCounters::refusals)),
   "Requests for a key that was not available.", if_active},
  {"Leases", "total_releases", "releases", "releases_total", read_total<&StoreTotals::releases>,
   "Leases released by their owners.", if_active},
  {"Leases", "total_expiries", "expiries", "expiries_total", read_total<&StoreTotals::expiries>,
   "Leases that expired.", if_active},
  {"Leases", "total_forced_releases", "forced_releases", "forced_releases_total",
   read_total<&StoreTotals::forced_releases>, "Leases released by force.", if_active},

  {"Replication", "role", "", "", READ(source.role == Role::active ? "master" : "slave")},
  {"Replication", "holdfast_role", "role", "", READ(get_role_name(source.role))},
  {"Replication", "cluster_name", "", "",
   READ(source.server.settings.cluster_name.empty() ? Value() : source.server.settings.cluster_name)},
  {"Replication", "", "cluster", "", READ(escape_for_display(source.server.settings.cluster_name))},
  {"Replication", "master_host", "", "", read_active_address<&Address::host>},
  {"Replication", "master_port", "", "", read_active_address<&Address::port>},
  {"Replication", "connected_slaves", "", "", READ(0)},

  {"CPU", "used_cpu_sys", "", "", read_cpu_time<&rusage::ru_stime>},
  {"CPU", "used_cpu_user", "", "", read_cpu_time<&rusage::ru_utime>},

  {"Cluster", "cluster_enabled", "", "", READ(0)},
});
// clang-format on

#undef READ

}  // namespace

std::span<const Statistic> get_statistics() { return statistics; }

std::span<const UserStatistic> get_user_statistics() {
  using Count = std::optional<std::uint64_t>;
  // clang-format off
  static constexpr auto user_statistics = std::to_array<UserStatistic>({
    {"memory", "user_memory_bytes",
     [](const UserAccount& account) -> Count { return account.memory_bytes; },
     "Memory of the keyspace that is charged to the user."},
    {"max_memory", "user_max_memory_bytes",
     [](const UserAccount& account) -> Count { return account.quota.memory_bytes; },
     "The user's memory quota."},
    {"clients", "user_clients",
     [](const UserAccount& account) -> Count { return account.client_count; },
     "Connections that are logged in as the user."},
    {"max_clients", "user_max_clients",
     [](const UserAccount& account) -> Count { return account.quota.client_count; },
     "The user's quota of connections."},
    {"memory_refusals", "user_memory_refusals_total",
     [](const UserAccount& account) -> Count { return account.memory_refusals; },
     "Requests that were refused at the user's memory quota."},
    {"client_refusals", "user_client_refusals_total",
     [](const UserAccount& account) -> Count { return account.client_refusals; },
     "Logins that were refused at the user's quota of connections."},
  });
  // clang-format on
  return user_statistics;
}

}  // namespace holdfast
