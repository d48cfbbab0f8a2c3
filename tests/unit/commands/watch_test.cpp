#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {
namespace {

struct WatchTest : CommandTest {
  Reply delete_in_multi() {
    client_a("MULTI");
    client_a("UNLINK k");
    return client_a("EXEC");
  }
};

TEST_F(WatchTest, ReleaseAfterExpiryLeavesNextHolder) {
  client_a("SET k alice NX PX 100");
  client_a("WATCH k");
  server.advance(101ms);
  EXPECT_EQ(client_b("SET k bob NX PX 100"), "OK");
  EXPECT_EQ(delete_in_multi(), "nil");
  EXPECT_EQ(client_a("GET k"), "bob");
  EXPECT_EQ(delete_in_multi(), "[1]") << "EXEC ends the watch";
}

TEST_F(WatchTest, EveryKindOfWriteAbortsExec) {
  const std::vector<std::pair<std::string, StringList>> cases{
      {"PING", {"SET k v", "DEL k"}},
      {"SET k v", {"SET k v"}},
      {"SET k v EX 9", {"EXPIRE k 9"}},
      {"LOCK k a EX 9", {"TOUCH k a EX 10"}},
      {"LOCK k a SHARED", {"LOCK k b SHARED", "UNLOCK k a"}},
      {"HSET k f 1", {"HSET k f 1"}},
      {"ZADD k 1 m", {"ZADD k 2 m"}}};
  for (const auto& [setup, writes] : cases) {
    client_b("{}", setup);
    client_a("WATCH k");
    for (const std::string& write : writes) client_b("{}", write);
    EXPECT_EQ(delete_in_multi(), "nil") << writes[0];
    client_b("REVOKE k NOW");
  }
}

TEST_F(WatchTest, OnlyExpiryAfterWatchAbortsExec) {
  client_a("SET k v PX 100");
  client_a("WATCH k");
  server.clock.advance(101ms);
  EXPECT_EQ(delete_in_multi(), "nil");

  client_a("SET k v PX 100");
  server.clock.advance(101ms);
  client_a("WATCH k");
  EXPECT_EQ(delete_in_multi(), "[0]");
}

TEST_F(WatchTest, FailedWatchAbortsNextExec) {
  client_a("SET k v");
  for (std::size_t i = 0; i < limits::max_watched_keys; ++i) client_a("WATCH other{}", i);
  EXPECT_TRUE(client_a("WATCH k").is_error_with("ERR", "limit of 1000 keys"));
  EXPECT_TRUE(delete_in_multi().is_error_with("EXECABORT", "WATCH"));
  EXPECT_EQ(delete_in_multi(), "[1]");
}

TEST_F(WatchTest, DisconnectionFreesWatches) {
  const std::string used_memory = client_a("INFO memory").get_info_field("used_memory");
  client_b("WATCH k l");
  EXPECT_NE(client_a("INFO memory").get_info_field("used_memory"), used_memory);
  client_b.disconnect();
  EXPECT_EQ(client_a("INFO memory").get_info_field("used_memory"), used_memory);
}

}  // namespace
}  // namespace holdfast::test
