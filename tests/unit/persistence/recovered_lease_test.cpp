// A recovery extends a lease once, however many follow.
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

struct RecoveredLeaseTest : DurabilityTest {
  std::int64_t get_holder_field(std::string_view field) {
    return call("LOCKINFO k").get_field("holders")[0].get_field(field).integer();
  }
  // Unlike advance_time(), it runs the maintenance as often as the real thread does.
  void serve_for(Duration duration) {
    for (; duration > 0ms; duration -= 250ms) advance_time(std::min(duration, 250ms));
  }
  std::int64_t get_bytes_written() { return std::stoll(get_info_field("journal_bytes_written")); }
};

TEST_F(RecoveredLeaseTest, AbandonedLeaseEndsInCrashLoop) {
  call("LOCK k alice EX 3");
  serve_for(2s);
  restart_after_kill();
  EXPECT_EQ(get_holder_field("ttl_ms"), 3'000);
  serve_for(2s);
  restart_after_kill();
  EXPECT_EQ(get_holder_field("ttl_ms"), 1'001);
  EXPECT_EQ(get_holder_field("age_ms"), 4'000);
  serve_for(1'001ms);
  EXPECT_EQ(call("LOCK k bob"), "nil");
  serve_for(1ms);
  EXPECT_TRUE(call("LOCK k bob").is_integer());
}

TEST_F(RecoveredLeaseTest, AbandonedSharedLeaseEndsInCrashLoop) {
  call("LOCK k alice EX 3 SHARED");
  call("LOCK k bob EX 30 SHARED");
  for (int crash_count = 0; crash_count < 2; ++crash_count) {
    restart_after_kill();
    serve_for(2s);
  }
  EXPECT_EQ(call("TOUCH k alice"), 0);
  EXPECT_EQ(call("TOUCH k bob"), 1);
}

TEST_F(RecoveredLeaseTest, PowerLossRepeatsAtMostTenSecondsOfLongLease) {
  call("LOCK k alice EX 300");
  restart_after_power_loss();
  for (std::int64_t loss_count = 1; loss_count <= 4; ++loss_count) {
    serve_for(47s);
    restart_after_power_loss();
    EXPECT_GE(get_holder_field("ttl_ms"), 300'000 - loss_count * 47'000);
    EXPECT_LE(get_holder_field("ttl_ms"), 300'000 - loss_count * 37'000);
    EXPECT_GE(get_holder_field("age_ms"), loss_count * 37'000);
  }
}

TEST_F(RecoveredLeaseTest, MarkSurvivesCompactionAndCleanStop) {
  call("LOCK k alice EX 30");
  restart_after_kill();
  serve_for(5s);
  ASSERT_TRUE(durable_store->begin_compaction());
  run_maintenance();
  restart_after_kill();
  serve_for(5s);
  restart_cleanly();
  serve_for(5s);
  restart_after_kill();
  EXPECT_NEAR(get_holder_field("ttl_ms"), 15'000, 3);
  EXPECT_EQ(get_holder_field("age_ms"), 15'000);
}

TEST_F(RecoveredLeaseTest, EveryKindOfRenewalClearsMark) {
  for (const char* renewal : {"TOUCH k alice", "LOCK k alice EX 30", "MTOUCH alice KEYS 1 k",
                              "MLOCK alice EX 30 KEYS 1 k", "EXPIRE k 30", "SET k alice EX 30"}) {
    call("LOCK k alice EX 30");
    restart_after_kill();
    serve_for(20s);
    call("{}", renewal);
    serve_for(1s);
    restart_after_kill();
    EXPECT_EQ(get_holder_field("ttl_ms"), 30'000) << renewal;
  }
}

TEST_F(RecoveredLeaseTest, OnlyFirstRenewalIsLogged) {
  call("LOCK k alice EX 40");
  restart_after_kill();
  const std::int64_t bytes_at_start = get_bytes_written();
  call("TOUCH k alice");
  const std::int64_t bytes_after_renewal = get_bytes_written();
  EXPECT_GT(bytes_after_renewal, bytes_at_start);
  for (int renewal_count = 0; renewal_count < 10; ++renewal_count) {
    serve_for(5s);
    EXPECT_EQ(call("TOUCH k alice"), 1);
  }
  EXPECT_EQ(get_bytes_written(), bytes_after_renewal);
}

TEST_F(RecoveredLeaseTest, RenewalsOfLongLeaseWaitUntilClearedMarkIsSynced) {
  call("LOCK k alice EX 300");
  restart_after_kill();
  serve_for(100s);
  TestClient& first = send("TOUCH k alice");
  TestClient& second = send("TOUCH k alice");
  EXPECT_FALSE(first.try_receive());
  EXPECT_FALSE(second.try_receive());
  run_pending_syncs();
  EXPECT_EQ(second.receive(), 1);
  restart_after_power_loss();
  EXPECT_EQ(get_holder_field("ttl_ms"), 300'000);
}

TEST_F(RecoveredLeaseTest, GracePeriodEndsInCrashLoopAndInPowerLossLoop) {
  call("LOCK k alice EX 30");
  restart_after_power_loss();
  for (int crash_count = 0; crash_count < 10; ++crash_count) {
    serve_for(2s);
    restart_after_kill();
  }
  EXPECT_EQ(get_info_field("grace_left_ms"), "40000");
  for (int loss_count = 0; loss_count < 4; ++loss_count) {
    serve_for(20s);
    restart_after_power_loss();
  }
  EXPECT_TRUE(call("LOCK k bob").is_integer());
}

TEST_F(RecoveredLeaseTest, GraceEndForceGrantsToWaitersAndSurvivesPowerLoss) {
  options.grace = 1h;
  restart_cleanly();
  options.grace = 0s;
  TestClient& waiter = send("LOCK k bob EX 300 BLOCK 0");
  EXPECT_TRUE(call("GRACE END").is_error_with("ERR", "GRACE END FORCE"));
  EXPECT_EQ(call("ISLOCKED other"), 1);
  EXPECT_EQ(call("GRACE END FORCE"), "OK");
  run_pending_syncs();
  EXPECT_TRUE(waiter.receive().is_integer());
  restart_after_power_loss();
  EXPECT_EQ(call("ISLOCKED other"), 0);
}

TEST_F(RecoveredLeaseTest, ShortenedStringKeyIsRestoredWithShorterTtl) {
  call("SET k v NX EX 86400");
  TestClient& client = send("PEXPIRE k 2000");
  EXPECT_FALSE(client.try_receive()) << "shortening a long key waits for a sync";
  run_pending_syncs();
  EXPECT_EQ(client.receive(), 1);
  restart_after_kill();
  EXPECT_EQ(call("PTTL k"), 2'000);
  restart_after_power_loss();
  expect_grace_period(4s);
}

TEST_F(RecoveredLeaseTest, ShortenedLockKeepsDeadlineAndTtlOfPlainTouch) {
  call("LOCK k alice EX 3600");
  call("PEXPIRE k 2000");
  restart_after_power_loss();
  EXPECT_EQ(call("PTTL k"), 2'001);
  call("TOUCH k alice");
  restart_after_power_loss();
  EXPECT_EQ(call("TTL k"), 3'600);
}

TEST_F(RecoveredLeaseTest, StringKeyConvertedByLockStaysConverted) {
  call("SETNX k alice");
  call("LOCK k alice EX 30");
  restart_after_kill();
  EXPECT_EQ(call("TTL k"), 30);
  call("DEL k");
  EXPECT_EQ(call("INFO").get_info_field("total_forced_releases"), "1");
}

}  // namespace
}  // namespace holdfast::test
