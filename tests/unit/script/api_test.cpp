// The `redis` library, the #!lua line and the read-only commands.
#include <format>
#include <sstream>

#include "server/base/logging.hpp"
#include "tests/unit/acl/fixture.hpp"
#include "tests/unit/script/fixture.hpp"

namespace holdfast::test {
namespace {

std::string get_element_types(const Reply& reply) {
  std::string types;
  for (const Reply& element : reply.elements) types += element.type;
  return types;
}

TEST_F(ScriptTest, ServerIsAnAliasOfRedis) {
  EXPECT_EQ(eval("return {server == redis, server.call('echo', 'x'), server.SERVER_NAME}"),
            "[1, x, holdfast]");
  EXPECT_EQ(eval("return {redis.REDIS_VERSION, bit.tohex(redis.REDIS_VERSION_NUM)}"),
            "[8.4.0, 00080400]");
}

TEST_F(ScriptTest, TablesConvertToResp3Types) {
  const std::string script =
      "return {{double = 3.5}, {big_number = '12'}, {map = {a = {1}}}, {set = {a = true}}, "
      "{verbatim_string = {format = 'txt', string = 'hi'}}, true, false, "
      "{7, verbatim_string = {format = 'txt'}}}";
  const Reply resp2_reply = eval(script);
  EXPECT_EQ(resp2_reply, "[3.5, 12, [a, [1]], [a], hi, 1, nil, [7]]");
  EXPECT_EQ(get_element_types(resp2_reply), "$$**$:_*");
  client_a("HELLO 3");
  EXPECT_EQ(get_element_types(eval(script)), ",(%~=:_*");
}

TEST_F(ScriptTest, SetrespSelectsTheProtocolForOneScript) {
  const std::string script =
      "redis.setresp(3) return {true, false, redis.call('get', KEYS[1]) == nil}";
  EXPECT_EQ(eval(script, {"k"}), "[1, 0, 1]");
  EXPECT_EQ(eval("return {redis.call('get', KEYS[1]) == false, false}", {"k"}), "[1, nil]");
  client_a("HELLO 3");
  EXPECT_EQ(get_element_types(eval(script, {"k"})), "###");
  client_a("LOCK k alice");
  EXPECT_EQ(eval("redis.setresp(3) "
                 "return redis.call('lockinfo', KEYS[1]).map.holders[1].map.owner",
                 {"k"}),
            "alice");
}

TEST_F(ScriptTest, Resp3RepliesConvertToTables) {
  client_a("HSET h f v");
  client_a("SADD s m");
  client_a("ZADD z 1.5 m -inf n");
  EXPECT_EQ(eval("redis.setresp(3) return {redis.call('hgetall', 'h').map.f, "
                 "redis.call('smembers', 's').set.m, redis.call('zscore', 'z', 'm').double == 1.5, "
                 "redis.call('zscore', 'z', 'n').double == -math.huge}"),
            "[v, 1, 1, 1]");
}

TEST_F(AclTest, ScriptChecksPermissionsForUndeclaredKeys) {
  load_acl("on >pw ~wiki:* +eval +get");
  const auto run_script = [&](const char* script) { return wiki.call({"EVAL", script, "0"}); };
  EXPECT_EQ(
      run_script("local check = redis.acl_check_cmd "
                 "return {check('get', 'wiki:a'), check('get', 'a'), check('del', 'wiki:a')}"),
      "[1, nil, nil]");
  EXPECT_TRUE(run_script("return redis.call('get', 'a')").is_error_with("NOPERM", "'a' key"));
}

TEST_F(AclTest, ReadOnlyScriptNeedsOnlyReadAccessToItsKeys) {
  load_acl("on >pw %R~wiki:* +@scripting +get");
  EXPECT_EQ(wiki("EVAL_RO return(redis.call('get',KEYS[1])) 1 wiki:a"), "nil");
  EXPECT_TRUE(wiki("EVAL return(1) 1 wiki:a").is_error_with("NOPERM"));
  load_acl("on >pw ~wiki:* +@read");
  EXPECT_TRUE(wiki("EVAL_RO return(1) 0").is_error_with("NOPERM"));
}

TEST_F(ScriptTest, InvalidArgumentsOfLibraryFunctionsAreErrors) {
  for (const auto& [script, fragment] : std::initializer_list<std::pair<const char*, const char*>>{
           {"redis.setresp(4)", "RESP version must be 2 or 3"},
           {"redis.setresp()", "requires one argument"},
           {"redis.log(redis.LOG_WARNING)", "requires two arguments"},
           {"redis.log('a', 'b')", "must be a number"},
           {"redis.log(9, 'b')", "Invalid log level"},
           {"redis.set_repl(7)", "Invalid replication flags"},
           {"redis.sha1hex()", "wrong number of arguments"},
           {"return redis.status_reply(1)", "wrong number or type of arguments"},
           {"return redis.error_reply()", "wrong number or type of arguments"},
           {"redis.acl_check_cmd('nosuch')", "Unknown Redis command"},
           {"redis.call('get')", "Wrong number of args calling Redis command from script"},
           {"redis.call('echo', {})", "must be strings or integers"},
           {"redis.call()", "at least one argument"},
       }) {
    EXPECT_TRUE(eval(script).is_error_with("ERR", fragment)) << script;
  }
}

TEST_F(ScriptTest, ReplicationSettingsHaveNoEffect) {
  EXPECT_EQ(eval("redis.set_repl(redis.REPL_NONE) redis.call('set', KEYS[1], 'v') "
                 "return {redis.replicate_commands(), redis.breakpoint(), redis.debug('x')}",
                 {"k"}),
            "[1, nil]");
  EXPECT_EQ(client_b("GET k"), "v");
}

TEST_F(ScriptTest, ErrorNamesTheScriptAndItsLine) {
  for (const auto& [script, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"\nerror('failed')", "ERR user_script:2: failed"},
           {"#!lua\nerror({err = 'CUSTOM failed'})", "CUSTOM failed"},
           {"\nredis.call('expire', KEYS[1], 'x')", "ERR value is not an integer or out of range"},
       }) {
    EXPECT_EQ(eval(script, {"k"}),
              std::format("{} script: {}, on @user_script:2.", expected, load(script)));
  }
  EXPECT_EQ(eval("return redis.error_reply('CUSTOM failed')"), "CUSTOM failed");
}

TEST_F(ScriptTest, LogIsEscapedTruncatedAndThrottled) {
  std::ostringstream output;
  const logging::ScopedRedirect redirect(output);
  eval("redis.log(redis.LOG_DEBUG, 'debug') redis.log(redis.LOG_VERBOSE, 'verbose')");
  EXPECT_EQ(output.str(), "");
  eval(R"(for i = 1, 9 do redis.log(redis.LOG_WARNING, 'a\nb', {}, i, ('x'):rep(99999)) end)");
  EXPECT_TRUE(output.str().contains(R"(a\x0ab 1 xxx)")) << output.str();
  EXPECT_EQ(std::ranges::count(output.str(), '\n'), 1);
  EXPECT_LT(output.str().size(), 1000);
  server.advance(1s);
  eval("redis.log(redis.LOG_NOTICE, 'notice')");
  EXPECT_TRUE(output.str().contains("notice"));
}

TEST_F(ScriptTest, ReadOnlyScriptsCannotWrite) {
  client_a("SET k v");
  const std::string source = "return redis.call(unpack(ARGV))";
  for (const StringList& prefix : {StringList{"EVAL_RO", source},
                                   {"EVALSHA_RO", load(source)},
                                   {"EVAL", "#!lua flags=no-writes\n" + source},
                                   {"EVAL_RO", "#!lua flags=no-writes\n" + source}}) {
    const auto run_command = [&](std::string_view line) {
      StringList request = prefix;
      request.append_range(split_arguments(std::format("1 k {}", line)));
      return client_a.call(request);
    };
    EXPECT_EQ(run_command("GET k"), "v");
    for (const char* line :
         {"DEL k", "PEXPIRE k 9", "LOCK k v", "TOUCH k v", "UNLOCK k v", "PUBLISH c m"}) {
      EXPECT_TRUE(run_command(line).is_error_with("ERR", "not allowed from read-only")) << line;
    }
  }
  EXPECT_EQ(client_a("PTTL k"), -1);
  EXPECT_EQ(eval(source, {"k"}, {"DEL", "k"}), 1);
  EXPECT_TRUE(client_a.call({"EVAL_RO", "#!lua\nreturn 1", "0"}).is_error_with("ERR", "*_ro"));
}

TEST_F(ScriptTest, HeaderAcceptsOnlyFlagsThatAreHonoured) {
  for (const char* header : {"#!lua", "#!lua flags=", "#!lua flags=no-writes,allow-oom\r",
                             "#!lua  flags=no-cluster flags=allow-cross-slot-keys "}) {
    EXPECT_EQ(eval(std::format("{}\nreturn 1", header)), 1) << header;
  }
  for (const auto& [script, fragment] : std::initializer_list<std::pair<const char*, const char*>>{
           {"#!lua", "Invalid script shebang"},
           {"#!js\n", "Unexpected engine"},
           {"#!lua name=x\n", "Unknown lua shebang option: 'name=x'"},
           {"#!lua flags=no-write\n", "Unexpected flag in script shebang: 'no-write'"},
           {"#!lua flags=allow-oom\n", "allow-oom is supported only with no-writes"},
           {"#!lua flags=no-writes,allow-stale\n", "allow-stale is not supported"},
       }) {
    EXPECT_TRUE(eval(script).is_error_with("ERR", fragment)) << script;
    EXPECT_TRUE(load(script).contains(fragment)) << script;
  }
}

}  // namespace
}  // namespace holdfast::test
