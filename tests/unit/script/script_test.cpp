// Script behaviour that is specific to Holdfast. tests/differential compares the rest with Redis.
#include <format>
#include <thread>

#include "tests/support/server_process.hpp"
#include "tests/unit/script/fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(ScriptTest, LeaseCommandsWorkAndTokensKeepFullPrecision) {
  const Reply token = eval("return redis.call('lock', KEYS[1], 'alice')", {"k"});
  EXPECT_EQ(client_a("ISLOCKED k TOKEN {}", token.text), 1);
  EXPECT_EQ(eval("return redis.call('lock', KEYS[1], 'bob', 'block', 0) == false", {"k"}), 1);
  client_a("HELLO 3");
  EXPECT_EQ(eval("return redis.call('lockinfo', KEYS[1])[2]", {"k"}), "held");
  EXPECT_EQ(eval("return redis.call('munlock', 'alice', 'keys', 2, unpack(KEYS))", {"l", "k"}),
            "[0, 1]");
}

TEST_F(ScriptTest, IntegralFloatsArePassedAsIntegers) {
  EXPECT_EQ(eval("return redis.call('set', KEYS[1], 0.5, 'px', ARGV[1] / 2)", {"k"}, {"1e3"}),
            "OK");
  EXPECT_EQ(client_a("PTTL k"), 500);
  EXPECT_EQ(client_a("GET k"), "0.5");
}

TEST_F(ScriptTest, KeyspaceAndConnectionCommandsAreRejected) {
  for (const char* request : {"PURGE", "LOCKS", "INFO", "MULTI", "QUIT", "SUBSCRIBE c", "HELLO 3",
                              "EVAL return 0", "SCRIPT FLUSH"}) {
    EXPECT_TRUE(eval("return redis.call(unpack(ARGV))", {}, split_arguments(request))
                    .is_error_with("ERR", "not allowed from script"))
        << request;
  }
}

TEST_F(ScriptTest, RunsInsideMultiInTheSelectedDatabase) {
  client_a("SELECT 3");
  client_a("MULTI");
  eval("return redis.call('set', KEYS[1], 'v')", {"k"});
  client_a("GET k");
  EXPECT_EQ(client_a("EXEC"), "[OK, v]");
  EXPECT_EQ(client_b("GET k"), "nil");
}

TEST_F(ScriptTest, ReleasedKeyIsGrantedToFirstWaiterWhenScriptEnds) {
  client_a("SET k first EX 60");
  client_b.send("LOCK k waiter BLOCK 1000");
  EXPECT_EQ(eval("redis.call('del', KEYS[1]) "
                 "return {redis.call('get', KEYS[1]), redis.call('lock', KEYS[1], 'second')}",
                 {"k"}),
            "[nil, nil]");
  EXPECT_TRUE(client_b.receive().is_integer());
}

TEST_F(ScriptTest, CacheIsKeyedBySha1OfSource) {
  const std::string digest = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db";
  EXPECT_EQ(load("return 1"), digest);
  EXPECT_EQ(client_b("EVALSHA E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0"), 1);
  EXPECT_EQ(client_a("SCRIPT FLUSH"), "OK");
  EXPECT_EQ(client_b("EVALSHA {} 0", digest), "NOSCRIPT No matching script. Please use EVAL.");
  eval("return 1");
  EXPECT_EQ(client_b("SCRIPT EXISTS {} other", digest), "[1, 0]");
}

TEST_F(ScriptTest, FullCacheEvictsEvalScriptsBeforeLoadedScripts) {
  const std::string loaded = load("return 'loaded'");
  const std::string evaluated = eval("return redis.sha1hex('return 0')").text;
  for (std::size_t i = 0; i <= limits::max_cached_scripts; ++i) {
    ASSERT_EQ(eval(std::format("return {}", i)), static_cast<int>(i));
  }
  EXPECT_TRUE(client_a("EVALSHA {} 0", evaluated).is_error_with("NOSCRIPT"));
  EXPECT_EQ(client_a("EVALSHA {} 0", loaded), "loaded");

  const std::string padding(limits::max_script_source_bytes - 16, ' ');
  for (std::size_t i = 0; i <= limits::max_cached_script_bytes / padding.size(); ++i) {
    load(std::format("return {}{}", i, padding));
  }
  EXPECT_EQ(client_a("SCRIPT EXISTS {}", loaded), "[0]");
}

TEST(MultiThreadedScriptTest, ScriptsAreAtomicAndShareOneCache) {
  const ServerProcess server({"--threads", "4"});
  const std::string increment_script =
      "local n = (redis.call('get', KEYS[1]) or 0) + 1 "
      "for _, key in ipairs(KEYS) do redis.call('set', key, n, 'ex', 60) end";
  const std::string digest = server.connect().call({"SCRIPT", "LOAD", increment_script}).text;
  {
    std::vector<std::jthread> clients;
    for (const char* keys : {"x y", "y x", "x y", "y x"}) {
      clients.emplace_back([&, keys] {
        RedisClient client = server.connect();
        for (int i = 0; i < 250; ++i) client.send("EVALSHA {} 2 {}", digest, keys);
        for (int i = 0; i < 250; ++i) EXPECT_EQ(client.receive(), "nil");
        EXPECT_TRUE(
            client.call({"EVAL", "while 1 do end", "0"}).is_error_with("ERR", "time limit"));
      });
    }
  }
  EXPECT_EQ(server.connect()("MGET x y"), "[1000, 1000]");
}

}  // namespace
}  // namespace holdfast::test
