// Runs the example of every command in the reference, and compares the replies as redis-cli would
// print them.
#include <format>

#include <gtest/gtest.h>

#include "server/base/text.hpp"
#include "server/commands/command_table.hpp"
#include "server/dispatch/syntax.hpp"
#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

bool is_aggregate(const Reply& reply) { return std::string_view("*%~>").contains(reply.type); }

std::string format_like_redis_cli(const Reply& reply, std::size_t indent = 0);

std::string format_aggregate(const Reply& reply, std::size_t indent) {
  const bool is_map = reply.type == '%';
  const std::size_t count = reply.elements.size() / (is_map ? 2 : 1);
  if (count == 0) return "(empty array)\n";
  const std::size_t width = std::to_string(count).size();
  const std::size_t inner_indent = indent + width + 2;
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    text += std::format("{:>{}}{} ", i + 1, width + (i == 0 ? 0 : indent),
                        is_map ? '#' : (reply.type == '~' ? '~' : ')'));
    const Reply& value = reply[is_map ? 2 * i + 1 : i];
    if (is_map) {
      text += std::format("\"{}\" =>", reply[2 * i].text);
      text += is_aggregate(value) ? '\n' + std::string(inner_indent, ' ') : " ";
    }
    text += format_like_redis_cli(value, inner_indent);
  }
  return text;
}

std::string format_like_redis_cli(const Reply& reply, std::size_t indent) {
  if (is_aggregate(reply)) return format_aggregate(reply, indent);
  if (reply.is_nil()) return "(nil)\n";
  if (reply.is_integer()) return std::format("(integer) {}\n", reply.text);
  if (reply.is_error()) return std::format("(error) {}\n", reply.text);
  if (reply.type == ',') return std::format("(double) {}\n", reply.text);
  if (reply.type == '$') return std::format("\"{}\"\n", reply.text);
  if (reply.type != '=') return reply.text + '\n';
  std::string text = reply.text.substr(std::size("txt:") - 1);
  std::erase(text, '\r');
  return text;
}

void run_example(const Command& command) {
  const bool is_sentinel = command.name.starts_with("sentinel");
  TestServer server({.settings = {.max_memory = limits::mib,
                                  .cluster_name = is_sentinel ? "holdfast" : "",
                                  .config = {{"max-ttl", "24h"}}}});
  if (is_sentinel) server.state.node.set_active_address(Address{"127.0.0.1", "6479"});
  TestClient& client = server.connect("127.0.0.1:50001");
  ASSERT_EQ(client("HELLO 3").get_field("proto"), 3);

  const std::vector<std::string_view> lines = split_lines(command.example);
  for (auto line = lines.begin(); line != lines.end();) {
    ASSERT_TRUE(line->starts_with("> ")) << *line;
    client.send_bytes(std::format("{}\r\n", line->substr(2)));
    std::string actual = format_like_redis_cli(client.receive());
    std::string expected;
    for (++line; line != lines.end() && !line->starts_with("> "); ++line) {
      expected.append(*line).append("\n");
    }
    if (expected.ends_with("...\n")) {
      expected.resize(expected.size() - 4);
      actual.resize(std::min(actual.size(), expected.size()));
    }
    EXPECT_EQ(actual, expected);
  }
}

TEST(CommandReference, EveryExampleProducesItsReplies) {
  for (const Command& command : get_command_registry().commands()) {
    if (command.handler == reject_subcommand) continue;
    SCOPED_TRACE(command.name);
    std::string request = "\n> " + to_upper(command.name);
    std::ranges::replace(request, '|', ' ');
    EXPECT_TRUE(command.example.contains(request)) << "the example does not call the command";
    run_example(command);
  }
}

void expect_arguments_described(const std::vector<ArgumentDoc>& arguments,
                                const std::string& described_names) {
  for (const ArgumentDoc& argument : arguments) {
    expect_arguments_described(argument.children, described_names);
    if (!argument.children.empty()) continue;
    const std::string_view name = argument.token.empty() ? argument.name : argument.token;
    EXPECT_TRUE(described_names.contains(std::format(" {},", name))) << name;
  }
}

TEST(CommandReference, EveryArgumentOfEveryCommandIsDescribed) {
  for (const Command& command : get_command_registry().commands()) {
    if (command.handler == reject_subcommand) continue;
    SCOPED_TRACE(command.name);
    EXPECT_FALSE(command.reply.empty());
    std::string described_names;
    for (const std::string_view line : split_lines(command.arguments)) {
      described_names += std::format(" {},", line.substr(0, line.find(": ")));
    }
    expect_arguments_described(parse_syntax(command.syntax), described_names);
  }
}

}  // namespace
}  // namespace holdfast::test
