// --max-ttl, which is 24 hours here, limits Holdfast's commands and the leases that LOCK granted.
#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {
namespace {

using LongExpiryTest = CommandTest;

constexpr std::int64_t max_expiry_seconds = std::chrono::seconds(limits::max_ttl).count();

TEST_F(LongExpiryTest, StringKeyAcceptsExpiryAboveMaxTtlAndEndsAtIt) {
  client_a("SETNX k v");
  EXPECT_EQ(client_a("EXPIRE k 172800"), 1);
  EXPECT_EQ(client_a("TTL k"), 172'800);
  EXPECT_EQ(client_a("SET l v NX EX {}", max_expiry_seconds), "OK");
  EXPECT_EQ(client_a("SET l w KEEPTTL"), "OK");
  EXPECT_EQ(client_a("TTL l"), max_expiry_seconds);
  EXPECT_EQ(client_a("EXPIRE missing 172800"), 0);
  server.advance(48h);
  EXPECT_EQ(client_a("EXISTS k"), 1);
  server.advance(1ms);
  EXPECT_EQ(client_a("EXISTS k"), 0);
}

TEST_F(LongExpiryTest, RedisCommandsCannotExtendLockLeaseBeyondMaxTtl) {
  client_a("LOCK k alice EX 30");
  for (const char* request : {"EXPIRE k 86401", "SET k alice EX 86401", "SET k alice",
                              "SET k alice IFEQ alice", "MSET k alice"}) {
    EXPECT_TRUE(client_a("{}", request).is_error_with("ERR", "--max-ttl")) << request;
  }
  EXPECT_EQ(client_a("SET k alice KEEPTTL"), "OK");
  EXPECT_EQ(client_b("SET k bob NX EX 172800"), "nil");
  EXPECT_EQ(client_a("TTL k"), 30);
}

TEST_F(LongExpiryTest, LongStringKeyDoesNotExemptLeaseCommandsFromMaxTtl) {
  client_a("SET k alice EX 172800");
  for (const char* request : {"LOCK k alice EX 86401", "TOUCH k alice EX 86401",
                              "MLOCK alice EX 86401 KEYS 1 k", "MTOUCH alice EX 86401 KEYS 1 k"}) {
    EXPECT_TRUE(client_a("{}", request).is_error_with("ERR", "--max-ttl")) << request;
  }
}

TEST_F(LongExpiryTest, DistantExpiryIsExactAndComparable) {
  constexpr std::int64_t millennium_seconds = 31'536'000'000;
  EXPECT_EQ(client_a("SET k v NX EX {}", millennium_seconds), "OK");
  server.advance(5s);
  EXPECT_EQ(client_a("TOUCH k v"), 1);
  EXPECT_EQ(client_a("SET k 1 KEEPTTL"), "OK");
  EXPECT_EQ(client_a("INCR k"), 2);
  EXPECT_EQ(client_a("TTL k"), millennium_seconds - 5);
  EXPECT_TRUE(client_a("LOCK k 2").is_error_with("ERR", "over 730d"));
  EXPECT_EQ(client_a("EXPIRE k 60 GT"), 0);
  EXPECT_EQ(client_a("EXPIRE k {} GT", millennium_seconds), 1);
  EXPECT_EQ(client_a("PERSIST k"), 1);
  EXPECT_EQ(client_a("EXPIRE k {} GT", millennium_seconds), 0);
  EXPECT_EQ(client_a("EXPIRE k {} LT", millennium_seconds), 1);
  EXPECT_EQ(client_a("EXPIRE k 60"), 1);
  EXPECT_EQ(client_a("TTL k"), 60);
}

TEST_F(LongExpiryTest, KeyEndsAtDistantExpiry) {
  for (const Duration ttl : {Duration(limits::max_ttl) + 1ms, infinite_ttl + 1ms}) {
    EXPECT_EQ(client_a("SET k v PX {}", ttl.count()), "OK");
    server.advance(ttl);
    EXPECT_EQ(client_a("PTTL k"), 0);
    server.advance(1ms);
    EXPECT_EQ(client_a("INFO leases").get_info_field("leases"), "0");
  }
}

TEST(LongExpiryWithoutPersistence, ScriptMustLeaveNoKeyWithoutExpiry) {
  TestServer server({.settings = {.allows_no_expiry = false, .max_memory = 64 * limits::mib}});
  TestClient& client = server.connect();
  const std::string create =
      "redis.call('set', 's', 1) redis.call('hset', 'h', 'f', 1) redis.call('expire', 's', 9) ";
  EXPECT_TRUE(client.call({"EVAL", create, "0"}).is_error_with("ERR", "no expiry"));
  EXPECT_TRUE(client("HSET h f 1").is_error_with("ERR", "no expiry"));
  EXPECT_EQ(client("DBSIZE"), 0);
  EXPECT_EQ(client.call({"EVAL", create + "return redis.call('expire', 'h', 9)", "0"}), 1);
}

TEST(LongExpiryWithoutPersistence, MaxTtlAlsoLimitsStringKeys) {
  TestServer server({.settings = {.allows_no_expiry = false, .max_memory = 64 * limits::mib}});
  TestClient& client = server.connect();
  EXPECT_TRUE(client("SET k v NX EX 86401").is_error_with("ERR", "--max-ttl"));
  EXPECT_EQ(client("SET k v NX EX 86400"), "OK");
  EXPECT_TRUE(client("EXPIRE k 86401").is_error_with("ERR", "--max-ttl"));
}

}  // namespace
}  // namespace holdfast::test
