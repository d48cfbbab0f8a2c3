// A script or an EXEC that one of Holdfast's own limits refuses has no effect at all.
#include <random>

#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {
namespace {

constexpr std::string_view refused_request = "LOCK refused a EX 86401";

struct RollbackTest : CommandTest {
  Reply run_in_multi(const StringList& requests) {
    client_a("MULTI");
    for (const std::string& request : requests) client_a("{}", request);
    return client_a("EXEC");
  }

  // Describes all that a client can observe of the keys k0 to k3.
  std::string describe_keys() {
    std::string text = client_a("INFO leases").text;
    // This counts requests, like the command statistics, so it is not rolled back.
    const std::size_t offset = text.find("total_refusals");
    text.erase(offset, text.find('\n', offset) - offset);
    for (int key = 0; key < 4; ++key) {
      for (const char* request : {"LOCKINFO k@", "PTTL k@", "HGETALL k@", "SMEMBERS k@",
                                  "ZRANGE k@ 0 -1 WITHSCORES", "LRANGE k@ 0 -1"}) {
        text += client_a("{}", substitute(request, '@', key)).to_string();
      }
    }
    return text;
  }

  std::string draw_write() {
    const StringList requests{"LOCK k@ o# PX 9#0",
                              "LOCK k@ o# PX 9#0 SHARED",
                              "LOCK k@ o# PX 9#0 LIMIT 2 LABEL l#",
                              "LOCK k@ o# LABEL l#",
                              "TOUCH k@ o# PX 1#00",
                              "UNLOCK k@ o#",
                              "REVOKE k@",
                              "REVOKE k@ NOW",
                              "SET k@ o# PX 5#0",
                              "SET k@ # EX 9#000000000",
                              "INCR k@",
                              "DEL k@",
                              "PEXPIRE k@ 1#",
                              "PEXPIRE k@ 1#000",
                              "HSET k@ f# #",
                              "HDEL k@ f#",
                              "SADD k@ m#",
                              "ZADD k@ # m#",
                              "ZREM k@ m#",
                              "RPUSH k@ e#",
                              "LPOP k@",
                              "PURGE MATCH k@ FORCE"};
    const std::string request = substitute(requests[random() % requests.size()], '@', random() % 4);
    return substitute(request, '#', random() % 3);
  }

  static std::string substitute(std::string text, char placeholder, auto digit) {
    std::ranges::replace(text, placeholder, static_cast<char>('0' + digit));
    return text;
  }

