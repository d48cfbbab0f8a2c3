// Tests how Redis's string commands interact with leases. tests/differential compares their other
// behaviour with Redis.
#include <sstream>

#include "server/base/logging.hpp"
#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {
namespace {

struct StringCommandTest : CommandTest {
  std::int64_t get_token(std::string_view key) {
    return client_a("LOCKINFO {}", key).get_field("holders")[0].get_field("token").integer();
  }
  std::string take_log() { return std::exchange(log, {}).str(); }

  std::ostringstream log;
  logging::ScopedRedirect redirect{log};
};

TEST_F(StringCommandTest, SetAndLockExcludeEachOther) {
  ASSERT_EQ(client_a("SET by-set alice NX PX 100"), "OK");
  ASSERT_TRUE(client_a("LOCK by-lock alice PX 100").is_integer());
  EXPECT_EQ(client_b("LOCK by-set bob"), "nil");
  EXPECT_EQ(client_b("SET by-lock bob NX PX 100"), "nil");
  EXPECT_EQ(client_b("MGET by-set by-lock free"), "[alice, alice, nil]");
  EXPECT_EQ(client_a("UNLOCK by-set alice"), 1);
  server.advance(101ms);
  EXPECT_EQ(client_b("EXISTS by-set by-lock"), 0);
}

TEST_F(StringCommandTest, SameValueRenewsAndDifferentValueGrantsNewLease) {
  client_a("SET k alice PX 100");
  const std::int64_t first_token = get_token("k");
  EXPECT_EQ(client_a("SET k alice PX 500"), "OK");
  EXPECT_EQ(get_token("k"), first_token);
  server.advance(200ms);
  EXPECT_EQ(client_a("SET k bob XX KEEPTTL GET"), "alice");
  EXPECT_GT(get_token("k"), first_token);
  EXPECT_EQ(client_a("PTTL k"), 300);
}

TEST_F(StringCommandTest, ConditionsCompareTheOwner) {
  EXPECT_EQ(client_a("SET k alice IFEQ alice"), "nil");
  EXPECT_EQ(client_a("SET k alice IFNE bob"), "OK");
  EXPECT_EQ(client_a("SET k bob IFNE alice"), "nil");
  EXPECT_EQ(client_a("SET k bob IFEQ carol GET"), "alice");
  EXPECT_EQ(client_a("SET k bob IFEQ alice PX 100"), "OK");
  EXPECT_EQ(client_a("DELEX k IFEQ alice"), 0);
  EXPECT_EQ(client_a("DELEX k IFNE bob"), 0);
  EXPECT_EQ(client_a("DELIFEQ k alice"), 0);
  for (const char* release : {"DELEX k IFEQ bob", "DELEX k IFNE x", "DELEX k", "DELIFEQ k bob"}) {
    client_a("SET k bob");
    EXPECT_EQ(client_a("{}", release), 1) << release;
    EXPECT_EQ(client_a("{}", release), 0) << release;
  }
}

TEST_F(StringCommandTest, WaiterIsGrantedAtShortenedDeadline) {
  client_a("SET k alice EX 3600");
  client_b.send("LOCK k bob BLOCK 0");
  EXPECT_EQ(client_a("PEXPIRE k 10"), 1);
  server.advance(10ms);
  EXPECT_FALSE(client_b.try_receive());
  server.advance(1ms);
  EXPECT_TRUE(client_b.receive().is_integer());
}

TEST_F(StringCommandTest, DuplicateKeyInDelDoesNotReleaseGrantedWaiter) {
  client_a("SET k alice");
  client_b.send("LOCK k bob BLOCK 0");
  EXPECT_EQ(client_a("DEL k k"), 1);
  EXPECT_TRUE(client_b.receive().is_integer());
  EXPECT_EQ(client_a("GET k"), "bob");
}

TEST_F(StringCommandTest, SetAndDelPublishKeyspaceEvents) {
  client_b("SUBSCRIBE __keyspace@0__:k");
  client_a("SET k alice PX 100");
  client_a("SET k alice PX 100");
  client_a("DEL k");
  EXPECT_EQ(client_b.receive()[2], "granted");
  EXPECT_EQ(client_b.receive()[2], "released");
}

TEST_F(StringCommandTest, LeaseWithoutExpiryPersistsAndIsCounted) {
  client_a("SETNX k alice");
  client_a("SET once-short alice PX 5");
  client_a("SET once-short alice");
  server.advance(1000h);
  EXPECT_EQ(client_a("TTL k"), -1);
  EXPECT_EQ(client_a("INFO").get_info_field("leases_with_no_expiry"), "2");
  EXPECT_EQ(client_a("EXPIRE k 1"), 1);
  EXPECT_EQ(client_a("INFO").get_info_field("leases_with_no_expiry"), "1");
  server.advance(1001ms);
  EXPECT_EQ(client_a("KEYS *"), "[once-short]");
}

TEST_F(StringCommandTest, SharedOrLimitedKeyReturnsWrongtype) {
  client_a("LOCK k reader SHARED");
  client_a("LOCK l worker LIMIT 1");
  client_a("SET s alice");
  for (const char* request :
       {"GET k", "GET l", "SET k v", "SET k v NX", "MGET s k", "MSET s v k v", "DEL s k",
        "DELIFEQ k reader", "EXISTS k", "EXPIRE k 1", "TTL k", "GETRANGE k 0 1"}) {
    EXPECT_TRUE(client_a("{}", request).is_error_with("WRONGTYPE")) << request;
  }
  EXPECT_EQ(client_a("GET s"), "alice");
}

TEST_F(StringCommandTest, RevokedLeaseCannotBeExtended) {
  client_a("SET k alice PX 100");
  client_a("REVOKE k");
  server.advance(50ms);
  EXPECT_EQ(client_a("SET k alice IFEQ alice PX 100"), "nil");
  EXPECT_EQ(client_a("PEXPIRE k 100"), 0);
  for (const char* request : {"SET k alice PX 100", "SET k alice XX GET PX 100", "MSET k alice",
                              "EVAL redis.call('pexpire',KEYS[1],100)return(1) 1 k"}) {
    EXPECT_TRUE(client_a("{}", request).is_error_with("ERR", "revoked")) << request;
  }
  EXPECT_EQ(client_a("PTTL k"), 50);
  EXPECT_EQ(client_a("PEXPIRE k 20"), 1);
  EXPECT_EQ(client_a("TOUCH k alice"), 0);
}

TEST_F(StringCommandTest, EndingOrShorteningLockLeaseWithoutOwnerIsLogged) {
  for (const char* request : {"DEL k", "UNLINK k other", "DELEX k", "DELEX k IFNE bob", "SET k bob",
                              "MSET k bob", "PEXPIRE k 10", "EXPIRE k 0"}) {
    client_a("LOCK k alice EX 30");
    EXPECT_FALSE(client_b("{}", request).is_error());
    EXPECT_NE(take_log().find("of key 'k', owner 'alice'"), std::string::npos) << request;
    client_a("DELIFEQ k alice");
    client_a("DELIFEQ k bob");
  }
}

TEST_F(StringCommandTest, ChangeWithOwnerOrToStringKeyIsNotLogged) {
  for (const char* request : {"DELEX k IFEQ alice", "SET k bob IFEQ alice", "SET k alice PX 1",
                              "EXPIRE k 60", "SET k bob NX"}) {
    client_a("LOCK k alice EX 30");
    EXPECT_FALSE(client_b("{}", request).is_error());
    client_a("DELIFEQ k alice");
    client_a("DELIFEQ k bob");
  }
  for (const char* request : {"SET k alice EX 30", "PEXPIRE k 5", "SET k bob", "DEL k"}) {
    EXPECT_FALSE(client_a("{}", request).is_error());
  }
  EXPECT_EQ(take_log(), "");
}

TEST_F(StringCommandTest, InvalidRequestsReportCauseAndHaveNoEffect) {
  client_a("SET k alice PX 100");
  EXPECT_TRUE(client_a("PEXPIRE k {}", INT64_MAX).is_error_with("ERR invalid expire time"));
  EXPECT_TRUE(client_a("SET k alice PXAT 0").is_error_with("ERR invalid expire time"));
  EXPECT_TRUE(client_a("SET k alice NX IFEQ alice").is_error_with("ERR syntax error"));
  EXPECT_TRUE(client_a("DELEX k IFDEQ 1").is_error_with("ERR syntax error", "IFDEQ"));
  EXPECT_TRUE(client_a.call({"SET", "", "v"}).is_error_with("ERR the key is empty"));
  EXPECT_TRUE(
      client_a("MSET k bob l {}", std::string(1025, 'v')).is_error_with("ERR the value", "1024"));
  EXPECT_EQ(client_a("GET k"), "alice");
  EXPECT_EQ(client_a("PTTL k"), 100);
}

TEST(StringsAtMemoryLimit, GrantsFailAndRenewalsSucceed) {
  TestServer server({.settings = {.max_memory = 4 * limits::mib}});
  TestClient& client_a = server.connect();
  const std::string value(1000, 'v');
  for (int i = 0; client_a("SET k{} {} NX PX 100", i, value) == "OK"; ++i) ASSERT_LT(i, 10'000);
  EXPECT_TRUE(client_a("SET new v NX PX 100").is_error_with("OOM"));
  EXPECT_TRUE(client_a("EVAL redis.call('set',KEYS[1],'v')return(1) 1 new").is_error_with("OOM"));
  EXPECT_EQ(client_a("SET k0 {} PX 200", value), "OK");
}

}  // namespace
}  // namespace holdfast::test
