// The disk I/O of a running server, and its behaviour on a slow, full or failing disk.
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

struct DiskIoTest : DurabilityTest {
  void start_with_disk_capacity(std::uint64_t bytes) {
    kill();
    disk.set_files({});
    disk.capacity = bytes;
    start();
    reserve_short_ttl(5s);
  }
  std::size_t get_directory_size() const {
    std::size_t size = 0;
    for (const auto& [name, bytes] : disk.files()) size += bytes.size();
    return size;
  }

  const std::string padding = std::string(1000, 'x');
};

TEST_F(DiskIoTest, RenewalsAndReadsPerformNoDiskIo) {
  call("LOCK short alice EX 30 LABEL Alice");
  call("LOCK long alice EX 1800");
  for (int renewal = 0; renewal < 20; ++renewal) {
    // The store clock is synced every few seconds while a long lease exists.
    advance_time(10s);
    const std::uint64_t operation_count = disk.operation_count();
    EXPECT_EQ(call("TOUCH short alice"), 1);
    EXPECT_EQ(call("TOUCH long alice EX 1800"), 1);
    EXPECT_EQ(call("MTOUCH alice EX 20 KEYS 2 short long"), "[1, 1]");
    EXPECT_TRUE(call("LOCK short alice EX 30 LABEL Alice").is_integer());
    EXPECT_EQ(call("LOCK short bob"), "nil");
    EXPECT_EQ(disk.operation_count(), operation_count);
  }
}

TEST_F(DiskIoTest, ServerWithOnlyShortLeasesPerformsNoPeriodicDiskIo) {
  call("LOCK k alice EX 60");
  const std::uint64_t operation_count = disk.operation_count();
  for (int renewal = 0; renewal < 20; ++renewal) {
    advance_time(10s);
    EXPECT_EQ(call("TOUCH k alice"), 1);
  }
  EXPECT_EQ(disk.operation_count(), operation_count);
}

TEST_F(DiskIoTest, StalledSyncDefersOnlyDependentReplies) {
  call("LOCK short alice EX 30");
  call("LOCK read alice EX 1800 SHARED");
  TestClient& reader = send("LOCK read bob EX 1800 SHARED");
  TestClient* later_client = nullptr;
  disk.on_file_sync = [&] {
    server->advance(10s);
    EXPECT_EQ(send("TOUCH short alice").receive(), 1);
    EXPECT_EQ(send("TOUCH read alice").receive(), 1);
    EXPECT_EQ(send("UNLOCK short alice").receive(), 1);
    EXPECT_TRUE(send("LOCK short bob EX 60").receive().is_integer());
    EXPECT_FALSE(reader.try_receive());
    for (const char* line : {"TOUCH read bob", "LOCKINFO read", "LOCK read carol", "LOCKS"}) {
      EXPECT_FALSE(send("{}", line).try_receive()) << line;
    }
    later_client = &send("LOCK later carol EX 1800");
  };
  durable_store->journal().sync();
  disk.on_file_sync = nullptr;
  server->run_until_idle();
  EXPECT_TRUE(reader.receive().is_integer());
  ASSERT_NE(later_client, nullptr);
  EXPECT_FALSE(later_client->try_receive()) << "the lease was written after the sync began";
}

TEST_F(DiskIoTest, ShortLeaseAboveGraceBoundWaitsForOneSync) {
  reserve_short_ttl(2500ms);
  EXPECT_TRUE(send("LOCK a alice EX 5").try_receive());
  EXPECT_FALSE(send("LOCK b alice EX 6").try_receive());
  EXPECT_FALSE(send("TOUCH a alice EX 7").try_receive());
  run_pending_syncs();
  EXPECT_TRUE(send("LOCK c alice EX 12").try_receive());
}

TEST_F(DiskIoTest, LongLeaseReleaseIsSyncedBeforeWaiterAndSubscriberAreNotified) {
  call("LOCK k alice EX 100");
  TestClient& subscriber = send("SUBSCRIBE __keyspace@0__:k");
  subscriber.receive();
  TestClient& waiter = send("LOCK k bob EX 1 BLOCK 0");
  send("UNLOCK k alice");
  EXPECT_FALSE(waiter.try_receive());
  EXPECT_FALSE(subscriber.try_receive());
  run_pending_syncs();
  EXPECT_TRUE(waiter.receive().is_integer());
  EXPECT_EQ(subscriber.receive()[2], "released");
}

TEST_F(DiskIoTest, FailedSyncIsNeitherAcknowledgedNorRetried) {
  call("LOCK held alice EX 1");
  TestClient& client = send("LOCK k alice EX 100");
  disk.fail_after(0, Fault::io_error);
  EXPECT_THROW(durable_store->journal().sync(), std::system_error);
  const std::uint64_t operation_count = disk.operation_count();
  EXPECT_THROW(durable_store->journal().sync(), std::system_error);
  EXPECT_THROW(send("TOUCH held alice"), std::system_error);
  EXPECT_FALSE(client.try_receive());
  EXPECT_EQ(disk.operation_count(), operation_count);
}

