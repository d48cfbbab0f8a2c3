// TYPE, and the commands on the whole keyspace in scripts.
#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_P(RespVersionTest, EveryKindOfLeaseHasTheTypeString) {
  EXPECT_EQ(client_a("TYPE k").type, '+');
  for (const char* request :
       {"SET k v PX 10", "LOCK k o PX 10", "LOCK k o PX 10 SHARED", "LOCK k o PX 10 LIMIT 2"}) {
    SCOPED_TRACE(request);
    expect_replies({{"TYPE k", "none"}, {"SCAN 0 TYPE string", "[0, []]"}});
    client_a("{}", request);
    expect_replies({{"TYPE k", "string"},
                    {"SCAN 0 TYPE STRING", "[0, [k]]"},
                    {"SCAN 0 TYPE hash", "[0, []]"},
                    {"SCAN 0 TYPE stream", "[0, []]"}});
    server.clock.advance(11ms);
  }
}

TEST(KeyType, UnknownKeyIsAStringUntilTheGracePeriodEnds) {
  TestServer server({.grace = 1s});
  TestClient& client = server.connect();
  EXPECT_EQ(client("TYPE k"), "string");
  EXPECT_EQ(client.call({"EVAL", "return redis.call('type', KEYS[1]).ok", "1", "k"}), "string");
  server.advance(1001ms);
  EXPECT_EQ(client("TYPE k"), "none");
}

TEST_P(RespVersionTest, ScanAcceptsRepeatedOptionsAndAnyUnsignedCursor) {
  acquire_lock("k o");
  expect_replies({{"SCAN 0 MATCH x COUNT 1 TYPE set MATCH k COUNT 9 TYPE string", "[0, [k]]"},
                  {"SCAN 18446744073709551615", "[0, []]"}});
  expect_errors({{"SCAN 18446744073709551616", "invalid cursor"}, {"SCAN -1", "invalid cursor"}});
}

TEST_P(RespVersionTest, ScriptListsTheDatabaseThatItSelects) {
  client_b("SELECT 3");
  client_b("LOCK k o");
  client_b("LOCK expired o PX 1");
  server.clock.advance(2ms);
  const std::string script =
      "redis.call('select', 3) return {redis.call('keys', '*'), redis.call('scan', 0), "
      "redis.call('dbsize'), redis.call('type', 'k'), redis.call('echo', 'e')}";
  EXPECT_EQ(client_a.call({"EVAL", script, "0"}), "[[k], [0, [k]], 1, string, e]");
  EXPECT_EQ(client_a("DBSIZE"), 0);

  client_a("MULTI");
  client_a.call({"EVAL", script, "0"});
  client_a("DBSIZE");
  EXPECT_EQ(client_a("EXEC"), "[[[k], [0, [k]], 1, string, e], 0]");
}

}  // namespace
}  // namespace holdfast::test
