// Undeclared keys and SELECT in scripts, and which errors roll a script back.
#include <format>
#include <thread>

#include "tests/support/server_process.hpp"
#include "tests/unit/script/fixture.hpp"

namespace holdfast::test {
namespace {

struct ScriptRollbackTest : ScriptTest {
  // Runs `statement` between writes, plainly and under each kind of protected call.
  void expect_rollback(std::string_view statement, std::string_view prefix,
                       std::string_view message_fragment) {
    client_a("SET held owner PX 5000");
    for (const char* form : {"f()", "pcall(f)", "pcall(pcall, f)", "xpcall(f, type)",
                             "xpcall(error, f)", "pcall(string.gsub, 'a', 'a', f)"}) {
      SCOPED_TRACE(std::format("{} in {}", statement, form));
      const Reply reply = eval(std::format(
          "local function f() {} end redis.call('del', 'held') redis.call('set', 'before', 1) {} "
          "redis.call('set', 'after', 1)",
          statement, form));
      EXPECT_TRUE(reply.is_error_with(prefix, message_fragment)) << reply;
      EXPECT_EQ(client_b("MGET held before after"), "[owner, nil, nil]");
      EXPECT_EQ(client_b("PTTL held"), 5000);
    }
  }
};

TEST_F(ScriptRollbackTest, LimitsRollBack) {
  expect_rollback("while true do end", "ERR", "time limit");
  expect_rollback("('x'):rep(2 ^ 30)", "ERR", "memory limit");
  expect_rollback("('a'):rep(999):find(('a?'):rep(999))", "ERR", "too complex");
  expect_rollback("local s = ('1'):rep(300000) math.max(s, s)", "ERR", "string arguments");
  expect_rollback("local s = ('x'):rep(400000) while 1 do redis.pcall('delifeq', 'k', s) end",
                  "ERR", "commands exceed the limit");
  EXPECT_TRUE(eval("redis.call('del', 'held') local t = {} t[1] = t return t").is_error());
  EXPECT_EQ(client_b("GET held"), "owner");
}

TEST_F(ScriptRollbackTest, RefusalOfCommandRollsBack) {
  expect_rollback("redis.pcall('set', 'k', ('x'):rep(9999))", "ERR", "too long");
}

TEST_F(ScriptRollbackTest, MissingFeatureOfRedisRollsBack) {
  expect_rollback("redis.pcall('XADD', 's', '*', 'f', 'v')", "ERR", "does not support 'XADD'");
  expect_rollback("redis.pcall('json.get', 'k')", "ERR", "does not support");
  expect_rollback("redis.pcall('flushall')", "ERR", "not allowed from script");
  expect_rollback("redis.acl_check_cmd('xadd')", "ERR", "does not support");
  expect_rollback("cjson.encode(1)", "ERR", "'cjson', which Redis has");
}

TEST_F(ScriptRollbackTest, ErrorThatRedisGivesTooCanBeCaughtAndKeepsWrites) {
  for (const char* statement :
       {"error('failed')", "error({err = 'OOM forged'})", "local _ = undefined_name",
        "redis.call('nosuch')", "redis.call('@hash')", "redis.call('multi')",
        "redis.call('monitor')", "redis.call('client', 'id')", "redis.call('get')",
        "redis.call('expire', 'k', 'x')"}) {
    SCOPED_TRACE(statement);
    client_a("DEL k");
    EXPECT_TRUE(eval(std::format("redis.call('set', 'k', 'v') {}", statement)).is_error());
    EXPECT_EQ(client_b("GET k"), "v");
    EXPECT_EQ(eval(std::format("pcall(function() {} end) return 'caught'", statement)), "caught");
  }
}

TEST_F(ScriptRollbackTest, LimitRollsBackTheWholeExec) {
  client_a("MULTI");
  client_a("SET k v");
  eval("return pcall(string.rep, 'x', 2 ^ 30)");
  EXPECT_TRUE(client_a("EXEC").is_error_with("EXECABORT", "memory limit"));
  EXPECT_EQ(client_b("GET k"), "nil");
}

TEST_F(ScriptRollbackTest, RollbackDiscardsMessagesAndSelect) {
  TestClient& subscriber = server.connect();
  subscriber("SUBSCRIBE c");
  const std::string script =
      "redis.call('publish', 'c', ARGV[1]) redis.call('select', 1) redis.pcall(ARGV[1])";
  client_a("SET k v");
  EXPECT_TRUE(eval(script, {}, {"xadd"}).is_error());
  EXPECT_EQ(client_a("GET k"), "v");
  EXPECT_EQ(eval(script, {}, {"ping"}), "nil");
  EXPECT_EQ(subscriber.receive(), "[message, c, ping]");
}

TEST_F(ScriptTest, SelectAppliesOnlyUntilTheScriptEnds) {
  const std::string script =
      "redis.pcall('SELECT', 0) return redis.call('set', KEYS[1], ARGV[1], 'nx', 'px', 9000)";
  client_a("SELECT 1");
  client_b("SELECT 3");
  EXPECT_EQ(eval(script, {"lock"}, {"a"}), "OK");
  EXPECT_EQ(client_b.call({"EVAL", script, "1", "lock", "b"}), "nil");
  client_a("MULTI");
  eval("redis.call('select', 0) return redis.call('keys', '*')");
  eval("redis.call('select', 0) error('failed')");
  client_a("EXISTS lock");
  const Reply replies = client_a("EXEC");
  EXPECT_EQ(replies[0], "[lock]");
  EXPECT_EQ(replies[2], 0);
}

TEST_F(ScriptTest, UndeclaredKeysAreAccessible) {
  EXPECT_EQ(eval("for i = 1, 100 do redis.call('set', 'k' .. i, i) end "
                 "return {redis.call('mget', 'k1', 'k100'), redis.call('del', KEYS[1], 'k2')}",
                 {"k3"}),
            "[[1, 100], 2]");
  EXPECT_EQ(client_b("DBSIZE"), 98);
}

TEST(MultiThreadedScriptTest, ScriptsWithUndeclaredKeysAreAtomic) {
  const ServerProcess server({"--threads", "2"});
  // pcall must not catch the error that restarts a script with more shards.
  const std::string increment_script =
      "for i = ARGV[1], ARGV[2], ARGV[3] do pcall(function() local key = 'k' .. i "
      "redis.call('set', key, (redis.call('get', key) or 0) + 1, 'ex', 60) end) end";
  const std::string digest = server.connect().call({"SCRIPT", "LOAD", increment_script}).text;
  {
    std::vector<std::jthread> clients;
    for (const char* range : {"1 6 1", "6 1 -1", "1 6 1", "6 1 -1"}) {
      clients.emplace_back([&, range] {
        RedisClient client = server.connect();
        for (int i = 0; i < 250; ++i) client.send("EVALSHA {} 0 {}", digest, range);
        for (int i = 0; i < 250; ++i) EXPECT_EQ(client.receive(), "nil");
      });
    }
  }
  EXPECT_EQ(server.connect()("MGET k1 k2 k3 k4 k5 k6"), "[1000, 1000, 1000, 1000, 1000, 1000]");
}

}  // namespace
}  // namespace holdfast::test
