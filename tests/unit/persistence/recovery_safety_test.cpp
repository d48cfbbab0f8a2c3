// Each test is a history that would end with two conflicting holders if the server omitted one of
// its recovery rules.
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

using RecoverySafetyTest = DurabilityTest;

TEST_F(RecoverySafetyTest, ShortLeaseIsDroppedAfterPowerLoss) {
  call("LOCK k alice EX 30");
  durable_store->journal().sync();
  call("UNLOCK k alice");
  ASSERT_TRUE(call("LOCK k bob EX 30").is_integer());
  restart_after_power_loss();
  EXPECT_EQ(call("TOUCH k alice"), 0);
  restart_after_kill();
  EXPECT_EQ(call("TOUCH k alice"), 0);
}

TEST_F(RecoverySafetyTest, TouchDoesNotReclaimAfterPowerLoss) {
  const std::int64_t token = call("LOCK k alice EX 1").integer();
  advance_time(2s);
  ASSERT_TRUE(call("LOCK k bob EX 2").is_integer());
  restart_after_power_loss();
  EXPECT_EQ(call("TOUCH k alice EX 1 TOKEN {}", token), 0);
}

TEST_F(RecoverySafetyTest, EndOfLongLeaseIsSyncedBeforeNextGrant) {
  call("LOCK released alice EX 100");
  call("LOCK expired alice EX 61");
  call("LOCK displaced alice EX 100");
  server->advance(62s);
  TestClient& release = send("UNLOCK released alice");
  send("REVOKE displaced NOW");
  std::vector<TestClient*> competitors;
  for (const char* key : {"released", "expired", "displaced"}) {
    competitors.push_back(&send("LOCK {} bob EX 1", key));
    EXPECT_FALSE(competitors.back()->try_receive()) << key;
  }
  EXPECT_FALSE(release.try_receive());

  run_pending_syncs();
  for (TestClient* competitor : competitors) EXPECT_TRUE(competitor->receive().is_integer());
  restart_after_power_loss();
  EXPECT_EQ(call("MTOUCH alice KEYS 3 released expired displaced"), "[0, 0, 0]");
}

TEST_F(RecoverySafetyTest, IncreasedTtlIsSyncedBeforeReply) {
  call("LOCK was-short alice EX 1");
  call("LOCK was-long alice EX 100");
  EXPECT_EQ(call("TOUCH was-short alice EX 1000"), 1);
  EXPECT_EQ(call("TOUCH was-long alice EX 1000"), 1);
  restart_after_power_loss();
  advance_time(1000s);
  EXPECT_EQ(call("MISLOCKED was-short was-long"), "[1, 1]");
}

TEST_F(RecoverySafetyTest, TouchWithShorterTtlKeepsDeadlineAndLoggedTtl) {
  call("LOCK k alice EX 1000");
  EXPECT_EQ(call("TOUCH k alice EX 1"), 1);
  advance_time(2s);
  EXPECT_EQ(call("LOCK k bob"), "nil");
  ASSERT_TRUE(durable_store->begin_compaction());
  run_maintenance();
  restart_after_power_loss();
  advance_time(998s);
  EXPECT_EQ(call("LOCK k bob"), "nil");
  EXPECT_FALSE(send("UNLOCK k alice").try_receive())
      << "the lease is still long, so its release must be synced";
}

TEST_F(RecoverySafetyTest, ReplayedFramesAreSyncedBeforeServing) {
  call("LOCK k alice EX 1000");
  call("LOCK short alice EX 1");  // keeps the grant below from waiting for a sync of the bound
  send("UNLOCK k alice");
  restart_after_kill();
  ASSERT_TRUE(send("LOCK k bob EX 1").receive().is_integer());
  restart_after_power_loss();
  EXPECT_EQ(call("TOUCH k alice"), 0);
}

TEST_F(RecoverySafetyTest, GracePeriodSurvivesEveryKindOfRestart) {
  call("LOCK k alice EX 30");
  restart_after_power_loss();
  restart_after_kill();
  EXPECT_EQ(get_info_field("grace_reason"), "unfinished");
  restart_after_power_loss();
  restart_cleanly();
  advance_time(30s);
  EXPECT_EQ(call("LOCK k bob"), "nil");
}

TEST_F(RecoverySafetyTest, CrashMarkerAheadOfJournalIsTreatedAsPowerLoss) {
  call("LOCK k alice EX 2");
  kill();
  disk.lose_unsynced(Loss::all);
  start();
  EXPECT_EQ(get_info_field("started_from"), "power_loss");
  advance_time(2s);
  EXPECT_EQ(call("LOCK k bob"), "nil");
}

}  // namespace
}  // namespace holdfast::test
