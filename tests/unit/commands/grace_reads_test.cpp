// In a grace period, a key with no known holder never reads as free, and no write to it appears to
// succeed.
#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {
namespace {

struct UnknownHolderTest : testing::Test {
  Reply run_script(const char* script) { return client.call({"EVAL", script, "1", "k", "v"}); }

  TestServer server{{.grace = 10s}};
  TestClient& client = server.connect();
};

TEST_F(UnknownHolderTest, KeyReadsAsHeldUntilGracePeriodEnds) {
  server.advance(4001ms);
  EXPECT_EQ(client("EXISTS k l"), 2);
  EXPECT_EQ(client("TTL k"), 6);
  EXPECT_EQ(client("PTTL k"), 6000);
  EXPECT_EQ(client("GET k"), "<grace-period>");
  EXPECT_EQ(client("MGET k l"), "[<grace-period>, <grace-period>]");
  EXPECT_EQ(client("GETRANGE k 1 5"), "<grace-period>");

  server.advance(5999ms);
  EXPECT_EQ(client("TTL k"), 1);
  EXPECT_EQ(client("PTTL k"), 1);

  server.advance(1ms);
  EXPECT_EQ(client("EXISTS k l"), 0);
  EXPECT_EQ(client("TTL k"), -2);
  EXPECT_EQ(client("GET k"), "nil");
  EXPECT_EQ(client("GETRANGE k 1 5"), "");
}

TEST_F(UnknownHolderTest, ScriptSeesExistingKeyWithNilValue) {
  server.advance(4001ms);
  EXPECT_EQ(run_script("local k = KEYS[1] return {redis.call('exists', k), redis.call('ttl', k), "
                       "redis.call('pttl', k), redis.call('get', k), redis.call('mget', k), "
                       "#redis.call('getrange', k, 0, -1)}"),
            "[1, 6, 6000, nil, [nil], 0]");
}

TEST_F(UnknownHolderTest, MultiSeesPlaceholderExceptInItsScripts) {
  client("MULTI");
  client("GET k");
  client("SETNX k v");
  run_script("return redis.call('get', KEYS[1])");
  client("GET k");
  EXPECT_EQ(client("EXEC"), "[<grace-period>, 0, nil, <grace-period>]");
}

TEST_F(UnknownHolderTest, WriteReturnsTryagainUnlessItsReplyCanReportConflict) {
  for (const char* request :
       {"SET k v NX PX 100", "SET k v IFEQ v", "SET k v IFEQ <grace-period>"}) {
    EXPECT_EQ(client("{}", request), "nil") << request;
  }
  for (const char* request : {"SETNX k v", "MSETNX k v l v", "EXPIRE k 5", "DEL k", "DEL k l",
                              "DELEX k IFNE v", "DELIFEQ k <grace-period>"}) {
    EXPECT_EQ(client("{}", request), 0) << request;
  }
  for (const char* request : {"SET k v PX 100", "SET k v NX GET", "SET k v IFNE w", "MSET k v",
                              "SET k v XX", "SET k v XX GET", "SET k v IFEQ v GET", "SET k v GET",
                              "EVAL redis.call('set',KEYS[1],'v','nx')return(1) 1 k"}) {
    EXPECT_TRUE(client("{}", request).is_error_with("TRYAGAIN", "grace")) << request;
  }
  server.advance(10001ms);
  EXPECT_EQ(client("SET k v NX PX 100"), "OK");
}

TEST_F(UnknownHolderTest, ScriptCannotAppearToRenewKeyThatItFoundWithExists) {
  EXPECT_TRUE(run_script("if redis.call('exists', KEYS[1]) == 0 then return 0 end "
                         "redis.call('pexpire', KEYS[1], 60000) return 1")
                  .is_error_with("TRYAGAIN", "grace"));
  EXPECT_EQ(run_script("return {redis.call('del', KEYS[1]), redis.call('pexpire', KEYS[1], 0)}"),
            "[0, 0]");
}

TEST_F(UnknownHolderTest, PlaceholderIsNeverGrantedLease) {
  EXPECT_TRUE(client("TOUCH k <grace-period> TOKEN 7").is_error_with("ERR", "reserved"));
  server.advance(10001ms);
  for (const char* request :
       {"LOCK k <grace-period>", "LOCK k <grace-period> SHARED BLOCK 0",
        "MLOCK <grace-period> KEYS 1 k", "SET k <grace-period>", "SETNX k <grace-period>",
        "MSET l v k <grace-period>", "MSETNX l v k <grace-period>"}) {
    EXPECT_TRUE(client("{}", request).is_error_with("ERR", "reserved")) << request;
  }
  EXPECT_EQ(client("DBSIZE"), 0);
  EXPECT_TRUE(client("LOCK k <grace-period>2").is_integer());
}

}  // namespace
}  // namespace holdfast::test
