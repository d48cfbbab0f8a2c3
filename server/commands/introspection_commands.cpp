// COMMAND and its subcommands: the command table in the format that Redis clients expect.
#include <algorithm>

#include "server/commands/command_table.hpp"
#include "server/dispatch/call.hpp"
#include "server/dispatch/categories.hpp"
#include "server/dispatch/syntax.hpp"

namespace holdfast {
namespace {

using CommandList = std::vector<const Command*>;

// Returns the commands named after the subcommand, with nullptr for an unknown name. If none is
// named, it returns all of the top-level commands.
CommandList find_requested_commands(const Call& call) {
  const CommandRegistry& registry = call.server().commands;
  CommandList commands;
  for (const std::string_view name : call.arguments | std::views::drop(2)) {
    commands.push_back(registry.find_by_name(name));
  }
  if (!commands.empty()) return commands;
  for (const Command& command : registry.commands()) {
    if (!command.is_subcommand()) commands.push_back(&command);
  }
  return commands;
}

template <typename Strings>
void write_simple_string_set(ReplyWriter& reply, const Strings& strings) {
  reply.write_set_header(strings.size());
  for (const auto& string : strings) reply.write_simple_string(string);
}

// The keys at fixed argument indices. A negative `last` counts from the end.
struct KeyPositions {
  int first = 0;
  int last = 0;
  int step = 0;
  bool has_movable_keys = false;
};

KeyPositions get_key_positions(KeySpec keys) {
  switch (keys) {
    case KeySpec::none:
      return {};
    case KeySpec::first:
      return {1, 1, 1};
    case KeySpec::all:
      return {1, -1, 1};
    case KeySpec::all_but_last:
      return {1, -2, 1};
    case KeySpec::pairs:
      return {1, -1, 2};
    case KeySpec::first_and_counted:
      return {1, 1, 1, true};
    case KeySpec::labelled:
    case KeySpec::counted:
    case KeySpec::leading_count:
      break;
  }
  return {.has_movable_keys = true};
}

void write_command_info(ReplyWriter& reply, const Command& command) {
  const KeyPositions positions = get_key_positions(command.keys);
  std::vector<std::string_view> flags;
  if (command.has(flag::writes) && command.group != Group::pubsub) flags.emplace_back("write");
  if (command.has(flag::reads)) flags.emplace_back("readonly");
  if (command.has(flag::may_block)) flags.emplace_back("blocking");
  if (command.group == Group::pubsub) flags.emplace_back("pubsub");
  if (positions.has_movable_keys) flags.emplace_back("movablekeys");

  reply.write_array_header(10);
  reply.write_bulk_string(command.name);
  reply.write_integer(command.arity);
  write_simple_string_set(reply, flags);
  reply.write_integer(positions.first);
  reply.write_integer(positions.last);
  reply.write_integer(positions.step);
  write_simple_string_set(reply, get_categories(command));
  reply.write_set_header(0);  // tips
  reply.write_set_header(0);  // key specifications
  reply.write_array_header(command.subcommands.size());
  for (const Command& subcommand : command.subcommands) write_command_info(reply, subcommand);
}

void write_argument_docs(ReplyWriter& reply, const std::vector<ArgumentDoc>& arguments) {
  reply.write_bulk_string("arguments");
  reply.write_array_header(arguments.size());
  for (const ArgumentDoc& argument : arguments) {
    std::vector<std::string_view> flags;
    if (argument.optional) flags.emplace_back("optional");
    if (argument.multiple) flags.emplace_back("multiple");
    const std::array present{!argument.token.empty(), !flags.empty(), !argument.children.empty()};
    reply.write_map_header(2 + static_cast<std::size_t>(std::ranges::count(present, true)));
    reply.write_map_entry("name", argument.name);
    reply.write_map_entry("type", argument.type);
    if (!argument.token.empty()) reply.write_map_entry("token", argument.token);
    if (!flags.empty()) {
      reply.write_bulk_string("flags");
      write_simple_string_set(reply, flags);
    }
    if (!argument.children.empty()) write_argument_docs(reply, argument.children);
  }
}

void write_command_docs(ReplyWriter& reply, const Command& command) {
  reply.write_bulk_string(command.name);
  reply.write_map_header(3U + (command.syntax.empty() ? 0U : 1U) +
                         (command.subcommands.empty() ? 0U : 1U));
  reply.write_map_entry("summary", command.summary);
  reply.write_map_entry("since", command.since);
  reply.write_map_entry("group", get_group_names(command.group).name);
  if (!command.syntax.empty()) write_argument_docs(reply, parse_syntax(command.syntax));
  if (command.subcommands.empty()) return;
  reply.write_bulk_string("subcommands");
  reply.write_map_header(command.subcommands.size());
  for (const Command& subcommand : command.subcommands) write_command_docs(reply, subcommand);
}

CommandResult handle_command_info(Call& call) {
  const CommandList commands = find_requested_commands(call);
  call.reply.write_array_header(commands.size());
  for (const Command* command : commands) {
    command == nullptr ? call.reply.write_null() : write_command_info(call.reply, *command);
  }
  return {};
}

CommandResult handle_command(Call& call) {
  return call.arguments.size() > 1 ? reject_subcommand(call) : handle_command_info(call);
}

CommandResult handle_command_count(Call& call) {
  call.reply.write_size(find_requested_commands(call).size());
  return {};
}

CommandResult handle_command_docs(Call& call) {
  CommandList commands = find_requested_commands(call);
  std::erase(commands, nullptr);
  std::ranges::sort(commands, {}, &Command::index);
  commands.erase(std::ranges::unique(commands).begin(), commands.end());
  call.reply.write_map_header(commands.size());
  for (const Command* command : commands) write_command_docs(call.reply, *command);
  return {};
}

CommandResult handle_command_getkeys(Call& call) {
  const Arguments request = call.arguments.subspan(2);
  const Command* command = call.server().commands.find(request);
  if (command == nullptr) return fail("Invalid command specified");
  if (!command->accepts(request.size())) {
    return fail("Invalid number of arguments specified for command");
  }
  const KeyRange keys = find_keys(*command, request);
  if (keys.empty() && command->keys != KeySpec::counted) {
    return fail("The command has no key arguments");
  }
  call.reply.write_array_header(keys.size());
  for (const std::string_view key : keys) call.reply.write_bulk_string(key);
  return {};
}

constexpr std::string_view command_name_argument =
    "name: The name of a command. The default is every command.";

constexpr auto introspection_rows = std::to_array<Command>({
    {.name = "command",
     .handler = handle_command,
     .arity = -1,
     .group = Group::server,
     .summary = "Describes every command.",
     .reply = "An array with an entry for each command, as in Redis.",
     .complexity = "O(N) for N commands.",
     .example = R"(
> COMMAND
  1)  1) "lock"
      2) (integer) -3
...)"},
    {.name = "command|count",
     .handler = handle_command_count,
     .arity = 2,
     .group = Group::server,
     .summary = "Counts the commands, not including subcommands.",
     .reply = "The number of commands.",
     .complexity = "O(N) for N commands.",
     .example = R"(
> COMMAND COUNT
(integer) ...)"},
    {.name = "command|docs",
     .handler = handle_command_docs,
     .arity = -2,
     .group = Group::server,
     .syntax = "[name ...]",
     .summary = "Returns the documentation of commands, which redis-cli uses for its help and "
                "hints.",
     .arguments = command_name_argument,
     .reply = "A map of names to documentation, as in Redis.",
     .complexity = "O(N) for N commands.",
     .example = R"(
> COMMAND DOCS unlock
1# "unlock" =>
   1# "summary" => "Releases this owner's lease."
...)"},
    {.name = "command|info",
     .handler = handle_command_info,
     .arity = -2,
     .group = Group::server,
     .syntax = "[name ...]",
     .summary = "Returns the arity, flags, key positions and ACL categories of commands.",
     .arguments = command_name_argument,
     .reply = "An array with an entry for each command, as in Redis, or nil for an unknown "
              "name.",
     .complexity = "O(N) for N commands.",
     .example = R"(
> COMMAND INFO unlock
1)  1) "unlock"
    2) (integer) -3
...)"},
    {.name = "command|getkeys",
     .handler = handle_command_getkeys,
     .arity = -3,
     .group = Group::server,
     .syntax = "command [argument ...]",
     .summary = "Returns the keys among the arguments of a request.",
     .arguments = "command, argument: A complete request, which is not run.",
     .reply = "An array of keys.",
     .complexity = "O(N) for N arguments.",
     .example = R"(
> COMMAND GETKEYS MUNLOCK mover-1 KEYS 2 doc:1 doc:2
1) "doc:1"
2) "doc:2")"},
});

}  // namespace

CommandRows get_introspection_commands() { return introspection_rows; }

CommandResult reject_subcommand(Call& call) {
  return make_subcommand_error(call.command, call.arguments[1]);
}

}  // namespace holdfast
