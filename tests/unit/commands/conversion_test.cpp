// Holdfast's commands on a key that a string command created.
#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_P(RespVersionTest, LockOrTouchPutsStringKeyUnderRulesOfLock) {
  std::int64_t forced_count = 0;
  for (const char* request : {"LOCK k alice EX 30", "TOUCH k alice EX 30",
                              "MLOCK alice EX 30 KEYS 1 k", "MTOUCH alice EX 30 KEYS 1 k"}) {
    client_a("SETNX k alice");
    client_a("{}", request);
    EXPECT_EQ(client_a("TTL k"), 30) << request;
    client_a("DEL k");
    EXPECT_EQ(client_a("INFO").get_info_field("total_forced_releases"),
              std::to_string(++forced_count));
  }
}

TEST_P(RespVersionTest, TouchWithoutTtlLeavesStringKeyUnchanged) {
  expect_replies({{"SETNX k alice", "1"}, {"TOUCH k alice", "1"}, {"TTL k", "-1"}, {"DEL k", "1"}});
  EXPECT_EQ(client_a("INFO").get_info_field("total_forced_releases"), "0");
}

TEST_P(RespVersionTest, StringKeyAboveMaxTtlIsNotConverted) {
  client_a("SET k alice EX 172800");
  expect_errors({{"LOCK k alice EX 30", "--max-ttl"}, {"TOUCH k alice EX 30", "--max-ttl"}});
  expect_replies({{"TOUCH k alice", "1"}, {"EXPIRE k 60", "1"}, {"TOUCH k alice EX 30", "1"}});
}

TEST_P(RespVersionTest, CommandThatShortensNothingKeepsTtlOfPlainTouch) {
  client_a("SET k alice PX 2000");
  for (const char* request : {"SET k alice KEEPTTL", "PEXPIRE k 600 GT"}) {
    server.advance(1500ms);
    client_a("{}", request);
    expect_replies({{"TOUCH k alice", "1"}, {"PTTL k", "2000"}});
  }
}

}  // namespace
}  // namespace holdfast::test
