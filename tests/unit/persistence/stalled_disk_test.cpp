// What a server does while its journal's files accept no writes. No test runs the write thread
// unless it says so.
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

struct StalledDiskTest : DurabilityTest {
  StalledDiskTest() { restart_with_ring(64 * limits::kib); }

  void restart_with_ring(std::size_t capacity) {
    kill();
    disk.marker_ring_capacity = capacity;
    start();
    EXPECT_TRUE(call("LOCK held alice EX 30").is_integer());
    durable_store->journal().write_frames();
  }
  // Returns how many grants were acknowledged, and sets `waiter` to the client of the next one.
  int lock_until_ring_is_full() {
    for (int count = 0; count < 1000; ++count) {
      waiter = &send("LOCK k{} bob EX 30 LABEL {}", count, label);
      if (!waiter->try_receive()) return count;
    }
    ADD_FAILURE() << "the ring never became full";
    return 0;
  }
  std::string make_large_mlock(std::string_view prefix, int key_count) const {
    std::string line = std::format("MLOCK bob EX 30 LABEL {} KEYS {}", label, key_count);
    for (int i = 0; i < key_count; ++i) line += std::format(" {}{}", prefix, i);
    return line;
  }

  const std::string label = std::string(1000, 'x');
  TestClient* waiter = nullptr;
};

TEST_F(StalledDiskTest, GrantIsAcknowledgedWithoutWriteAndSurvivesCrash) {
  const SimulatedDisk::Files files = disk.files();
  const Reply token = send("LOCK k bob EX 30").receive();
  EXPECT_EQ(send("UNLOCK held alice").receive(), 1);
  EXPECT_EQ(disk.files(), files);

  restart_after_kill();
  EXPECT_EQ(get_info_field("started_from"), "crash");
  EXPECT_EQ(call("LOCK k bob EX 30"), token);
  EXPECT_EQ(call("ISLOCKED held"), 0);
}

TEST_F(StalledDiskTest, FramesFromRingSurviveCrashAtAnyStepOfNextStart) {
  for (std::uint64_t operation_count = 0;; ++operation_count) {
    const Reply token = send("LOCK k{} bob EX 30", operation_count).receive();
    kill();
    disk.fail_after(operation_count, Fault::kill);
    bool has_started = true;
    try {
      start();
    } catch (const ProcessKilled&) {
      has_started = false;
    }
    disk.fail_after(UINT32_MAX, Fault::kill);
    restart_after_kill();
    ASSERT_EQ(get_info_field("started_from"), "crash") << operation_count;
    ASSERT_EQ(call("LOCK k{} bob EX 30", operation_count), token) << operation_count;
    if (has_started) break;
  }
}

TEST_F(StalledDiskTest, LostRingCountsAsPowerLoss) {
  ASSERT_TRUE(send("LOCK k bob EX 30").receive().is_integer());
  kill();
  disk.lose_crash_marker();
  start();
  EXPECT_EQ(call("LOCK k carol EX 30"), "nil");
}

TEST_F(StalledDiskTest, RingDoesNotHideLossOfWrittenFrames) {
  ASSERT_TRUE(send("LOCK written bob EX 30").receive().is_integer());
  durable_store->journal().write_frames();
  ASSERT_TRUE(send("LOCK buffered bob EX 30").receive().is_integer());
  kill();
  disk.lose_unsynced(Loss::all);
  start();
  EXPECT_EQ(get_info_field("started_from"), "power_loss");
  EXPECT_EQ(call("LOCK written carol EX 30"), "nil");
}

TEST_F(StalledDiskTest, RequestsAreServedWhileWriteIsInProgress) {
  send("LOCK first bob EX 30");
  int write_count = 0;
  disk.on_file_append = [&] {
    ++write_count;
    EXPECT_EQ(send("TOUCH held alice").receive(), 1);
    EXPECT_TRUE(send("LOCK second bob EX 30").receive().is_integer());
    EXPECT_EQ(send("INFO persistence").receive().get_info_field("started_from"), "crash");
  };
  durable_store->journal().write_frames();
  disk.on_file_append = nullptr;
  EXPECT_EQ(write_count, 1);
  restart_after_kill();
  EXPECT_EQ(call("MTOUCH bob KEYS 2 first second"), "[1, 1]");
}

TEST_F(StalledDiskTest, FullRingDefersChangesButNotRenewals) {
  const int count = lock_until_ring_is_full();
  ASSERT_GT(count, 50);
  EXPECT_EQ(send("TOUCH held alice").receive(), 1);
  EXPECT_EQ(send("TOUCH k0 bob").receive(), 1);
  EXPECT_FALSE(send("ISLOCKED k{}", count).try_receive());
  EXPECT_FALSE(send("UNLOCK k0 bob").try_receive());

  run_pending_syncs();
  EXPECT_TRUE(waiter->receive().is_integer());
  EXPECT_TRUE(send("LOCK later bob EX 30").try_receive());
}

