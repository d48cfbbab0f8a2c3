#include "server/dispatch/reference.hpp"

#include <algorithm>
#include <format>

#include "server/base/text.hpp"
#include "server/dispatch/categories.hpp"

namespace holdfast {
namespace {

constexpr std::string_view introduction = R"(# Commands

<!-- Generated from the rows in server/commands/ by `./dev docs`. Do not edit. -->

Command and option names are case-insensitive, and options may come in any order. A *map* is a RESP3
map, or a flat array in RESP2. [Leases](leases.md) defines the terms and the fields of the maps, and
[Limits](limits.md) lists the size limits and the errors.

The examples show the output of `redis-cli -3` against an empty server, and `...` stands for the rest of
a reply. The test suite runs each of them on a stopped clock, so your tokens and times will differ.
The stated complexity of a command on one key is for an exclusive lease; with SHARED or LIMIT, a
grant or a release takes O(log H) for H holders.

| Group | Commands |
|---|---|
)";

std::string format_title(const Command& command) {
  std::string title = to_upper(command.name);
  std::ranges::replace(title, '|', ' ');
  return title;
}

std::string format_link(const Command& command) {
  std::string anchor(command.name);
  std::ranges::replace(anchor, '|', '-');
  return std::format("[{}](#{})", format_title(command), anchor);
}

std::string format_section(const Command& command) {
  std::string text =
      std::format("\n### {0}\n\n    {0}{1}{2}\n\n{3}\n\n", format_title(command),
                  command.syntax.empty() ? "" : " ", command.syntax, command.summary);
  if (!command.arguments.empty()) {
    text += "| Argument | Meaning |\n|---|---|\n";
    for (const std::string_view line : split_lines(command.arguments)) {
      const std::size_t colon = line.find(": ");
      text += std::format("| `{}` | {} |\n", line.substr(0, colon), line.substr(colon + 2));
    }
    text += '\n';
  }
  text += std::format("- Reply: {}\n- Complexity: {}\n- ACL categories: {}\n\n```\n", command.reply,
                      command.complexity, join(get_categories(command), ", "));
  for (const std::string_view line : split_lines(command.example))
    text += std::format("{}\n", line);
  return text + "```\n";
}

}  // namespace

std::string format_command_reference(const CommandRegistry& registry) {
  std::string index(introduction);
  std::string sections;
  // A row without a reply only groups its subcommands.
  auto documented = registry.commands() | std::views::filter([](const Command& command) {
                      return !command.reply.empty();
                    });
  const auto is_same_group = [](const Command& a, const Command& b) { return a.group == b.group; };
  for (const auto& group : documented | std::views::chunk_by(is_same_group)) {
    const std::string_view heading = get_group_names(group.front().group).heading;
    std::vector<std::string> links;
    sections += std::format("\n## {}\n", heading);
    for (const Command& command : group) {
      links.push_back(format_link(command));
      sections += format_section(command);
    }
    index += std::format("| {} | {} |\n", heading, join(links, ", "));
  }
  return index + sections;
}

}  // namespace holdfast
