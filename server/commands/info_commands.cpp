// The commands that report the server's statistics and settings.
#include <algorithm>
#include <format>

#include "server/base/escape.hpp"
#include "server/base/glob.hpp"
#include "server/commands/command_table.hpp"
#include "server/dispatch/call.hpp"
#include "server/dispatch/statistics.hpp"

namespace holdfast {
namespace {

constexpr std::string_view events_setting = "notify-keyspace-events";
// Redis's notation for every event, on both kinds of channel.
constexpr std::string_view all_event_classes = "AKE";

void append_statistics(std::string_view section, StatisticsSnapshot& snapshot, std::string& text) {
  for (const Statistic& statistic : get_statistics()) {
    if (statistic.section != section || statistic.info_name.empty()) continue;
    const auto append = [&]<typename Value>(const Value& value) {
      if constexpr (!std::is_same_v<Value, std::monostate>) {
        text.append(statistic.info_name).append(":");
        if constexpr (std::is_same_v<Value, std::string>) {
          text += value;
        } else if constexpr (std::is_same_v<Value, Duration>) {
          text += std::to_string(value.count());
        } else {
          text += std::to_string(value);
        }
        text += "\r\n";
      }
    };
    std::visit(append, statistic.read(snapshot));
  }
}

void append_command_stats(const StatisticsSnapshot& snapshot, std::string& text) {
  for (const Command& command : snapshot.server.commands.commands()) {
    const CommandTotals totals = snapshot.sum_command(command);
    if (totals.calls + totals.rejected == 0) continue;
    const double usec = static_cast<double>(totals.time_ns) / 1000;
    text += std::format(
        "cmdstat_{}:calls={},usec={:.0f},usec_per_call={:.2f},rejected_calls={},failed_calls={}"
        "\r\n",
        command.name, totals.calls, usec,
        totals.calls > 0 ? usec / static_cast<double>(totals.calls) : 0, totals.rejected,
        totals.failed);
  }
}

void append_error_stats(const StatisticsSnapshot& snapshot, std::string& text) {
  for (std::size_t i = 0; i < error_prefix_names.size(); ++i) {
    const std::uint64_t count = snapshot.sum_errors(i);
    if (count > 0) text += std::format("errorstat_{}:count={}\r\n", error_prefix_names[i], count);
  }
}

void append_database_stats(StatisticsSnapshot& snapshot, std::string& text) {
  const StoreTotals& totals = snapshot.get_store_totals();
  for (std::size_t db = 0; db < limits::database_count; ++db) {
    if (totals.keys[db] == 0) continue;
    // Tools expect avg_ttl. Redis reports 0 when it has no estimate.
    text += std::format("db{}:keys={},expires={},avg_ttl=0\r\n", db, totals.keys[db],
                        totals.keys[db] - totals.keys_with_no_expiry[db]);
  }
}

// A user who may not read the server's settings sees only its own line.
void append_user_stats(const Call& call, std::string& text) {
  const User& caller = *call.client.user();
  const std::array<std::string_view, 2> config_get{"config", "get"};
  const bool sees_all = caller.commands.contains(call.server().commands.find(config_get)->index);
  std::size_t index = 0;
  for (const UserAccount* account : call.store().accounts().list_accounts()) {
    if (!sees_all && account->name != caller.name) continue;
    text += std::format("user{}:name={}", index++,
                        escape_bytes(account->name, {.reserved_sequences = {",", "=", ":", "\\"}}));
    for (const UserStatistic& statistic : get_user_statistics()) {
      if (const auto value = statistic.read(*account))
        text += std::format(",{}={}", statistic.info_name, *value);
    }
    text += "\r\n";
  }
}

bool is_section_requested(std::string_view section, Arguments requested) {
  const bool is_default = section != "Commandstats";
  if (requested.empty()) return is_default;
  return std::ranges::any_of(requested, [&](std::string_view name) {
    return std::ranges::equal(name, section, {}, to_lower, to_lower) || is_keyword(name, "all") ||
           is_keyword(name, "everything") || (is_default && is_keyword(name, "default"));
  });
}

CommandResult handle_info(Call& call) {
  constexpr auto sections = std::to_array<std::string_view>(
      {"Server", "Clients", "Memory", "Persistence", "Stats", "Leases", "Replication", "CPU",
       "Commandstats", "Errorstats", "Quotas", "Cluster", "Keyspace"});
  StatisticsSnapshot snapshot(call.server(), call.transaction());
  std::string text;
  for (const std::string_view section : sections) {
    if (!is_section_requested(section, call.arguments.subspan(1))) continue;
    text += std::format("{}# {}\r\n", text.empty() ? "" : "\r\n", section);
    append_statistics(section, snapshot, text);
    if (section == "Commandstats") append_command_stats(snapshot, text);
    if (section == "Errorstats") append_error_stats(snapshot, text);
    if (section == "Quotas") append_user_stats(call, text);
    if (section == "Keyspace") append_database_stats(snapshot, text);
  }
  call.reply.write_verbatim_string(text);
  return {};
}

CommandResult handle_config_get(Call& call) {
  std::vector<std::string> patterns(call.arguments.begin() + 2, call.arguments.end());
  for (std::string& pattern : patterns) {
    RETURN_IF_ERROR(check_max_size("pattern", pattern, limits::max_key_bytes));
    std::ranges::transform(pattern, pattern.begin(), to_lower);
  }
  auto settings = call.server().settings.config;
  settings.emplace_back(events_setting, all_event_classes);
  std::erase_if(settings, [&](const auto& setting) {
    return std::ranges::none_of(
        patterns, [&](const std::string& pattern) { return match_glob(pattern, setting.first); });
  });
  call.reply.write_map_header(settings.size());
  for (const auto& [name, value] : settings) call.reply.write_map_entry(name, value);
  return {};
}

// Clients enable events before they subscribe. Events are always enabled, so nothing changes.
CommandResult handle_config_set(Call& call) {
  if (call.arguments.size() % 2 != 0) return make_arity_error(call.command);
  for (std::size_t index = 2; index < call.arguments.size(); index += 2) {
    const std::string_view name = call.arguments[index];
    if (!is_keyword(name, events_setting)) {
      return fail("CONFIG SET accepts only {}, not {}; other settings are options of the server",
                  events_setting, quote_for_message(name));
    }
    constexpr std::string_view classes = "AKEg$lshzxetmdnocaSTIV";
    if (call.arguments[index + 1].find_first_not_of(classes) != std::string_view::npos) {
      return fail("invalid event class in {}; {} takes the characters {}",
                  quote_for_message(call.arguments[index + 1]), events_setting, classes);
    }
  }
  call.reply.write_ok();
  return {};
}

constexpr auto info_rows = std::to_array<Command>({
    {.name = "info",
     .handler = handle_info,
     .arity = -1,
     .flags = flag::all_shards,
     .group = Group::server,
     .syntax = "[section ...]",
     .summary = "Returns the server's state and statistics.",
     .arguments =
         "section: `server`, `clients`, `memory`, `persistence`, `stats`, `leases`, "
         "`replication`, `cpu`, `commandstats`, `errorstats`, `quotas`, `cluster`, `keyspace` or "
         "`all`. The default is every section except `commandstats`.",
     .reply = "Lines of `name:value`, grouped in sections.",
     .example = R"(
> INFO leases
# Leases
leases:0
leases_shared:0
...)"},
    {.name = "config",
     .handler = reject_subcommand,
     .arity = -2,
     .group = Group::server,
     .summary = "A container for the commands on settings."},
    {.name = "config|get",
     .handler = handle_config_get,
     .arity = -3,
     .flags = flag::admin,
     .group = Group::server,
     .syntax = "pattern [pattern ...]",
     .summary = "Returns settings. They cannot be changed while the server runs.",
     .arguments = "pattern: A glob pattern for the names of the settings.",
     .reply = "A map of names to values.",
     .complexity = "O(N) for N patterns.",
     .example = R"(
> CONFIG GET max-ttl
1# "max-ttl" => "24h")"},
    {.name = "config|set",
     .handler = handle_config_set,
     .arity = -4,
     .flags = flag::admin,
     .group = Group::server,
     .since = "0.2.0",
     .syntax = "name value [name value ...]",
     .summary = "Accepts `notify-keyspace-events`, which clients set before they subscribe. All "
                "events stay enabled, and CONFIG GET always returns `AKE`.",
     .arguments = "name: `notify-keyspace-events`.\n"
                  "value: Redis's event classes.",
     .reply = "OK.",
     .example = R"(
> CONFIG SET notify-keyspace-events Ex
OK)"},
});

}  // namespace

CommandRows get_info_commands() { return info_rows; }

}  // namespace holdfast
