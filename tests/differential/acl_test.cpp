// Gives Holdfast and a real Redis the same ACL rules, and compares the permissions.
#include <algorithm>
#include <random>

#include <gmock/gmock.h>

#include "server/base/text.hpp"
#include "server/commands/command_table.hpp"
#include "server/dispatch/categories.hpp"
#include "server/dispatch/request_validation.hpp"
#include "tests/differential/reference_redis.hpp"

namespace holdfast::test {
namespace {

struct AclDifferentialTest : testing::Test {
  AclDifferentialTest() {
    for (const Reply& category : redis.client()("ACL CAT").elements) {
      redis_categories.push_back("@" + category.text);
    }
    for (const Reply& name : redis.client()("COMMAND LIST").elements) {
      redis_commands.push_back(name.text);
    }
    std::ranges::sort(redis_commands);
    for (const Command& command : get_command_registry().commands()) {
      // Redis's TOUCH is an unrelated command, and a container only reports unknown subcommands.
      if (command.name == "touch" || command.handler == reject_subcommand) continue;
      if (std::ranges::contains(redis_commands, command.name)) shared_commands.push_back(&command);
    }
  }

  template <typename Values>
  auto pick_element(const Values& values) {
    return values[random() % values.size()];
  }

  std::string generate_command_rule() {
    const std::string sign = random() % 2 == 0 ? "+" : "-";
    const std::string_view shared_name = pick_element(shared_commands)->name;
    switch (random() % 10) {
      case 0:
        return sign + "@all";
      case 1:
        return sign + pick_element(redis_commands);
      case 2:
        return pick_element(StringList{"+select|1", "+select|2", "-select", "-flushall", "-scan"});
      case 3:
        return sign + std::string(shared_name.substr(0, shared_name.find('|')));
      case 4:
        return sign + std::string(shared_name);
      default:
        return sign + pick_element(redis_categories);
    }
  }

  // Returns the user's line as ACL SAVE writes it.
  std::string set_redis_user(const std::string& rules) {
    EXPECT_EQ(redis.client()("ACL SETUSER app reset {}", rules), "OK");
    return redis.client()("ACL LIST")[0].text;
  }

  bool is_allowed_by_redis(const StringList& request) {
    StringList arguments{"ACL", "DRYRUN", "app"};
    arguments.append_range(request);
    const Reply reply = redis.client().call(arguments);
    EXPECT_FALSE(reply.is_error()) << reply;
    return reply == "OK";
  }

  static bool is_allowed_by_holdfast(const User& user, const StringList& request) {
    ClientState client(1, "test:1");
    client.set_user(std::make_shared<const User>(user));
    const std::vector<std::string_view> arguments(request.begin(), request.end());
    return check_permissions(client, {arguments, get_command_registry().find(arguments)})
        .has_value();
  }

  static StringList make_request(const Command& command) {
    std::string name(command.name);
    std::ranges::replace(name, '|', ' ');
    StringList request = split_arguments(name);
    request.resize(std::max<std::size_t>(request.size(), std::abs(command.arity)), "1");
    // EVAL needs its key, and Redis 7.0 needs one more argument for COMMAND GETKEYS.
    if (command.keys == KeySpec::counted || command.name == "command|getkeys") {
      request.emplace_back("1");
    }
    return request;
  }

  // The exception: +@connection does not allow these two.
  static bool is_connection_admin(const Command& command) {
    return command.name == "client|list" || command.name == "client|kill";
  }

  void compare_command_permissions(const std::string& line) {
    SCOPED_TRACE(line);
    const User user = parse_acl_file(line, names).at(0);
    for (const Command* command : shared_commands) {
      const StringList request = make_request(*command);
      const bool is_allowed = is_allowed_by_holdfast(user, request);
      if (!is_allowed && is_connection_admin(*command) && line.contains("+@connection")) continue;
      ASSERT_EQ(is_allowed, is_allowed_by_redis(request)) << command->name;
    }
    if (is_allowed_by_holdfast(user, {"PURGE"}) && check_forced_purge_permission(user)) {
      ASSERT_TRUE(is_allowed_by_redis({"FLUSHALL"}) && is_allowed_by_redis({"FLUSHDB"}));
    }
  }

