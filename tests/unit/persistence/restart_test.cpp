#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

struct RestartTest : DurabilityTest {
  Reply get_first_holder(std::string_view key) {
    return call("LOCKINFO {}", key).get_field("holders")[0];
  }
};

TEST_F(RestartTest, FirstStartHasNoGracePeriod) {
  EXPECT_EQ(get_info_field("started_from"), "new_store");
  EXPECT_TRUE(call("LOCK k alice").is_integer());
}

TEST_F(RestartTest, CrashPreservesLeasesAndResetsThemToFullTtl) {
  const std::int64_t token = call("LOCK held alice EX 30").integer();
  const std::int64_t released_token = call("LOCK released alice").integer();
  call("UNLOCK released alice");
  call("LOCK expired alice EX 1");
  advance_time(20s);
  restart_after_kill();

  EXPECT_EQ(get_info_field("started_from"), "crash");
  EXPECT_EQ(get_info_field("leases_restored"), "1");
  EXPECT_EQ(get_first_holder("held").get_field("ttl_ms"), 30'000);
  EXPECT_EQ(call("LOCK held bob"), "nil");
  EXPECT_EQ(call("TOUCH held alice TOKEN {}", token), 1);
  EXPECT_EQ(call("MTOUCH alice KEYS 2 released expired"), "[0, 0]");
  EXPECT_GT(call("LOCK released bob").integer(), released_token);
}

TEST_F(RestartTest, CleanStopPreservesRemainingTtlWithoutCrashMarker) {
  call("LOCK k alice EX 30");
  advance_time(20s);
  call("TOUCH k alice");
  advance_time(12s);
  durable_store->close();
  restart_after_power_loss();
  EXPECT_EQ(get_info_field("started_from"), "clean_stop");
  EXPECT_EQ(get_info_field("grace_left_ms"), "0");
  EXPECT_EQ(get_first_holder("k").get_field("ttl_ms"), 18'001);
  EXPECT_EQ(get_first_holder("k").get_field("age_ms"), 32'000);

  call("TOUCH k alice");
  restart_after_kill();
  EXPECT_EQ(get_first_holder("k").get_field("ttl_ms"), 30'000);
}

TEST_F(RestartTest, CleanStopRoundsRemainingTtlUp) {
  server->clock.advance(900us);
  call("LOCK k alice PX 100");
  server->clock.advance(49'100us);
  startup_duration = 900us;
  restart_cleanly();
  server->clock.advance(50'899us);
  EXPECT_EQ(call("LOCK k bob"), "nil");
}

TEST_F(RestartTest, LabelsModesRevocationsAndDatabasesSurviveEveryKindOfRestart) {
  call("LOCK labelled alice EX 100 LABEL first");
  call("LOCK labelled alice EX 100 LABEL second");
  for (const char* owner : {"alice", "bob", "carol"}) {
    call("LOCK read {} EX 100 SHARED LABEL {}", owner, owner);
    call("LOCK pool {} EX 100 LIMIT 2", owner);
  }
  call("UNLOCK read bob");
  call("LOCK revoked alice EX 100");
  call("REVOKE revoked");
  call("LOCK taken bob EX 100 TAKEOVER {}", call("LOCK taken alice EX 100").integer());
  send("SELECT 15").send("LOCK labelled dave EX 100");
  const auto dump_leases = [&] {
    std::string text;
    for (const char* key : {"labelled", "read", "pool", "revoked", "taken"}) {
      text += call("LOCKINFO {}", key).to_string();
    }
    TestClient& other = send("SELECT 15");
    other.receive();
    return text + other("LOCKINFO labelled").to_string();
  };
  const std::string before = dump_leases();

  restart_after_kill();
  EXPECT_EQ(dump_leases(), before);
  restart_after_power_loss();
  EXPECT_EQ(dump_leases(), before);
  restart_cleanly();
  EXPECT_EQ(dump_leases(), before);

  advance_time(10s);
  EXPECT_EQ(get_first_holder("labelled").get_field("label"), "second");
  EXPECT_EQ(call("TOUCH revoked alice"), 0);
  EXPECT_EQ(call("LOCK pool carol LIMIT 2"), "nil");
  EXPECT_TRUE(call("LOCK read bob SHARED").is_integer());
}

TEST_F(RestartTest, GracePeriodLocksAllKeysButServesRestoredHolders) {
  call("LOCK page alice EX 1800");
  call("LOCK draft bob EX 10");
  restart_after_power_loss();
  EXPECT_EQ(get_info_field("grace_reason"), "power_loss");
  EXPECT_EQ(get_info_field("grace_left_ms"), "20000");
  EXPECT_EQ(call("MISLOCKED draft other"), "[1, 1]");
  EXPECT_EQ(call("LOCKINFO draft").get_field("state"), "grace");
  EXPECT_EQ(call("LOCKINFO page").get_field("state"), "held");
  EXPECT_EQ(call("TOUCH page alice"), 1);
  EXPECT_EQ(call("UNLOCK page alice"), 1);

  TestClient& waiter = send("LOCK page carol BLOCK 0");
  advance_time(20s);
  EXPECT_FALSE(waiter.try_receive());
  advance_time(1ms);
  EXPECT_TRUE(waiter.receive().is_integer());
  EXPECT_EQ(get_info_field("grace_reason"), "none");
}

TEST_F(RestartTest, GracePeriodDependsOnLongestShortLease) {
  for (const auto& [ttl, grace] : {std::pair{1s, 2s}, {20s, 40s}, {60s, 60s}}) {
    call("LOCK k{} alice EX {}", ttl.count(), ttl.count());
    restart_after_power_loss();
    expect_grace_period(grace);
  }
  call("LOCK long alice EX 61");
  restart_after_power_loss();
  expect_grace_period(2ms);  // for the lease that expect_grace_period() took
}

TEST_F(RestartTest, GracePeriodCoversRestoredLeases) {
  call("LOCK k alice EX 20");
  restart_after_kill();
  restart_after_power_loss();
  expect_grace_period(40s);
}

TEST_F(RestartTest, GracePeriodResumesAfterCrashAndDoesNotRepeat) {
  options.grace = 100s;
  restart_cleanly();
  options.grace = 0s;
  advance_time(40s);
  restart_after_kill();
  expect_grace_period(60s);
  restart_after_kill();
  EXPECT_EQ(get_info_field("grace_left_ms"), "0");
}

TEST_F(RestartTest, ZeroSyncAboveNeedsNoGracePeriod) {
  options.sync_above = 0s;
  restart_cleanly();
  call("LOCK k alice PX 10");
  restart_after_power_loss();
  EXPECT_EQ(call("TOUCH k alice"), 1);
  EXPECT_TRUE(call("LOCK other bob").is_integer());
}

TEST_F(RestartTest, PowerLossRecoveryUsesSyncAboveOfPreviousRun) {
  call("LOCK k alice EX 30");
  options.sync_above = 1s;
  restart_after_power_loss(Loss::none);
  EXPECT_EQ(call("TOUCH k alice"), 0);
  expect_grace_period(60s);

  call("LOCK k bob EX 30");
  options.sync_above = 60s;
  restart_after_power_loss();
  EXPECT_EQ(call("TOUCH k bob"), 1);
}

TEST_F(RestartTest, ChangingSyncAboveReclassifiesLease) {
  call("LOCK k alice EX 30");
  options.sync_above = 10s;
  restart_after_kill();
  restart_after_power_loss();
  EXPECT_EQ(call("TOUCH k alice"), 1);

  options.sync_above = 1h;
  restart_after_kill();
  restart_after_power_loss();
  EXPECT_EQ(call("TOUCH k alice"), 0);
  expect_grace_period(60s);
}

TEST_F(RestartTest, AddedExpirySurvivesPowerLoss) {
  const auto modify_lease = [&](auto modify) {
    Transaction transaction(server->store);
    const Key key = server->store.make_key("k");
    transaction.begin(Store::get_shard_index(key.hash));
    modify(transaction.open(key));
    const LogSequenceNumber required_lsn = transaction.commit();
    server->store.flush();
    EXPECT_GT(required_lsn, server->store.committed_lsn());
    run_pending_syncs();
  };
  modify_lease([](LeaseEntry entry) {
    entry.acquire({.owner = "alice", .ttl = infinite_ttl}, AcquireDecision::grant);
  });
  restart_after_power_loss();
  EXPECT_EQ(get_first_holder("k").get_field("ttl_ms"), -1);

  modify_lease([](LeaseEntry entry) { entry.set_expiry(entry.get_first_holder(), 2s); });
  restart_after_power_loss();
  advance_time(6s);
  EXPECT_TRUE(call("LOCK k bob").is_integer());
}

TEST_F(RestartTest, LeaseKeepsTtlAfterMaxTtlIsLowered) {
  call("LOCK k alice EX 1000");
  max_ttl = 10s;
  restart_after_kill();
  EXPECT_EQ(call("TOUCH k alice EX 1000"), 1);
  EXPECT_TRUE(call("TOUCH k alice EX 1001").is_error_with("ERR", "--max-ttl"));
  advance_time(1000s);
  EXPECT_EQ(call("LOCK k bob EX 1"), "nil");
}

TEST_F(RestartTest, TokensIncreaseIfEitherJournalOrClockIsIntact) {
  const std::int64_t first_token = call("LOCK k alice EX 1").integer();
  wall_clock_offset = -std::chrono::years(50);
  restart_after_power_loss();
  advance_time(6s);
  const std::int64_t second_token = call("LOCK k bob").integer();
  EXPECT_GT(second_token, first_token);

  kill();
  disk.set_files({});
  wall_clock_offset = 6s;
  start();
  EXPECT_GT(call("LOCK k carol").integer(), second_token);
}

}  // namespace
}  // namespace holdfast::test
