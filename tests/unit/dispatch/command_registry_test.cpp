#include "server/dispatch/command_registry.hpp"

#include <deque>
#include <format>

#include <gtest/gtest.h>

#include "server/base/text.hpp"
#include "server/dispatch/categories.hpp"

namespace holdfast::test {
namespace {

// Many more commands than Holdfast has. Their names are long, and differ only in the middle.
struct CommandRegistryTest : testing::Test {
  static constexpr std::size_t generated_count = 300;

  std::vector<Command> make_rows() {
    std::vector<Command> result;
    result.reserve(generated_count);
    for (std::size_t i = 0; i < generated_count; ++i) {
      result.push_back({.name = names.emplace_back(std::format("zrange{:03}byscore", i))});
    }
    for (const char* name : {"eval_ro", "get", "client", "client|id", "client|list"}) {
      result.push_back({.name = name});
    }
    return result;
  }
  std::string_view find_name(std::initializer_list<std::string_view> arguments) const {
    const Command* command = registry.find(arguments);
    return command != nullptr ? command->name : "unknown";
  }

  std::deque<std::string> names;
  const std::vector<Command> rows = make_rows();
  const CommandRegistry registry{std::array{std::span(rows)}};
};

TEST_F(CommandRegistryTest, FindsEveryNameInEitherCase) {
  for (const std::string& name : names) {
    EXPECT_EQ(find_name({name}), name);
    EXPECT_EQ(find_name({to_upper(name)}), name);
  }
  EXPECT_EQ(find_name({"gEt"}), "get");
  EXPECT_EQ(find_name({"EVAL_RO"}), "eval_ro");
}

TEST_F(CommandRegistryTest, RejectsNamesThatOnlyPackToTheSameNumber) {
  EXPECT_EQ(pack_keyword("zrange999byscore"), pack_keyword("zrange000byscore"));
  EXPECT_EQ(pack_keyword("eval\x7fro"), pack_keyword("eval_ro"));
  for (const char* name : {"zrange999byscore", "eval\x7fro", "", "ge", "gett"}) {
    EXPECT_EQ(find_name({name}), "unknown") << name;
  }
}

TEST_F(CommandRegistryTest, ResolvesASubcommandOrFallsBackToItsParent) {
  EXPECT_EQ(find_name({"CLIENT", "List"}), "client|list");
  EXPECT_EQ(find_name({"CLIENT", "other"}), "client");
  EXPECT_EQ(registry.find_by_name("CLIENT|ID")->name, "client|id");
  EXPECT_EQ(registry.find_by_name("client|other"), nullptr);
}

TEST_F(CommandRegistryTest, AclRulesApplyToCommandsAtAnyIndex) {
  const std::vector<User> users =
      parse_acl_file("user a on +@all -client +client|id\nuser b +get", make_rule_names(registry));
  const auto can_run = [&](std::size_t user_index, std::string_view name) {
    return users.at(user_index).commands.contains(registry.find_by_name(name)->index);
  };
  EXPECT_TRUE(can_run(0, "get"));
  EXPECT_TRUE(can_run(0, "client|id"));
  EXPECT_FALSE(can_run(0, "client|list"));
  EXPECT_FALSE(users[0].commands.is_all());
  EXPECT_TRUE(can_run(1, "get"));
  EXPECT_FALSE(can_run(1, "client|id"));
  EXPECT_FALSE(can_run(1, names.front()));
}

}  // namespace
}  // namespace holdfast::test
