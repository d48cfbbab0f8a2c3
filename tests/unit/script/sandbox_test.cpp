#include <ctime>
#include <format>
#include <ranges>

#include "tests/unit/script/fixture.hpp"

namespace holdfast::test {
namespace {

struct SandboxTest : ScriptTest {
  // Measures CPU time, so that the result does not depend on machine load.
  void expect_script_error(const std::string& script, std::string_view message_fragment) {
    SCOPED_TRACE(script.substr(0, 200));
    const std::clock_t start_time = std::clock();
    const Reply reply = eval(script, {"k"});
    EXPECT_LT(std::clock() - start_time, CLOCKS_PER_SEC);
    EXPECT_TRUE(reply.is_error_with("ERR", message_fragment)) << reply.text.substr(0, 200);
    EXPECT_EQ(eval("return redis.call('exists', KEYS[1]) + #('x'):rep(9999)", {"free"}), 9999);
  }
};

TEST_F(SandboxTest, UnsafeFunctionsAreUnavailable) {
  for (const char* name : {"io",
                           "os",
                           "debug",
                           "package",
                           "require",
                           "load",
                           "loadstring",
                           "loadfile",
                           "dofile",
                           "print",
                           "ffi",
                           "jit",
                           "getfenv",
                           "setfenv",
                           "newproxy",
                           "module",
                           "collectgarbage",
                           "coroutine",
                           "setmetatable",
                           "getmetatable",
                           "rawset"}) {
    EXPECT_TRUE(eval(std::format("return {}", name)).is_error_with("ERR", "nonexistent")) << name;
  }
  EXPECT_EQ(eval("return string.dump or ('').dump or table.move or 'none'"), "none");
  for (const char* bytecode : {"\x1bLuaQ", "\x1bLJ\x02", "#!lua\n\x1bLJ\x02"}) {
    EXPECT_TRUE(eval(bytecode).is_error_with("ERR", "Error compiling"));
  }
}

TEST_F(SandboxTest, LiteralsCannotCreateFfiObjects) {
  for (const char* script : {"return 1LL", "return 1ULL", "return 0x1ll", "return 2i",
                             "local function f() return 1LL end"}) {
    expect_script_error("local x = 1LL +", "Error compiling");
    expect_script_error(script, "malformed number");
  }
}

TEST_F(SandboxTest, GlobalsAndLibrariesAreReadOnly) {
  for (const char* script : {"x = 1", "_G.x = 1", "string = {}", "_G.redis = nil",
                             "redis.call = nil", "string.rep = nil", "math.pi = 3",
                             "bit.band = nil", "server.call = nil", "table.insert(redis, 1, 1)",
                             "table.insert(table, 1)", "table.insert(_G, 1)", "function f() end"}) {
    EXPECT_TRUE(eval(script).is_error_with("ERR", "readonly")) << script;
  }
  EXPECT_TRUE(eval("('').x = 1").is_error());
  EXPECT_EQ(eval("return next(_G) or next(string) or rawget(_G, 'string') or 'empty'"), "empty");
}

TEST_F(SandboxTest, NoStatePersistsBetweenCallsOfOneScript) {
  const std::string script =
      "local seen, fail = KEYS.mark or ARGV[2] or not (type and redis), ARGV[1] "
      "KEYS.mark = 1 ARGV[2] = 1 "
      "redis, KEYS = nil, {mark = 1} if fail then fail() end return seen";
  EXPECT_EQ(eval(script), "nil");
  EXPECT_TRUE(eval(script, {}, {"fail"}).is_error());
  EXPECT_EQ(eval(script), "nil");
}

TEST_F(SandboxTest, RandomNumbersStayInRange) {
  EXPECT_EQ(eval("local seen = {} for i = 1, 200 do seen[math.random(-1, 1) + 2] = 1 end "
                 "return {seen[0] or 0, #seen, math.random(1), math.random(7.9, '7')}"),
            "[0, 3, 1, 7]");
  EXPECT_EQ(eval("local a, b = math.random(), math.random() return a ~= b and a >= 0 and a < 1"),
            1);
  EXPECT_TRUE(eval("return math.random(-2 ^ 53, 2 ^ 53)").is_integer());
  EXPECT_TRUE(eval("return math.random(0)").is_error_with("ERR", "interval is empty"));
  EXPECT_TRUE(eval("return math.random(1e99)").is_error_with("ERR", "out of range"));
}

TEST_F(SandboxTest, TimeLimitAbortsEveryKindOfLoop) {
  const std::string spin = "local function spin() while true do end end ";
  const std::string text = "local s = ('a'):rep(200000) ";
  // The length operator probes the powers of two of a table that has no array part.
  std::string sparse = "local v = 1 local t = {";
  for (int bit = 0; bit <= 29; ++bit) sparse += std::format("[{}] = v, ", 1 << bit);
  sparse += "} ";
  ASSERT_EQ(eval(sparse + "return #t"), 1 << 29);
  for (const std::string& script : StringList{
           "::again:: goto again",
           "local function f() return f() end f()",
           "while true do redis.pcall('get', KEYS[1]) local _ = ('x'):rep(9999) end",
           spin + "while true do pcall(spin) end",
           spin + "return pcall(pcall, pcall, spin)",
           spin + "while true do xpcall(spin, spin) end",
           spin + "return xpcall(error, spin)",
           spin + "table.sort({1, 2}, spin)",
           spin + "('a'):gsub('a', spin)",
           text + "s:find('a*a*a*a*b')",
           text + "s:match('.-.-.-b')",
           text + "s:gsub('%bab', '')",
           text + "for _ in s:gmatch('(a*)%1%1b') do end",
           text + "s:find('[' .. s:upper() .. 'a]*b')",
           text + "s:gsub('(b?)', ('%1'):rep(200000))",
           text + "local t = s:sub(100000) .. 'b' while true do s:find(t, 1, true) end",
           "local s = ('\\0'):rep(400000) while s <= s do end",
           "local s, t = ('\\0'):rep(400000), {} for i = 1, 9999 do t[i] = s end table.sort(t)",
           "while true do string.rep('', 2 ^ 31 - 1, '') end",
           "table.insert({}, -2 ^ 31, 0)",
           sparse + "table.insert(t, 1, 0)",
           sparse + "table.remove(t, 1)",
           sparse + "table.foreachi(t, function() end)",
           sparse + "table.sort(t, function() end)",
           "local t = {1, a = 1} while true do for _ in pairs(t) do end end",
           "local t = {} while true do for i = 1, 16000 do t[i * 16383] = i end t = {} end",
       }) {
    expect_script_error(script, "time limit");
  }
}

TEST_F(SandboxTest, CompilationIsBounded) {
  std::string script = "local a return a";
  while (script.size() + 5 < limits::max_script_source_bytes) script += " or a";
  expect_script_error(script, "time limit");
  expect_script_error(script + " or a or a", "too long");
  expect_script_error("return " + std::string(100'000, '('), "too many syntax levels");
}

TEST_F(SandboxTest, MemoryLimitErrorCannotBeCaught) {
  for (const char* script : {
           "return ('x'):rep(2 ^ 30)",
           "return (''):rep(2 ^ 30, 'x')",
           "return pcall(string.rep, 'xxxx', 2 ^ 30)",
           "local s = 'x' while true do s = s .. s end",
           "return pcall(pcall, function() local s = 'x' while true do s = s .. s end end)",
           "local t = {} for i = 1, 1e9 do t[i] = i end",
           "local function f() return 1 + f() end f()",
           "return pcall(string.rep, 'x', 2 ^ 30)",
           "return xpcall(string.rep, type, 'x', 2 ^ 30)",
       }) {
    expect_script_error(script, "memory limit");
  }
  // Under a sanitizer, the time limit may be reached first.
  expect_script_error("local s, t = ('x'):rep(400000), {} for i = 1, 50 do t[i] = s .. i end",
                      "limit");
}

// Each argument count makes `select` leave the stack top at another slot of the later call frames.
TEST_F(SandboxTest, MemoryErrorInNestedLuaFunctionIsSafe) {
  std::string arguments = "'#'";
  for (int count = 0; count < 12; ++count, arguments += ", 1") {
    expect_script_error(
        std::format("local t = {{}} local function fill() for i = 1, 1e9 do t[i] = i end end "
                    "local function f() local _, _, _, _ fill() end select({}) f()",
                    arguments),
        "memory limit");
  }
}

TEST_F(SandboxTest, RecursionThroughCFunctionsIsBounded) {
  expect_script_error("local function f(s) return s:gsub('.', f) end f('a')", "C stack overflow");
  expect_script_error("local function f() table.sort({1, 2}, f) end f()", "C stack overflow");
  // The depth is 0 again after those errors.
  EXPECT_EQ(eval("local n = 0 local function f() n = n + 1 pcall(f) end f() return n"), 201);
  EXPECT_EQ(eval("local function f() xpcall(error, f) end f() return 1"), 1);
}

TEST_F(SandboxTest, ManyStringsDoNotExceedTheLimitOfOneValue) {
  const Reply reply = eval(
      "local t = {} for i = 1, 3 do local u = {} t[i] = u "
      "for j = 1, 23000 do u[j] = i .. ':' .. j end end return 'done'");
  // Under a sanitizer, the time limit may be reached first.
  EXPECT_TRUE(reply == "done" || reply.is_error_with("ERR", "time limit")) << reply;
}

TEST_F(SandboxTest, DocumentedTableSizesFit) {
  EXPECT_EQ(eval("local t = {} for i = 1, 32000 do t[i] = i end return #t"), 32'000);
  EXPECT_EQ(eval("local t = {} for i = 1, 16000 do t[-i] = i end return t[-16000]"), 16'000);
}

TEST_F(SandboxTest, GarbageDoesNotCountAgainstTheMemoryLimit) {
  // About 4 MiB is live. The results of `..` fill the heap with garbage, and then table.concat
  // needs a buffer.
  const Reply reply = eval(
      "local s, kept = ('x'):rep(1000):rep(400), {} "
      "for i = 1, 70 do kept[i % 10] = s .. i pcall(table.concat, {s, {}}) end return 'done'");
  // Under a sanitizer, the time limit may be reached first.
  EXPECT_TRUE(reply == "done" || reply.is_error_with("ERR", "time limit")) << reply;
}

TEST_F(SandboxTest, OversizedArgumentsAndRepliesAreRejected) {
  expect_script_error(
      "local function f(n, ...) if n == 0 then return redis.call(...) end "
      "return f(n - 1, " +
          std::ranges::to<std::string>(std::views::repeat(std::string_view("1, "), 200) |
                                       std::views::join) +
          "...) end f(51)",
      "too many arguments");
  const std::string copies =
      "local s, t = (' '):rep(400000) .. 1, {} for i = 1, 7000 do t[i] = s end ";
  expect_script_error(copies + "string.char(unpack(t))", "string arguments exceeds the limit");
  expect_script_error(copies + "('%d'):rep(7000):format(unpack(t))",
                      "string arguments exceeds the limit");
  for (const char* function : {"math.max", "math.min", "bit.band", "bit.bor", "bit.bxor"}) {
    expect_script_error(copies + function + "(unpack(t))", "string arguments exceeds the limit");
  }
  expect_script_error("return table.concat({}, '', 1, 2 ^ 30)", "invalid value");
  expect_script_error("return unpack({}, 1, 2 ^ 30)", "too many results");
  expect_script_error("('a'):rep(999):find(('a?'):rep(999))", "too complex");
  expect_script_error("local t = {} t[1] = t return t", "nested");
  expect_script_error("local t = {} t.map = {t} return t", "nested");
  expect_script_error("local t = {} t.set = {[t] = true} return t", "nested");
  expect_script_error("local t = {} for i = 1, 30 do t = {t, t, t} end return t", "limit");
  expect_script_error(
      "local s = ('x'):rep(400000) while 1 do redis.call('delifeq', KEYS[1], s) end",
      "commands exceed the limit");
}

TEST_F(SandboxTest, ScriptsInOneExecShareTheTimeLimit) {
  client_a("MULTI");
  // Each takes about a millisecond.
  const std::string script = "for i = 1, 1e6 do end return 1";
  for (int i = 0; i < 2000; ++i) eval(script);
  const std::clock_t start_time = std::clock();
  EXPECT_TRUE(client_a("EXEC").is_error_with("EXECABORT", "time limit"));
  EXPECT_LT(std::clock() - start_time, CLOCKS_PER_SEC);
  client_a("MULTI");
  eval(script);
  EXPECT_EQ(client_a("EXEC"), "[1]");
}

TEST_F(SandboxTest, ScriptOutputCannotInjectReplies) {
  EXPECT_EQ(eval(R"(return {ok = 'a\r\n+OK'})"), "a  +OK");
  EXPECT_TRUE(eval(R"(error('a\r\n\27', 0))").is_error_with(R"(ERR a\x0d\x0a\x1b script:)"));
  EXPECT_LT(eval("error(('x'):rep(99999))").text.size(), 1000);
  EXPECT_TRUE(eval("error()").is_error_with("ERR unknown error"));
  client_a("HELLO 3");
  EXPECT_EQ(eval(R"(return {big_number = '1\r\n+OK'})"), "1  +OK");
}

}  // namespace
}  // namespace holdfast::test