TEST_F(StalledDiskTest, CrashWithFullRingKeepsEveryAcknowledgedGrant) {
  const int count = lock_until_ring_is_full();
  restart_after_kill();
  EXPECT_EQ(get_info_field("started_from"), "crash");
  for (int i = 0; i < count; ++i) ASSERT_EQ(call("TOUCH k{} bob", i), 1) << i;
  EXPECT_TRUE(call("LOCK k{} carol", count).is_integer());
}

TEST_F(StalledDiskTest, ChangeBehindFrameOutsideRingWaitsForIt) {
  TestClient& large = send("{}", make_large_mlock("k", 100));
  TestClient& small = send("LOCK small bob EX 30");
  EXPECT_FALSE(large.try_receive());
  EXPECT_FALSE(small.try_receive()) << "a replay could not reach its frame";
  durable_store->journal().write_frames();
  EXPECT_TRUE(send("LOCK later bob EX 30").try_receive());
  restart_after_kill();
  EXPECT_EQ(call("MTOUCH bob KEYS 3 k99 small later"), "[1, 1, 1]");
}

TEST_F(StalledDiskTest, EveryChangeIsSyncedWithoutRing) {
  restart_with_ring(0);
  TestClient& client = send("LOCK k bob EX 30");
  EXPECT_FALSE(client.try_receive());
  run_pending_syncs();
  EXPECT_TRUE(client.receive().is_integer());
}

TEST_F(StalledDiskTest, ClientIsPausedAfterItsShareOfUncommittedChanges) {
  TestClient& client = server->connect();
  for (int i = 0; i < 4; ++i) client.send("{}", make_large_mlock(std::format("k{}:", i), 1100));
  EXPECT_EQ(send("INFO").receive().get_info_field("leases"), "1101");
  for (int i = 0; i < 4; ++i) {
    run_pending_syncs();
    EXPECT_TRUE(client.receive()[0].is_integer());
  }
}

TEST_F(StalledDiskTest, BacklogRefusesLargeTransactionsBeforeSmallOnes) {
  std::optional<Reply> reply;
  int count = 0;
  for (; count < 30 && !reply; ++count) {
    reply = send("{}", make_large_mlock(std::format("{}:", count), 4000)).try_receive();
  }
  EXPECT_GT(count, 10);
  EXPECT_TRUE(reply.value().is_error_with("OOM", "waiting for the journal's disk"));
  TestClient& small = send("LOCK small bob EX 30");
  EXPECT_EQ(send("TOUCH held alice").receive(), 1);
  run_pending_syncs();
  EXPECT_TRUE(small.receive().is_integer());
}

TEST_F(StalledDiskTest, TransactionLargerThanFreeSpaceIsRefused) {
  disk.capacity -= disk.get_free_bytes() - limits::mib;
  run_maintenance();
  EXPECT_TRUE(call("{}", make_large_mlock("k", 2000)).is_error_with("OOM", "nearly full"));
  TestClient& client = send("MULTI");
  client("{}", make_large_mlock("k", 2000));
  client.receive();
  EXPECT_TRUE(client("EXEC").is_error_with("EXECABORT", "nearly full"));
  EXPECT_EQ(call("ISLOCKED k0"), 0);
  EXPECT_TRUE(call("LOCK k0 bob EX 30").is_integer());
}

TEST_F(StalledDiskTest, HandoffOnFullDiskUsesSpaceReservedForWaiters) {
  restart_with_ring(limits::max_marker_ring_bytes);
  const std::string key(limits::max_key_bytes, 'k');
  disk.capacity -= disk.get_free_bytes() - limits::mib;
  ASSERT_TRUE(durable_store->begin_compaction());
  run_maintenance();
  call("LOCK {} writer EX 30", key);
  for (int i = 0; i < 300; ++i) waiter = &send("LOCK {} reader{} EX 30 SHARED BLOCK 0", key, i);
  run_maintenance();
  disk.capacity -= disk.get_free_bytes();
  EXPECT_EQ(call("UNLOCK {} writer", key), 1);
  run_maintenance();
  EXPECT_TRUE(waiter->receive().is_integer());
}

TEST_F(StalledDiskTest, DiskFilledByAnotherProgramRecoversOnceLeasesEnd) {
  constexpr int key_count = 1000;
  for (const bool restarts : {false, true}) {
    for (int i = 0; i < key_count; ++i) call("LOCK {}{} bob EX 30", label, i);
    run_maintenance();
    disk.capacity -= disk.get_free_bytes();
    run_maintenance();
    ASSERT_TRUE(call("LOCK new bob EX 30").is_error_with("OOM", "nearly full"));
    for (int i = 0; i < key_count; ++i) ASSERT_EQ(call("UNLOCK {}{} bob", label, i), 1);
    if (restarts) restart_after_kill();
    run_maintenance();
    ASSERT_TRUE(call("LOCK new bob EX 30").is_integer());
    EXPECT_EQ(call("TOUCH held alice"), 1);
    call("UNLOCK new bob");
    disk.capacity += 64 * limits::mib;
  }
}

}  // namespace
}  // namespace holdfast::test