TEST_F(DiskIoTest, DirectorySizeIsProportionalToLiveLeasesUnderChurn) {
  // The compaction slack is a quarter of the disk, so a small disk triggers compaction early.
  start_with_disk_capacity(4 * limits::mib);
  TestClient& client = server->connect();
  for (int i = 0; i < 100; ++i) client("LOCK kept{} alice EX 5 LABEL {}", i, padding);
  std::size_t max_directory_size = 0;
  for (int iteration = 0; iteration < 120; ++iteration) {
    for (int i = 0; i < 10; ++i) {
      ASSERT_TRUE(client("LOCK {0}{0}{0} {0} EX 5", padding).is_integer());
      client("UNLOCK {0}{0}{0} {0}", padding);
    }
    durable_store->run_maintenance_step();
    max_directory_size = std::max(max_directory_size, get_directory_size());
  }
  EXPECT_GT(durable_store->journal().get_file_stats()->bytes_written, 2 * disk.capacity);
  EXPECT_LT(max_directory_size, disk.capacity / 2);
  restart_cleanly();
  EXPECT_EQ(get_info_field("leases_restored"), "100");
  EXPECT_LT(get_directory_size() - disk.open("state")->size(), 110 * padding.size());
}

TEST_F(DiskIoTest, ChangesBetweenCompactionStepsArePreserved) {
  constexpr int key_count = 300;
  for (int i = 0; i < key_count; ++i) send("LOCK k{} alice EX 100 LABEL {}", i, padding);
  ASSERT_TRUE(durable_store->begin_compaction());
  int changed_count = 0;
  while (durable_store->run_maintenance_step()) {
    for (const int end = changed_count + 10; changed_count < end; ++changed_count) {
      send("UNLOCK k{} alice", changed_count);
      if (changed_count % 2 == 0) send("LOCK k{} bob EX 100", changed_count);
    }
  }
  ASSERT_GE(changed_count, 40);
  run_pending_syncs();
  restart_after_power_loss();
  ASSERT_EQ(disk.list(), (StringList{format_segment_name(2), "state"}));
  for (int i = 0; i < key_count; ++i) {
    EXPECT_EQ(call("TOUCH k{} alice", i), i >= changed_count ? 1 : 0) << i;
    EXPECT_EQ(call("TOUCH k{} bob", i), i < changed_count && i % 2 == 0 ? 1 : 0) << i;
  }
}

TEST(CompactionTest, LongLeaseSurvivesPowerLossAtAnyStepWithoutSyncOfOlderSegment) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    SimulatedHost host(seed);
    host.start();
    host.reserve_short_ttl(1s);
    ASSERT_TRUE(host.call("LOCK page alice EX 1800").is_integer());
    for (int i = 0; i < 5; ++i) host.send("LOCK short{} bob EX 1", i);
    const std::uint64_t sync_count = host.durable_store->journal().get_file_stats()->syncs;
    host.disk.fail_after(seed % 20, Fault::kill);
    try {
      ASSERT_TRUE(host.durable_store->begin_compaction());
      host.run_maintenance();
      ASSERT_FALSE(host.durable_store->journal().is_sync_pending());
      ASSERT_EQ(host.durable_store->journal().get_file_stats()->syncs, sync_count);
      host.disk.fail_after(UINT32_MAX, Fault::kill);
    } catch (const ProcessKilled&) {
      ASSERT_LT(seed % 20, 19U) << "the last disk operations are not covered";
    }
    host.restart_after_power_loss(Loss::random);
    ASSERT_EQ(host.call("TOUCH page alice"), 1) << seed;
  }
}

TEST_F(DiskIoTest, FullDiskAllowsReleasesAndThenResumesGrants) {
  start_with_disk_capacity(2 * limits::mib);
  TestClient& client = server->connect();
  int held_count = 0;
  while (held_count < 5000 && call("LOCK {}{} alice EX 5", padding, held_count).is_integer())
    ++held_count;
  ASSERT_GT(held_count, 100);
  EXPECT_TRUE(client("LOCK k alice EX 5").is_error_with("OOM", "disk"));
  for (int i = 0; i < held_count; ++i) {
    ASSERT_EQ(client("TOUCH {}{} alice", padding, i), 1);
    ASSERT_EQ(call("UNLOCK {}{} alice", padding, i), 1);
  }
  run_maintenance();
  EXPECT_TRUE(client("LOCK k alice EX 5").is_integer());
}

TEST_F(DiskIoTest, HoldersKeepRenewingThroughCrashesOnCompletelyFullDisk) {
  constexpr int key_count = 200;
  for (int i = 0; i < key_count; ++i) call("LOCK {}{} alice EX 600", padding, i);
  run_maintenance();
  disk.capacity -= disk.get_free_bytes();
  // Leaves space only for the state file, which each start writes again.
  disk.capacity += 16 * limits::kib;
  for (int crash_count = 0; crash_count < 40; ++crash_count) {
    restart_after_kill();
    for (int i = 0; i < key_count; ++i) ASSERT_EQ(call("TOUCH {}{} alice", padding, i), 1);
  }
  const std::size_t directory_size = get_directory_size();
  for (int step = 0; step < 10; ++step) advance_time(10s);
  EXPECT_EQ(get_directory_size(), directory_size) << "the store clock is not worth the reserve";
  for (int i = 0; i < key_count; ++i) ASSERT_EQ(call("UNLOCK {}{} alice", padding, i), 1);
}

TEST_F(DiskIoTest, StartupRemovesTemporarySegmentOfInterruptedCompaction) {
  disk.fail_after(2, Fault::kill);
  EXPECT_THROW(durable_store->begin_compaction(), ProcessKilled);
  ASSERT_TRUE(disk.contains("journal.new"));
  start();
  EXPECT_EQ(disk.list(), (StringList{format_segment_name(1), "state"}));
}

}  // namespace
}  // namespace holdfast::test