  ReferenceRedis redis;
  const RuleNames names = make_rule_names(get_command_registry());
  StringList redis_categories;
  StringList redis_commands;
  std::vector<const Command*> shared_commands;
  std::mt19937 random{1 + static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
};

TEST_F(AclDifferentialTest, SharedCommandsHaveTheSameCategories) {
  ASSERT_GT(shared_commands.size(), 45);
  for (const Command* command : shared_commands) {
    const Reply reply = redis.client()("COMMAND INFO {}", command->name);
    StringList expected;
    for (const Reply& category : reply[0][6].elements) expected.push_back(category.text);
    if (is_connection_admin(*command)) std::erase(expected, "@connection");
    EXPECT_THAT(get_categories(*command), testing::UnorderedElementsAreArray(expected))
        << command->name;
  }
}

TEST_F(AclDifferentialTest, EveryRedisCommandAndCategoryIsAccepted) {
  for (const StringList& redis_names : {redis_commands, redis_categories}) {
    for (const std::string& name : redis_names) {
      EXPECT_NO_THROW(parse_acl_file(std::format("user app on +{0} -{0}", name), names)) << name;
    }
  }
}

TEST_F(AclDifferentialTest, RandomCommandRulesGiveTheSamePermissions) {
  for (int step = 0; step < 150; ++step) {
    std::string rules = step % 2 == 0 ? "on nopass ~* &*" : "on nopass ~* &* +@all";
    for (std::size_t count = 1 + random() % 6; count > 0; --count) {
      rules += " " + generate_command_rule();
    }
    const std::string saved_line = set_redis_user(rules);
    ASSERT_NO_FATAL_FAILURE(compare_command_permissions("user app " + rules));
    ASSERT_NO_FATAL_FAILURE(compare_command_permissions(saved_line));
  }
}

TEST_F(AclDifferentialTest, RandomKeyAndChannelRulesGiveTheSamePermissions) {
  const StringList rule_choices{"~a*",  "%R~a*", "%W~a*",  "%RW~b", "%R~b",          "%W~?",
                                "%R~?", "&a*",   "&[ab]1", "&b",    "resetchannels", "resetkeys"};
  for (int step = 0; step < 100; ++step) {
    std::string rules = "on nopass +@all";
    for (int count = 0; count < 4; ++count) rules += " " + pick_element(rule_choices);
    const User user = parse_acl_file(set_redis_user(rules), names).at(0);
    for (const std::string name : {"a", "a1", "a*", "b", "c"}) {
      SCOPED_TRACE(testing::Message() << rules << " with " << name);
      for (const StringList& request : std::vector<StringList>{{"GET", name},
                                                               {"PTTL", name},
                                                               {"SET", name, "v", "NX"},
                                                               {"SET", name, "v", "GET"},
                                                               {"MSET", "a", "v", name, "v"},
                                                               {"DEL", name},
                                                               {"PEXPIRE", name, "1"},
                                                               {"PUBLISH", name, "m"},
                                                               {"BLPOP", "a", name, "0"},
                                                               {"ZINTERSTORE", name, "2", "a", "b"},
                                                               {"ZINTERSTORE", "a", "1", name},
                                                               {"EVAL_RO", "", "1", name},
                                                               {"EVAL", "", "1", name}}) {
        ASSERT_EQ(is_allowed_by_holdfast(user, request), is_allowed_by_redis(request))
            << join(request, " ");
      }
      ASSERT_EQ(can_read_channel(user, name), is_allowed_by_redis({"SUBSCRIBE", name}));
      ASSERT_EQ(user.can_subscribe_to_pattern(name), is_allowed_by_redis({"PSUBSCRIBE", name}));
    }
  }
}

// Redis allows a command that reads only metadata, such as EXISTS or HLEN, with either rule.
// Holdfast requires %R~ for it.
TEST_F(AclDifferentialTest, ReadAndWriteRulesAllowTheSameCommands) {
  for (const std::string_view access : {"R", "W"}) {
    const User user =
        parse_acl_file(set_redis_user(std::format("on nopass +@all &* %{}~*", access)), names)
            .at(0);
    for (const Command* command : shared_commands) {
      const StringList request = make_request(*command);
      const bool is_allowed = is_allowed_by_holdfast(user, request);
      if (!is_allowed && access == "W" && command->has(flag::reads)) continue;
      // Redis 8.4 requires only %W~ for DELEX, which can compare the value.
      if (!is_allowed && command->name == "delex") continue;
      EXPECT_EQ(is_allowed, is_allowed_by_redis(request)) << command->name << " with " << access;
    }
  }
}

}  // namespace
}  // namespace holdfast::test