  std::mt19937 random{1};
};

TEST_F(RollbackTest, RefusedExecLeavesRandomKeysUnchanged) {
  for (int round = 0; round < 1500; ++round) {
    client_a("{}", draw_write());
    server.advance(Duration(random() % 100));
    const std::string before = describe_keys();
    StringList requests(1 + random() % 8);
    std::ranges::generate(requests, [&] { return draw_write(); });
    requests.emplace_back(refused_request);
    ASSERT_TRUE(run_in_multi(requests).is_error_with("EXECABORT"));
    ASSERT_EQ(describe_keys(), before) << testing::PrintToString(requests);
  }
  client_a("PURGE MATCH * FORCE");
  EXPECT_EQ(client_a("INFO leases").get_info_field("objects"), "0");
}

TEST_F(RollbackTest, RefusedExecPublishesNothingAndRestoresDatabase) {
  client_a("SET k v");
  client_b("PSUBSCRIBE *");
  const Reply reply =
      run_in_multi({"DEL k", "PUBLISH channel text", "SELECT 1", std::string(refused_request)});
  EXPECT_TRUE(reply.is_error_with("EXECABORT", "--max-ttl")) << reply;
  EXPECT_EQ(client_b.try_receive(), std::nullopt);
  EXPECT_EQ(client_a("GET k"), "v");
}

TEST_F(RollbackTest, ErrorThatRedisHasTooLeavesOtherChanges) {
  EXPECT_EQ(run_in_multi({"SET k v", "INCR k", "SET l v"})[2], "OK");
  EXPECT_EQ(client_a("EXISTS k l"), 2);
}

TEST_F(RollbackTest, ExpiryAndHandoffThatTransactionFindsAreKept) {
  client_a("LOCK k alice PX 100");
  client_b.send("LOCK k bob BLOCK 0");
  server.clock.advance(101ms);
  EXPECT_TRUE(run_in_multi({"REVOKE k NOW", std::string(refused_request)}).is_error());
  EXPECT_EQ(client_a("ISLOCKED k TOKEN {}", client_b.receive().integer()), 1);
}

TEST_F(RollbackTest, WaiterIsSupersededByItsOwnerOnlyAtCommit) {
  client_a("LOCK k alice");
  client_b.send("LOCK k bob BLOCK 0");
  EXPECT_TRUE(run_in_multi({"SET k bob", std::string(refused_request)}).is_error());
  EXPECT_EQ(client_b.try_receive(), std::nullopt);
  EXPECT_EQ(run_in_multi({"SET k bob"}), "[OK]");
  EXPECT_EQ(client_b.receive(), "nil");
}

TEST_F(RollbackTest, ScriptCannotMistakeErrorThatRedisLacksForSuccess) {
  client_a("LOCK shared alice SHARED");
  for (const char* call : {"'set', 'shared', 'v', 'NX'", "'set', 'k', 'v', 'IFDNE', '0'"}) {
    const std::string script =
        std::format("redis.call('set', 'first', 1) return redis.pcall({}) and 'acquired'", call);
    EXPECT_TRUE(client_a.call({"EVAL", script, "0"}).is_error()) << call;
    EXPECT_EQ(client_a("EXISTS first"), 0);
  }
}

TEST_F(RollbackTest, KeysOfLibraryLockCanBeRevokedOnlyAtOnce) {
  run_in_multi({"HSET h f 1", "EXPIRE h 9", "SET timeout 1 EX 9"});
  for (const char* key : {"h", "timeout"}) {
    EXPECT_TRUE(client_a("REVOKE {}", key).is_error_with("ERR", "NOW"));
    EXPECT_EQ(client_a("REVOKE {} NOW", key), 1);
  }
}

TEST_F(RollbackTest, CommandThatExceedsLimitHalfwayChangesNothing) {
  client_a("HSET k f 1");
  EXPECT_TRUE(client_a("HSET k f 2 g {}", std::string(1025, 'v')).is_error_with("ERR", "1024"));
  EXPECT_EQ(client_a("HGETALL k"), "[f, 1]");
}

TEST_F(RollbackTest, ScriptRunsAgainIfUndeclaredShardHasSeenLaterTime) {
  Transaction other_thread(server.store);
  other_thread.set_time(server.clock.now() + 5ms);
  other_thread.begin(Store::get_shard_index(server.store.make_key("undeclared").hash));
  ASSERT_EQ(other_thread.commit(), 0U);
  const std::string script =
      "return redis.call('incr', KEYS[1]) + redis.call('incr', 'undeclared')";
  EXPECT_EQ(client_a.call({"EVAL", script, "1", "k"}), 2);
  EXPECT_EQ(client_a("INFO commandstats").get_info_field("cmdstat_incr").substr(0, 8), "calls=3,");
}

TEST(MemoryHeadroomTest, OneTransactionCannotExceedLimit) {
  TestServer server({.settings = {.max_memory = 4 * limits::mib}});
  TestClient& client = server.connect();
  client("MULTI");
  for (int i = 0; i < 5000; ++i) client("SET k{} {}", i, std::string(1000, 'v'));
  EXPECT_TRUE(client("EXEC").is_error_with("EXECABORT", "OOM"));
  EXPECT_EQ(client("SET k v"), "OK");
}

TEST(MemoryHeadroomTest, OnlyReleaseMayCreateKeyAtMemoryLimit) {
  TestServer server({.settings = {.max_memory = 4 * limits::mib}});
  TestClient& client = server.connect();
  client("HSET lock owner 2");
  const std::string value(1000, 'v');
  for (int i = 0; client("HSET filler f{} {}", i, value) == 1; ++i) ASSERT_LT(i, 5000);
  const auto run_with_marker = [&](const std::string& call) {
    return client.call(
        {"EVAL", "redis.call('set', ARGV[1], 1) return redis.call(" + call + ")", "0", call});
  };
  EXPECT_TRUE(run_with_marker("'hincrby', 'lock', 'owner', 1").is_error_with("OOM"));
  EXPECT_EQ(client("DBSIZE"), 2);
  EXPECT_EQ(run_with_marker("'hincrby', 'lock', 'owner', -1"), 1);
  EXPECT_EQ(run_with_marker("'del', 'lock'"), 1);

  int count = 0;
  while (!run_with_marker(std::format("'incrby', \"'del', 'lock'\", 1 --[[{}{}]]", count, value))
              .is_error()) {
    ASSERT_LT(++count, 2000) << "the headroom is bounded";
  }
  EXPECT_GT(count, 500);
}

}  // namespace
}  // namespace holdfast::test
