#include "tests/unit/acl/fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(AclTest, ClientListReportsIdentityAndActivity) {
  for (const char* line : {"CLIENT SETNAME editor", "CLIENT SETINFO LIB-NAME ioredis",
                           "CLIENT SETINFO LIB-VER 5.4", "SELECT 3", "LOCK wiki:a holder"}) {
    wiki("{}", line);
  }
  server.advance(2s);
  wiki.send("LOCK wiki:a waiter BLOCK 0");
  server.advance(3s);
  EXPECT_EQ(ops("CLIENT LIST USER wiki").text,
            "id=2 addr=test:2 name=editor age=5 idle=3 flags=b db=3 sub=0 user=wiki "
            "lib-name=ioredis lib-ver=5.4\n");

  connect_as("ops")("SUBSCRIBE events");
  EXPECT_THAT(ops("CLIENT LIST TYPE pubsub").text,
              testing::MatchesRegex("id=3 [^\n]*flags=P[^\n]*\n"));
  wiki.disconnect();
  EXPECT_EQ(ops("CLIENT LIST ID 2").text, "");
}

TEST_F(AclTest, ClientListAndKillSpanMultipleSlices) {
  for (int i = 0; i < 300; ++i) connect_as("wiki");
  EXPECT_EQ(std::ranges::count(ops("CLIENT LIST").text, '\n'), 302);
  EXPECT_EQ(ops("CLIENT KILL TYPE normal"), 301);
  EXPECT_EQ(std::ranges::count(ops("CLIENT LIST").text, '\n'), 1);
}

TEST_F(AclTest, KilledClientIsDequeuedAndKeepsItsLease) {
  wiki("LOCK wiki:a holder");
  wiki.send("LOCK wiki:a waiter BLOCK 0");
  EXPECT_EQ(ops("CLIENT KILL ID 2 USER ops"), 0);
  EXPECT_EQ(ops("CLIENT KILL test:2"), "OK");
  server.run_until_idle();
  EXPECT_TRUE(wiki.is_closed());
  EXPECT_EQ(ops("LOCKINFO wiki:a").get_field("waiters"), 0);
  EXPECT_EQ(ops("GET wiki:a"), "holder");
  EXPECT_TRUE(ops("CLIENT KILL test:2").is_error_with("ERR No such client"));
}

TEST_F(AclTest, ClientThatKillsItselfReceivesOnlyTheKillReply) {
  EXPECT_EQ(ops("CLIENT KILL ID 1"), 0);
  ops.send_bytes("CLIENT KILL ID 1 SKIPME no\r\nPING\r\n");
  EXPECT_EQ(ops.receive(), 1);
  EXPECT_FALSE(ops.try_receive());
  EXPECT_TRUE(ops.is_closed());
}

TEST_F(AclTest, ClientListAcceptsSeveralIdsAndKeepsTheirOrder) {
  const std::string first_line = ops("CLIENT LIST ID 1").text;
  const std::string second_line = ops("CLIENT LIST ID 2").text;
  EXPECT_THAT(second_line, testing::StartsWith("id=2 "));
  EXPECT_EQ(ops("CLIENT LIST ID 2 99 0 -1 1").text, second_line + first_line);
  EXPECT_EQ(ops("CLIENT LIST ID 1 2 USER wiki").text, second_line);
  std::string unknown_ids;
  for (int id = 3; id < 300; ++id) unknown_ids += std::format("{} ", id);
  EXPECT_EQ(ops("CLIENT LIST ID {}2", unknown_ids).text, second_line);
  EXPECT_TRUE(ops("CLIENT LIST ID 1 x").is_error_with("ERR syntax error"));
}

TEST_F(AclTest, ClientKillFiltersByAgeAndMatchesNoReplica) {
  for (const char* type : {"master", "replica", "slave"}) {
    EXPECT_EQ(ops("CLIENT KILL TYPE {}", type), 0) << type;
  }
  server.advance(5s);
  const TestClient& newer = connect_as("wiki");
  EXPECT_EQ(ops("CLIENT KILL MAXAGE 6"), 0);
  EXPECT_EQ(ops("CLIENT KILL MAXAGE 5"), 1);
  EXPECT_TRUE(wiki.is_closed());
  EXPECT_FALSE(newer.is_closed());
}

TEST_F(AclTest, MalformedOrUnauthorizedClientKillClosesNoConnection) {
  for (const char* arguments :
       {"ID 0", "ID two", "ID 2 USER", "ID 2 0", "TYPE other", "LADDR x", "ID 1 ID 2"}) {
    EXPECT_TRUE(ops("CLIENT KILL {}", arguments).is_error_with("ERR syntax error")) << arguments;
  }
  EXPECT_TRUE(wiki("CLIENT KILL ID 1").is_error_with("NOPERM"));
  EXPECT_TRUE(wiki("CLIENT LIST").is_error_with("NOPERM"));
  server.run_until_idle();
  EXPECT_FALSE(ops.is_closed() || wiki.is_closed());
}

}  // namespace
}  // namespace holdfast::test
