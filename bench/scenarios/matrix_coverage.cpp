#include "bench/scenarios/matrix_coverage.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "protocol/reply_parser.hpp"

namespace holdfast::bench {
namespace {

struct SkippedCommand {
  std::string_view command;
  std::string_view reason;
};

constexpr auto skipped_commands = std::to_array<SkippedCommand>({
    {"flushall", "the server rejects it"},
    {"flushdb", "the server rejects it"},
    {"grace", "it acts only in a grace period"},
    {"quit", "it closes the connection"},
    {"sentinel", "Redis supports it only in Sentinel mode"},
});

// In the reply to COMMAND, each command and subcommand entry begins with its name and arity.
StringList list_commands(Server& server) {
  const std::string reply = server.control().call({"COMMAND"});
  std::vector<ReplyElement> elements;
  for (std::string_view rest = reply; !rest.empty();) {
    elements.push_back(parse_reply_element(rest).value());
  }
  StringList names;
  for (const auto& [header, name, arity] : elements | std::views::adjacent<3>) {
    if (header.type == ReplyType::array && header.child_count == 10 &&
        name.type == ReplyType::bulk_string && arity.type == ReplyType::integer) {
      names.emplace_back(name.text);
    }
  }
  if (!std::ranges::contains(names, "client|id")) {
    throw_error("cannot parse the reply to COMMAND: client|id not found");
  }
  return names;
}

}  // namespace

void check_command_coverage(Server& server, const std::vector<MatrixJob>& jobs) {
  StringList missing;
  for (const std::string& name : list_commands(server)) {
    const auto uses_command = [&](const MatrixJob& job) { return job.uses_command(name); };
    const auto matches_name = [&](const SkippedCommand& skipped) {
      return name == skipped.command || name.substr(0, name.find('|')) == skipped.command;
    };
    if (std::ranges::none_of(jobs, uses_command) &&
        std::ranges::none_of(skipped_commands, matches_name)) {
      missing.push_back(normalize_command_name(name));
    }
  }
  if (!missing.empty()) {
    throw_error("commands neither measured nor listed as skipped: {}", join(missing, ", "));
  }
  StringList reasons;
  for (const auto& [command, reason] : skipped_commands) {
    reasons.push_back(std::format("{} ({})", normalize_command_name(command), reason));
  }
  std::println("Not measured: {}.", join(reasons, ", "));
}

}  // namespace holdfast::bench
