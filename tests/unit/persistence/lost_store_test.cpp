// A store that is wrong, deleted, restored or copied.
#include "tests/unit/persistence/machine_fixture.hpp"

namespace holdfast::test {
namespace {

using LostStoreTest = MachineTest;

TEST_F(LostStoreTest, FirstStartAndIntactRestartsDoNotWait) {
  start_with_lease();
  EXPECT_EQ(host.get_info_field("started_from"), "new_store");
  host.restart_after_kill();
  expect_intact(host);
  host.restart_cleanly();
  expect_intact(host);
  reboot();
  host.start();
  expect_intact(host);
  EXPECT_EQ(machine.tmpfs.files().size(), 1U);
  EXPECT_EQ(machine.state_directory.files().size(), 1U);
}

TEST_F(LostStoreTest, AnotherDirectoryIsRefusedUntilRemainingTtlHasPassed) {
  start_with_lease();
  host.advance_time(10min);
  stop_cleanly(host);
  expect_refusal(other, {"--dir /data", "--replace-store " + format_store_id(store_id)});
  uptime += 20min - 1ms;
  expect_refusal(other, {"wait 1"});
  uptime += 3ms;
  other.start();
  expect_wait(other, 0s);
}

TEST_F(LostStoreTest, WaitAfterCrashCountsFromFirstRefusal) {
  start_with_lease();
  host.kill();
  uptime += 5h;
  expect_refusal(other, {"wait 60m"});
  uptime += 1h;
  expect_refusal(other, {"/data"});
  uptime += 1ms;
  other.start();
  expect_wait(other, 0s);
}

TEST_F(LostStoreTest, StoreThatServesAgainRestartsWait) {
  start_with_lease();
  host.kill();
  expect_refusal(other, {"/data"});
  uptime += 5h;
  host.start();
  host.kill();
  expect_refusal(other, {"/data"});
}

TEST_F(LostStoreTest, DeletedStoreCausesGracePeriodThatSurvivesAnotherLoss) {
  start_with_lease();
  host.wall_clock_offset = -1h;
  for (int loss = 0; loss < 3; ++loss) {
    host.kill();
    host.disk.set_files({});
    host.start();
    EXPECT_EQ(host.get_info_field("started_from"), "lost_store");
    EXPECT_EQ(host.get_info_field("grace_reason"), "lost_store");
  }
  host.restart_after_kill();
  expect_wait(host, 1h);
}

TEST_F(LostStoreTest, OnlyUptimeCountsAfterReboot) {
  start_with_lease();
  uptime += 10h;
  reboot();
  uptime += 15min;
  host.disk.set_files({});
  host.start();
  expect_wait(host, 45min);
}

TEST_F(LostStoreTest, GraceOptionOnlyLengthensWait) {
  for (const Duration grace : {Duration{1s}, Duration{2h}}) {
    other.options.grace = grace;
    start_with_lease();
    host.kill();
    expect_refusal(other, {"/data"});
    host.disk.set_files({});
    other.disk.set_files({});
    other.start();
    expect_wait(other, std::max<Duration>(grace, 1h));
    other.call("UNLOCK k bob");
    stop_cleanly(other);
  }
}

TEST_F(LostStoreTest, GraceEndClearsInheritedWait) {
  start_with_lease();
  host.kill();
  host.disk.set_files({});
  host.start();
  EXPECT_EQ(host.call("GRACE END FORCE"), "OK");
  host.kill();
  other.start();
  expect_wait(other, 0s);
}

TEST_F(LostStoreTest, KeyWithNoExpiryNeedsReplaceStore) {
  start_with_lease();
  host.call("SETNX forever alice");
  host.kill();
  host.disk.set_files({});
  expect_refusal(host, {"no expiry", "--replace-store"});
  uptime += 1000h;
  host.options.replaced_store_id = store_id + 1;
  expect_refusal(host, {"no expiry"});
  host.options.replaced_store_id = store_id;
  host.start();
  expect_wait(host, 0s);

  host.kill();
  host.disk.set_files({});
  host.start();
  EXPECT_EQ(get_grace(host), 1min) << "the option must not apply to the next store";
}

TEST_F(LostStoreTest, WaitBeyondMaxTtlIsRefused) {
  start_with_lease();
  host.kill();
  host.disk.set_files({});
  host.max_ttl = 10min;
  expect_refusal(host, {"--grace 60m", "--replace-store"});
  host.options.grace = 60min;
  host.start();
  expect_wait(host, 60min);
}

TEST_F(LostStoreTest, RestoredCopyIsQuarantined) {
  for (const bool is_taken_running : {false, true}) {
    for (const bool is_rebooted : {false, true}) {
      SCOPED_TRACE(testing::Message() << is_taken_running << is_rebooted);
      host.start();
      host.call("LOCK released carol EX 100");
      if (!is_taken_running) stop_cleanly(host);
      const SimulatedDisk::Files backup = host.disk.files();
      if (!is_taken_running) host.start();
      host.call("UNLOCK released carol");
      host.call("UNLOCK k bob");
      token = host.call("LOCK k alice EX 1800").integer();
      is_rebooted ? reboot() : host.kill();

      host.disk.set_files(backup);
      host.start();
      EXPECT_EQ(host.call("TOUCH released carol"), 0);
      EXPECT_THAT(host.disk.list(), testing::Contains(testing::HasSubstr(".stale-")));
      expect_wait(host, 1h);
    }
  }
}

TEST_F(LostStoreTest, CopyThatLacksOnlyUnsyncedLeasesIsPowerLoss) {
  start_with_lease();
  host.call("LOCK first bob EX 10");
  const SimulatedDisk::Files backup = host.disk.files();
  host.call("LOCK second bob EX 10");
  host.durable_store->journal().write_frames();
  host.kill();
  host.disk.set_files(backup);
  host.start();
  EXPECT_EQ(host.get_info_field("started_from"), "power_loss");
  EXPECT_EQ(get_grace(host), 20s);
  EXPECT_EQ(host.call("TOUCH k alice"), 1);
}

TEST_F(LostStoreTest, DivergedCopyIsDetectedAtAnyRunNumber) {
  for (const int copy_run_count : {1, 5}) {
    host.start();
    host.call("UNLOCK k bob");
    stop_cleanly(host);
    SimulatedHost& remote = add_host("/remote");
    remote.machine = nullptr;
    remote.disk.set_files(host.disk.files());
    for (int run = 0; run < copy_run_count; ++run) remote.start();
    remote.call("LOCK k carol EX 3600");
    remote.kill();

    start_with_lease();
    host.kill();
    host.disk.set_files(remote.disk.files());
    host.start();
    expect_wait(host, 2h);
  }
}

TEST_F(LostStoreTest, CopyIsRefusedWhileOriginalRuns) {
  start_with_lease();
  other.disk.set_files(host.disk.files());
  set_endpoint(other, "127.0.0.1", 7000);
  expect_refusal(other, {"is a copy", "--dir"});
  other.network_namespace_id = 2;
  expect_refusal(other, {"is a copy"});
  host.restart_after_kill();
  expect_intact(host);
}

TEST_F(LostStoreTest, OlderCopyOnAnotherPortIsRefused) {
  host.start();
  other.disk.set_files(host.disk.files());
  start_with_lease();
  host.kill();
  set_endpoint(other, "127.0.0.1", 7000);
  expect_refusal(other, {"has run since this copy", "--dir /data"});
}

TEST_F(LostStoreTest, StoreMayMoveBetweenPathsAndPorts) {
  start_with_lease();
  stop_cleanly(host);
  other.disk.set_files(host.disk.files());
  host.disk.set_files({});
  for (const int port : {6479, 7000, 7000, 6479, 7000}) {
    set_endpoint(other, "127.0.0.1", static_cast<std::uint16_t>(port));
    other.start();
    expect_intact(other);
  }
  expect_refusal(host, {"--dir /other"});
}

TEST_F(LostStoreTest, StoreOnManyPortsStaysIntact) {
  start_with_lease();
  for (std::uint16_t port = 1; port < 2 * limits::max_recorded_runs; ++port) {
    set_endpoint(host, "127.0.0.1", port);
    host.start();
  }
  expect_intact(host);
}

TEST_F(LostStoreTest, ReplacedStoreDoesNotReviveItsLeases) {
  start_with_lease();
  stop_cleanly(host);
  uptime += 1h;
  other.start();
  token = other.call("LOCK k carol").integer();
  other.call("UNLOCK k carol");
  stop_cleanly(other);
  host.start();
  expect_wait(host, 0s);
}

TEST_F(LostStoreTest, KeysOfAnotherStoreAreDroppedWhileLostStoreMayHaveHolders) {
  set_endpoint(other, "127.0.0.1", 7000);
  other.start();
  other.call("LOCK k carol EX 3600");
  other.kill();
  start_with_lease();
  host.kill();
  host.disk.set_files({});
  set_endpoint(other, "127.0.0.1", 6479);
  other.start();
  expect_wait(other, 2h);
}

TEST_F(LostStoreTest, DeletedSegmentsAreDetectedWithoutEndpointRecord) {
  host.machine = nullptr;
  start_with_lease();
  host.kill();
  host.disk.remove(format_segment_name(1));
  host.start();
  expect_wait(host, 1h);
}

TEST_F(LostStoreTest, ZeroedSyncedTailIsCorruption) {
  start_with_lease();
  const std::size_t size = host.disk.files().at(format_segment_name(1)).size();
  host.call("LOCK second alice EX 1800");
  host.kill();
  SimulatedDisk::Files files = host.disk.files();
  std::ranges::fill(std::span(files[format_segment_name(1)]).subspan(size), '\0');
  host.disk.set_files(files);
  expect_refusal(host, {"corrupt", "--recover"});
  host.disk.remove("state");
  expect_refusal(host, {"corrupt", "--recover"});
  host.options.recovery_grace = 24h;
  host.start();
  expect_wait(host, 1h);
}

}  // namespace
}  // namespace holdfast::test
