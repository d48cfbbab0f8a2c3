// Scripts run as in Redis's Lua 5.1. Each expected value is the one that Redis 8.8 returns, unless
// the test's name says otherwise.
#include <format>
#include <set>

#include "tests/unit/script/fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(ScriptTest, WholeNumbersHaveNoFractionInStrings) {
  EXPECT_EQ(eval("local r for c = ARGV[1], 1, -1 do r = 'k:' .. c end return r", {}, {"2"}), "k:1");
  EXPECT_EQ(eval("return {table.concat({10 / 2}), 10 / 2 .. '', tostring(2 ^ 4), '3' + 1 .. ''}"),
            "[5, 5, 16, 4]");
  EXPECT_EQ(eval("return {tostring(1 / 3), 1e14 .. '', 99999999999999 .. ''}"),
            "[0.33333333333333, 1e+14, 99999999999999]");
}

TEST_F(ScriptTest, SixteenDigitTokenIsExactExceptInImplicitConversions) {
  const Reply token = client_a("LOCK k alice");
  ASSERT_EQ(token.text.size(), 16);
  EXPECT_EQ(eval("local token = redis.call('lock', KEYS[1], 'alice') "
                 "return {token, redis.call('echo', token), string.format('%d', token), "
                 "redis.call('islocked', KEYS[1], 'token', token), tonumber(ARGV[1]) + 1}",
                 {"k"}, {token.text}),
            std::format("[{0}, {0}, {0}, 1, {1}]", token.text, token.integer() + 1));
  EXPECT_EQ(eval("local n = 1800000000000001 return {n, redis.call('echo', n), tostring(n)}"),
            "[1800000000000001, 1800000000000001, 1.8e+15]");
}

TEST_F(ScriptTest, NumericArgumentsAreFormattedAsInRedis) {
  EXPECT_EQ(eval("local t = {} for i, n in ipairs{1e8, 1e15, 2 ^ 62, 1e19, 1 / 3, 1e-5, 1e-7, "
                 "1800000000.125, -1 / 0, -0.0} do t[i] = redis.call('echo', n) end return t"),
            "[100000000, 1000000000000000, 4611686018427387904, 1e+19, 0.3333333333333333, "
            "0.00001, 1e-7, 1800000000.125, -inf, 0]");
  EXPECT_EQ(eval("return {2.9, -2.9, 1e19, 0 / 0}"),
            "[2, -2, -9223372036854775808, -9223372036854775808]");
}

TEST_F(ScriptTest, LibrariesAreThoseOfLua51) {
  EXPECT_EQ(eval("return {_VERSION, table.getn({1, 2}), table.maxn({[7] = 1}), math.mod(7, 4), "
                 "math.max('10', 9), math.log10(100), ('a b'):gfind('%a')(), ('g'):find('%g')}"),
            "[Lua 5.1, 2, 7, 3, 10, 2, a, 1, 1]");
  EXPECT_EQ(eval("return string.format('%d %d %s %5.2f', 3.7, '12', 1, 1.5, nil)"), "3 12 1  1.50");
  EXPECT_EQ(eval("return {bit.band('7', 3), bit.bor(1, 2, 4), bit.bxor(3, 1), bit.lshift(1, 31), "
                 "bit.tohex(255)}"),
            "[3, 7, 2, -2147483648, 000000ff]");
  EXPECT_EQ(eval("local t = {1, 3} table.insert(t, 2, 2) table.insert(t, 4) table.remove(t, 1) "
                 "table.sort(t, function(a, b) return a > b end) "
                 "return {t, table.foreach({a = 5}, function(_, v) return v end)}"),
            "[[4, 3, 2], 5]");
  EXPECT_EQ(eval("return table.unpack or table.pack or math.type or 'none'"), "none");
  for (const char* script : {"return 7 // 2", "return 1 << 2", "local x <const> = 1"}) {
    EXPECT_TRUE(eval(script).is_error_with("ERR", "Error compiling")) << script;
  }
}

TEST_F(ScriptTest, FormatRoundsTiesToEvenAndAppliesModifiers) {
  EXPECT_EQ(eval("return ('%.0f %.0f %.1f %e %g'):format(0.5, 2.5, 0.25, 1.5, 1e15)"),
            "0 2 0.2 1.500000e+00 1e+15");
  EXPECT_EQ(eval("return ('%-4s|%.2s|%+05d|%#x|%c|%%|'):format('a', 'xyz', 7, 255, 65)"),
            "a   |xy|+0007|0xff|A|%|");
  EXPECT_EQ(eval(R"(return ('%q'):format('a"\r\0'))"), R"("a\"\r\000")");
  EXPECT_EQ(eval("return {#('%99.99f'):format(-1e308), #('%5s'):format(('x'):rep(9999))}"),
            "[410, 9999]");
}

TEST_F(ScriptTest, FormatRejectsInvalidConversions) {
  for (const char* format : {"%", "%n", "%p", "%ld", "%100d", "%.100f", "%*d", "%1$d", "%d%d"}) {
    EXPECT_TRUE(eval("local text = ARGV[1]:format(1)", {}, {format}).is_error()) << format;
  }
}

TEST_F(ScriptTest, FormatRejectsValuesThatAreNotText) {
  for (const char* value : {"nil", "false", "{}"}) {
    EXPECT_TRUE(eval(std::format("local key = ('lock:%s:%s'):format({}, 'x')", value))
                    .is_error_with("ERR", "to 'format'"))
        << value;
  }
}

TEST_F(ScriptTest, SeedGivesTheSameRandomNumbersAsInRedis) {
  EXPECT_EQ(eval("math.randomseed(0) return {math.random(1e6), math.random(1e6), "
                 "tostring(math.random())}"),
            "[170829, 749902, 0.09637165539729]");
  EXPECT_EQ(eval("math.randomseed(-42.7) return {math.random(1e6), math.random(-5, 5)}"),
            "[597132, -4]");
}

TEST_F(ScriptTest, UnlikeInRedisSeedDoesNotAffectTheNextScript) {
  std::set<std::int64_t> numbers;
  for (int i = 0; i < 5; ++i) {
    eval("math.randomseed(0)");
    numbers.insert(eval("return math.random(2 ^ 31)").integer());
  }
  EXPECT_GE(numbers.size(), 4);
}

}  // namespace
}  // namespace holdfast::test
