// Which records apply to a server, and how they are written.
#include "tests/unit/persistence/machine_fixture.hpp"

namespace holdfast::test {
namespace {

using EndpointRecordTest = MachineTest;

TEST_F(EndpointRecordTest, AppliesToEveryAddressThatClientsMayReach) {
  host.options.endpoint.endpoints.push_back({"/run/holdfast.sock"});
  start_with_lease();
  host.kill();
  for (const char* address : {"127.0.0.1", "::1", "0:0::1", "0.0.0.0", "::"}) {
    set_endpoint(other, address, 6479);
    expect_refusal(other, {"/data"});
  }
  other.options.endpoint.endpoints = {make_tcp_endpoint("127.0.0.1", 7000), {"/run/holdfast.sock"}};
  expect_refusal(other, {"/data"});
  set_endpoint(other, "127.0.0.2", 6479);
  other.start();
  EXPECT_EQ(get_grace(other), 0s);
}

TEST_F(EndpointRecordTest, RunningServerOnOtherLoopbackAddressIsRefused) {
  host.start();
  set_endpoint(other, "::1", 6479);
  expect_refusal(other, {"still running"});
}

TEST_F(EndpointRecordTest, ReplacingStoreOnOneEndpointKeepsRecordForOthers) {
  host.options.endpoint.endpoints.push_back({"/run/holdfast.sock"});
  start_with_lease();
  host.kill();
  other.options.replaced_store_id = store_id;
  other.start();
  other.options.replaced_store_id.reset();
  for (int run = 0; run < 100; ++run) other.start();
  EXPECT_EQ(get_grace(other), 0s);

  SimulatedHost& third = add_host("/third");
  third.options.endpoint.endpoints = {{"/run/holdfast.sock"}};
  expect_refusal(third, {"/data"});
}

TEST_F(EndpointRecordTest, NamespacesAreIndependentAcrossReboots) {
  start_with_lease();
  other.network_namespace_id = 2;
  other.start();
  EXPECT_TRUE(other.call("LOCK k alice EX 1800").is_integer());
  for (int boot = 0; boot < 2; ++boot) {
    reboot();
    std::swap(host.network_namespace_id, other.network_namespace_id);
    for (SimulatedHost* target : {&host, &host, &other}) {
      target->start();
      expect_intact(*target);
    }
  }
}

TEST_F(EndpointRecordTest, NewNamespaceWaitsOnlyForRemoteClients) {
  for (const auto& [address, wait] : {std::pair{"127.0.0.1", 0h}, {"0.0.0.0", 1h}}) {
    set_endpoint(host, address, 6479);
    ++host.network_namespace_id;
    start_with_lease();
    host.kill();
    host.disk.set_files({});
    ++host.network_namespace_id;
    host.start();
    EXPECT_EQ(get_grace(host), wait);
  }
}

TEST_F(EndpointRecordTest, RecordOfAnotherUserCanOnlyRefuse) {
  start_with_lease();
  host.kill();
  host.disk.set_files({});
  host.user_id = 2;
  expect_refusal(host, {"wait 60m", "--replace-store"});
  uptime += 30min;
  expect_refusal(host, {"wait 1801s"});
  uptime += 31min;
  host.start();
  EXPECT_EQ(get_grace(host), 0s);
}

TEST_F(EndpointRecordTest, IntactStoreMayChangeUser) {
  start_with_lease();
  for (const unsigned user_id : {0U, 1U, 2U, 1U}) {
    host.user_id = user_id;
    host.start();
    expect_intact(host);
  }
}

TEST_F(EndpointRecordTest, UnreadableRecordRefusesOnlyOtherStores) {
  start_with_lease();
  host.kill();
  const std::string name = machine.tmpfs.list().front();
  machine.tmpfs.set_files({{name, ""}});
  const SimulatedDisk::Files durable_copy = machine.state_directory.files();
  machine.state_directory.set_files({{name, "garbage"}});
  expect_refusal(other, {"unreadable", "--grace"});
  machine.state_directory.set_files(durable_copy);
  expect_refusal(other, {"--dir /data"});

  machine.tmpfs.set_files({{name, ""}});
  machine.state_directory.set_files({});
  host.start();
  expect_intact(host);
  EXPECT_FALSE(machine.tmpfs.contains(name));
}

TEST_F(EndpointRecordTest, DeletedCopiesAreWrittenAgain) {
  start_with_lease();
  machine.tmpfs.set_files({});
  machine.state_directory.set_files({});
  host.disk.remove("state");
  host.disk.lose_crash_marker();
  host.advance_time(250ms);
  EXPECT_TRUE(host.disk.contains("state"));
  EXPECT_EQ(machine.tmpfs.files(), machine.state_directory.files());
  host.kill();
  expect_refusal(other, {"/data"});
  host.start();
  EXPECT_EQ(host.get_info_field("started_from"), "crash");
}

TEST_F(EndpointRecordTest, FailingCopyIsRetriedWithoutStoppingServer) {
  machine.state_directory.fault_source = nullptr;
  host.start();
  machine.state_directory.fail_after(0, Fault::io_error);
  token = host.call("LOCK k alice EX 1800").integer();
  host.advance_time(1s);
  reboot();
  host.disk.set_files({});
  host.start();
  expect_wait(host, 1h);
}

TEST_F(EndpointRecordTest, HeartbeatsWriteNothingAndLongGrantSyncsOnce) {
  host.start();
  host.call("LOCK k alice EX 30");
  host.advance_time(2s);
  const std::uint64_t operation_count = host.disk.operation_count();
  for (int round = 0; round < 100; ++round) {
    EXPECT_EQ(host.call("TOUCH k alice"), 1);
    host.advance_time(10s);
  }
  EXPECT_EQ(host.disk.operation_count(), operation_count);

  host.call("LOCK first alice EX 1800");
  host.advance_time(1s);
  host.advance_time(1s);
  int sync_count = 0;
  for (SimulatedDisk* disk : {&host.disk, &machine.state_directory}) {
    disk->on_file_sync = [&] { ++sync_count; };
  }
  host.call("LOCK second alice EX 1800");
  EXPECT_EQ(sync_count, 1);
  host.advance_time(1s);
  EXPECT_EQ(sync_count, 3);
}

TEST_F(EndpointRecordTest, OldRecordsOfDeletedStoresAreRemoved) {
  start_with_lease();
  stop_cleanly(host);
  host.disk.set_files({});
  set_endpoint(other, "127.0.0.1", 7000);
  other.wall_clock_offset = limits::endpoint_record_retention + 1h;
  other.start();
  EXPECT_EQ(machine.state_directory.files().size(), 2U) << "the wait has not passed";
  uptime += 1h;
  other.start();
  EXPECT_EQ(machine.state_directory.files().size(), 1U);
  EXPECT_EQ(machine.tmpfs.files().size(), 1U);
}

TEST_F(EndpointRecordTest, CrashAtAnyWriteKeepsIntactStoreAndRecord) {
  start_with_lease();
  for (std::uint64_t attempt = 0;; ++attempt) {
    SCOPED_TRACE(attempt);
    host.disk.reset_fault();
    host.disk.fail_after(attempt / 4, Fault::kill);
    try {
      host.start();
      expect_intact(host);
      stop_cleanly(host);
      ASSERT_GT(attempt, 120U);
      return;
    } catch (const ProcessKilled&) {
      attempt % 2 == 0 ? host.kill() : reboot(Loss::random);
    }
    host.disk.reset_fault();
    expect_refusal(other, {"--dir /data"});
    if (attempt % 4 != 3) continue;
    // A complete run removes the files that the crashes left, so the number of writes is bounded.
    host.start();
    expect_intact(host);
    stop_cleanly(host);
  }
}

TEST_F(EndpointRecordTest, ManyFailedStartsKeepIntactStore) {
  start_with_lease();
  const std::uint64_t capacity = std::exchange(machine.tmpfs.capacity, 0);
  for (std::size_t attempt = 0; attempt < 2 * limits::max_recorded_runs; ++attempt) {
    EXPECT_THAT([&] { host.start(); },
                testing::ThrowsMessage<std::system_error>(testing::HasSubstr("--witness-dir")));
  }
  machine.tmpfs.capacity = capacity;
  host.start();
  expect_intact(host);
}

TEST_F(EndpointRecordTest, CrashAtAnyWriteOfReplacementKeepsWait) {
  for (std::uint64_t attempt = 0;; ++attempt) {
    SCOPED_TRACE(attempt);
    host.start();
    ASSERT_TRUE(host.durable_store->begin_compaction());
    const SimulatedDisk::Files backup = host.disk.files();
    host.call("UNLOCK k bob");
    start_with_lease();
    host.kill();
    host.disk.set_files(backup);
    host.disk.fail_after(attempt / 3, Fault::kill);
    try {
      host.start();
      ASSERT_GT(attempt, 60U);
      return;
    } catch (const ProcessKilled&) {
      attempt % 3 == 0 ? host.kill() : reboot(Loss::random);
    }
    host.start();
    expect_wait(host, 1h);
    host.call("UNLOCK k bob");
    stop_cleanly(host);
    host.disk.set_files({});
  }
}

TEST(RunRecordTest, EveryBitFlipAndTruncationIsDetected) {
  const RunRecord record{.generation = 7,
                         .kind = StoreKind::etcd,
                         .location = "locks",
                         .endpoints = {{"*", 6479}, {"/socket"}},
                         .ancestors = {{1, 2}},
                         .superseded_runs = {3},
                         .token_ceiling = max_token,
                         .wait = 1h,
                         .end_uptime = 5s};
  const std::string bytes = encode_run_record(record);
  EXPECT_EQ(decode_run_record(bytes), record);
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string corrupt = bytes;
    corrupt[bit / 8] = static_cast<char>(corrupt[bit / 8] ^ (1 << bit % 8));
    ASSERT_FALSE(decode_run_record(corrupt)) << bit;
    ASSERT_FALSE(decode_run_record(bytes.substr(0, bit / 8))) << bit;
  }
}

}  // namespace
}  // namespace holdfast::test
