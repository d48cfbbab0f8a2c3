#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

struct MemoryOnlyTest : testing::Test {
  TestServer server{
      {.settings = {.max_ttl = 30s, .max_memory = limits::max_keyspace_bytes}, .grace = 30s}};
  TestClient& client = server.connect();
};

TEST_F(MemoryOnlyTest, AllKeysReadAsLockedUntilGracePeriodEnds) {
  server.advance(30s);
  EXPECT_EQ(client("ISLOCKED k"), 1);
  EXPECT_EQ(client("LOCK k bob"), "nil");
  EXPECT_EQ(client("LOCKINFO k").get_field("state"), "grace");
  server.advance(1ms);
  EXPECT_EQ(client("TOUCH k alice TOKEN 7"), 0)
      << "a lease cannot be reclaimed after the grace period";
  EXPECT_TRUE(client("LOCK k bob").is_integer());
}

TEST_F(MemoryOnlyTest, HolderReclaimsLeaseWithToken) {
  server.advance(20s);
  EXPECT_EQ(client("TOUCH k alice EX 20"), 0);
  EXPECT_EQ(client("TOUCH k alice EX 20 TOKEN 7"), 1);
  server.advance(20s);
  EXPECT_EQ(client("ISLOCKED k TOKEN 7"), 1);
  EXPECT_EQ(client("LOCK k bob"), "nil");
}

TEST_F(MemoryOnlyTest, HigherTokenReplacesLowerToken) {
  EXPECT_EQ(client("TOUCH k alice TOKEN 7"), 1);
  EXPECT_EQ(client("TOUCH k bob TOKEN 8"), 1);
  EXPECT_EQ(client("TOUCH k alice TOKEN 7"), 0);
  EXPECT_EQ(client("TOUCH k carol TOKEN 8"), 0);
}

TEST_F(MemoryOnlyTest, ReclaimsAllSharedLeasesAndPermitsUpToLimit) {
  for (const int token : {1, 2, 3}) {
    EXPECT_EQ(client("TOUCH read owner{0} SHARED TOKEN {0}", token), 1);
    EXPECT_EQ(client("TOUCH pool owner{0} LIMIT 2 TOKEN {0}", token), 1);
  }
  EXPECT_EQ(client("MTOUCH owner1 KEYS 2 read pool"), "[1, 0]");
}

TEST_F(MemoryOnlyTest, RejectsReclaimWithTokenFromAfterStart) {
  const std::uint64_t first_token = std::to_underlying(make_token_from_clock(server.clock));
  EXPECT_EQ(client("TOUCH k mallory TOKEN {}", first_token + 86'400'000'000), 0);
  EXPECT_EQ(client("TOUCH k mallory TOKEN {}", first_token), 0);
  EXPECT_EQ(client("TOUCH k alice EX 1 TOKEN {}", first_token - 1), 1);
  server.advance(31s);
  EXPECT_GE(client("LOCK k bob").integer(), first_token);
}

}  // namespace
}  // namespace holdfast::test
