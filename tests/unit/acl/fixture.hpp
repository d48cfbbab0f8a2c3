#pragma once

#include <format>

#include <gmock/gmock.h>

#include "server/commands/command_table.hpp"
#include "server/dispatch/categories.hpp"
#include "tests/support/test_server.hpp"

namespace holdfast::test {

using namespace std::chrono_literals;

// A server with an administrator, `ops`, and a user `wiki` that is restricted to the keys wiki:*.
struct AclTest : testing::Test {
  static constexpr std::string_view wiki_rules = "on >pw ~wiki:* &* +@all -@dangerous";

  void load_acl(std::string_view rules, std::string_view extra_lines = "") {
    server.state.users.replace(parse_acl_file(
        std::format("user ops on >pw ~* &* +@all\nuser wiki {}\n{}", rules, extra_lines),
        make_rule_names(get_command_registry())));
    server.queues.revalidate_all();
    server.run_until_idle();
  }
  TestClient& connect_as(std::string_view user_name) {
    TestClient& client = server.connect();
    EXPECT_EQ(client("AUTH {} pw", user_name), "OK");
    return client;
  }

  TestServer server;
  TestClient& ops = (load_acl(wiki_rules), connect_as("ops"));
  TestClient& wiki = connect_as("wiki");
};

}  // namespace holdfast::test
