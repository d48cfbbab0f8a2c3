// Compares the Lua language and the scripting API with those of a real Redis.
#include "tests/differential/server_pair.hpp"

namespace holdfast::test {
namespace {

struct ScriptingDifferentialTest : testing::TestWithParam<Protocol> {
  ServerPair servers{GetParam()};
  ConnectionPair& client = servers.connect();
};

INSTANTIATE_TEST_SUITE_P(BothProtocols, ScriptingDifferentialTest,
                         testing::Values(Protocol::resp2, Protocol::resp3));

TEST_P(ScriptingDifferentialTest, RandomPatternsGetTheSameMatches) {
  RequestGenerator generator = servers.make_generator();
  for (int step = 0; step < 3000; ++step) {
    ASSERT_TRUE(servers.compare(client, generator.generate_pattern_script())) << "at step " << step;
  }
}

TEST_P(ScriptingDifferentialTest, EdgeCasesGetTheSameReplies) {
  for (const char* request :
       {"EVAL return(1) -1", "EVAL return(1) 2 a", "EVAL return(1) x", "EVALSHA abc 0",
        "EVAL return(KEYS[2]..ARGV[1]) 2 a b c", "SCRIPT LOAD return(2)", "SCRIPT LOAD return(",
        "SCRIPT EXISTS abc", "SCRIPT FLUSH ASYNC", "EXPIRE a 9223372036854775807"}) {
    EXPECT_TRUE(servers.compare(client, split_arguments(request)));
  }
  for (const char* script : {
           "",
           "return {true, false, 2^53, {}, type}",
           "return {err = 'MINE is mine', ok = 'no'}",
           "return redis.error_reply('word')",
           "return redis.error_reply('-CODE and text')",
           "return redis.call('nothing')",
           "return redis.call('multi')",
           "return redis.pcall('get', {})",
           "return redis.pcall()",
           "return type(select(2, pcall(redis.call, 'get')))",
           "return {xpcall(function() error('x', 0) end, function(e) return e .. '!' end)}",
           "return {xpcall(function() return 1, 2 end, error)}",
           "error('mine')",
           "error({err = 'MINE is mine'})",
           "x = 1",
           "return x",
           "local t = {3, 1, 2} table.sort(t) table.insert(t, 1, table.remove(t)) return t",
           "return {('ab'):rep(2), (''):rep(5), ('%d:%5.1f'):format(6 / 2, 1.25)}",
           "return {math.floor(7 / 2), math.pow(2, 10), 7 % 3}",
           "return {math.max('3' + 1, 2), math.min('10', '9')}",
           "return {redis.call('get', KEYS[1]), redis.call('echo', '')}",
           "return redis.replicate_commands()",
       }) {
    EXPECT_TRUE(servers.compare(client, {"EVAL", script, "1", "free"}));
  }
}

TEST_P(ScriptingDifferentialTest, NumbersBehaveAsInLua51) {
  for (const char* script : {
           "local r = {} for c = ARGV[1], 1, -1 do r[#r + 1] = 'k:' .. c end return r",
           "return table.concat({10 / 2, 2^53, 1e15, 0.1, -0.5}, ' ')",
           "return {tostring(6 / 2), tostring(1e100), tostring(1800000000123456), 2^31 .. ''}",
           "return {ARGV[1] + 1 .. '', ARGV[1] * 1.5 .. '', -ARGV[1] .. '', 7 % -3, 5.5 % 2 .. ''}",
           "return {math.max(ARGV[1], 2), math.floor('2.5'), tonumber('0x10'), tonumber('1e2')}",
           "return {string.format('%d %s %.0f', 3.0, 3.0, 2^53), ('x'):rep(ARGV[1])}",
           "return {table.getn({1, 2}), unpack({1, 2}, 2)}",
           "return {3.99, -3.99, 2^62}",
           "return {redis.call('echo', 10 / 2), redis.call('echo', 1800000000123456)}",
           "return redis.call('zadd', KEYS[1], 1800000000123 + 0.5, 10 / 2)",
           "return redis.call('zrange', KEYS[1], 0, -1, 'withscores')",
       }) {
    EXPECT_TRUE(servers.compare(client, {"EVAL", script, "1", "k", "3"}));
  }
}

TEST_P(ScriptingDifferentialTest, Resp3TypesAreConvertedAlike) {
  for (const char* script : {
           "return {map = {a = 1}}",
           "return {set = {a = true}}",
           "return {double = 3.5}",
           "return {{double = -1 / 0}, {double = 3}, {map = {}}, {map = {a = {double = 0.25}}}}",
           "return {big_number = '123456789012345678901234567890'}",
           "return {verbatim_string = {format = 'txt', string = 'text'}}",
           "return {true, false}",
           "redis.setresp(3) return {true, false}",
           "redis.setresp(3) return type(redis.call('get', 'none'))",
           "return {redis.call('hset', 'h', 'f', 'v'), redis.call('zadd', 'z', 2, 'm')}",
           "redis.setresp(3) return redis.call('hgetall', 'h').map.f",
           "redis.setresp(3) return redis.call('zscore', 'z', 'm').double",
           "return {(pcall(redis.setresp, 4))}",
       }) {
    EXPECT_TRUE(servers.compare(client, {"EVAL", script, "0"}));
  }
}

TEST_P(ScriptingDifferentialTest, ScriptsThatSelectOneDatabaseExcludeEachOther) {
  const char* script = "redis.pcall('SELECT', 0) return redis.call('SET', KEYS[1], 'v', 'NX')";
  for (const char* database : {"1", "3"}) {
    EXPECT_TRUE(servers.compare(client, {"SELECT", database}));
    EXPECT_TRUE(servers.compare(client, {"EVAL", script, "1", "k"}));
    EXPECT_TRUE(servers.compare_key(client, "k"));
  }
}

}  // namespace
}  // namespace holdfast::test
