// The token ceiling and the bounds on TTLs, on which a start after a loss relies.
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

struct BoundsTest : DurabilityTest {
  LeaseBounds get_bounds() { return server->store.get_bounds(); }
};

TEST_F(BoundsTest, UnusedStoreNeedsNoGracePeriodAfterPowerLoss) {
  restart_after_power_loss();
  EXPECT_TRUE(call("LOCK k alice").is_integer());
}

TEST_F(BoundsTest, GrantWaitsForSyncOnlyIfItRaisesBound) {
  EXPECT_FALSE(send("LOCK a alice EX 10").try_receive());
  run_pending_syncs();
  EXPECT_TRUE(send("LOCK b alice EX 20").try_receive());
  EXPECT_FALSE(send("LOCK c alice EX 21").try_receive());
}

TEST_F(BoundsTest, BoundCoversEveryKeyAndFallsAsKeysEnd) {
  call("LOCK short alice EX 5");
  call("LOCK medium alice EX 90");
  EXPECT_EQ(get_bounds().max_ttl, 180s);
  call("LOCK long alice EX 86400");
  EXPECT_EQ(get_bounds().max_ttl, 24h) << "no lease is above --max-ttl";
  call("SETNX permanent v");
  advance_time(2s);
  EXPECT_EQ(get_bounds().max_ttl, 24h);
  EXPECT_TRUE(get_bounds().has_no_expiry);

  call("UNLOCK long alice");
  call("DEL permanent");
  advance_time(2s);
  EXPECT_GE(get_bounds().max_ttl, 90s);
  EXPECT_LE(get_bounds().max_ttl, 180s);
  EXPECT_FALSE(get_bounds().has_no_expiry);
  advance_time(90s);
  EXPECT_EQ(get_bounds().max_ttl, 10s);

  call("LOCK long alice EX 1000");
  EXPECT_EQ(get_bounds().max_ttl, 2000s);
}

TEST_F(BoundsTest, BoundCoversRestoredKeys) {
  call("LOCK k alice EX 90");
  call("SETNX permanent v");
  restart_after_kill();
  advance_time(2s);
  EXPECT_GE(get_bounds().max_ttl, 90s);
  EXPECT_TRUE(get_bounds().has_no_expiry);
}

TEST_F(BoundsTest, ExactRestartsContinueDirectlyAboveHighestToken) {
  std::int64_t token = call("LOCK k alice").integer();
  for (int restart_count = 0; restart_count < 15; ++restart_count) {
    call("UNLOCK k alice");
    // A clean stop compacts the journal, which discards the record of the token.
    restart_count % 2 == 0 ? restart_cleanly() : restart_after_kill();
    EXPECT_EQ(call("LOCK k alice"), ++token);
  }
}

TEST_F(BoundsTest, TokensSkippedAfterPowerLossStaySkipped) {
  const std::int64_t lost_token = call("LOCK k alice PX 1").integer();
  call("UNLOCK k alice");
  EXPECT_EQ(call("LOCK k bob PX 1"), lost_token + 1);
  restart_after_power_loss();
  restart_after_kill();
  advance_time(5ms);
  EXPECT_GT(call("LOCK k carol").integer(), lost_token + 1'000);
}

}  // namespace
}  // namespace holdfast::test
