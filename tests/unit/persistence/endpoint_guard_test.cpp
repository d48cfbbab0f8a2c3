// Switching to and from --memory-only and --etcd.
#include "server/persistence/endpoint_guard.hpp"

#include "tests/support/manual_clock.hpp"
#include "tests/unit/persistence/machine_fixture.hpp"

namespace holdfast::test {
namespace {

struct EndpointGuardTest : MachineTest {
  // Starts and stops a server, and returns its decision.
  StartDecision run_guard(StoreKind kind, Duration longest_ttl = 5min) {
    const std::unique_ptr<Machine> view = machine.open();
    options.kind = kind;
    options.longest_ttl = longest_ttl;
    options.endpoint = {view.get(), host.options.endpoint.endpoints};
    ++options.run_id;
    EndpointGuard guard(clock, options);
    if (store_bounds) guard.update_store_bounds(*store_bounds);
    guard.close();
    return guard.decision();
  }
  void expect_guard_refusal(StoreKind kind, const std::string& fragment) {
    const SimulatedDisk::Files files = host.disk.files();
    EXPECT_THAT([&] { run_guard(kind); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(fragment)));
    EXPECT_EQ(host.disk.files(), files);
  }

  ManualClock clock;
  std::optional<LeaseBounds> store_bounds;
  EndpointGuard::Options options{.data_directory = "/data"};
};

TEST_F(EndpointGuardTest, JournalWithLiveLeasesIsRefusedUntilTheyHaveEnded) {
  start_with_lease();
  stop_cleanly(host);
  expect_guard_refusal(StoreKind::memory, "--dir /data");
  expect_guard_refusal(StoreKind::etcd, "--dir /data");
  uptime += 31min;
  EXPECT_GT(run_guard(StoreKind::etcd).min_token, static_cast<Token>(token));
}

TEST_F(EndpointGuardTest, JournalWithoutRecordsIsScanned) {
  host.machine = nullptr;
  start_with_lease();
  host.call("LOCK released alice EX 7200");
  host.call("UNLOCK released alice");
  host.kill();
  host.disk.remove("state");
  expect_guard_refusal(StoreKind::etcd, "wait 30m");
  uptime += 29min;
  expect_guard_refusal(StoreKind::etcd, "wait 61s");
  uptime += 2min;
  run_guard(StoreKind::etcd);

  reboot();
  machine.state_directory.set_files({});
  EXPECT_NO_THROW(run_guard(StoreKind::etcd));
}

TEST_F(EndpointGuardTest, ReplaceStoreIsNeededOnlyOnce) {
  start_with_lease();
  host.kill();
  options.policy.replaced_store_id = store_id;
  run_guard(StoreKind::etcd);
  options.policy.replaced_store_id.reset();
  EXPECT_NO_THROW(run_guard(StoreKind::etcd));
}

TEST_F(EndpointGuardTest, DeletedJournalDelaysMemoryAndRefusesEtcd) {
  start_with_lease();
  host.kill();
  host.disk.set_files({});
  expect_guard_refusal(StoreKind::etcd, "is gone");
  EXPECT_EQ(run_guard(StoreKind::memory).wait, 1h);
  EXPECT_EQ(run_guard(StoreKind::memory).wait, 1h) << "the wait is inherited";
}

TEST_F(EndpointGuardTest, LowerGraceStillCoversPreviousRun) {
  run_guard(StoreKind::memory, 5min);
  EXPECT_EQ(run_guard(StoreKind::memory, 0s).wait, 5min);
  host.start();
  EXPECT_EQ(get_grace(host), 5min);
}

TEST_F(EndpointGuardTest, LeavingClusterIsRefused) {
  options.cluster_name = "locks";
  run_guard(StoreKind::etcd);
  expect_refusal(host, {"--cluster-name locks"});
  options.cluster_name = "lock";
  expect_guard_refusal(StoreKind::etcd, "--cluster-name locks");
}

TEST_F(EndpointGuardTest, RecordOfNodeCoversKeysBeyondMaxTtl) {
  store_bounds = {.max_ttl = 48h};
  run_guard(StoreKind::etcd);
  uptime += 47h;
  expect_refusal(host, {"--etcd"});

  store_bounds = {.has_no_expiry = true};
  run_guard(StoreKind::etcd);
  store_bounds.reset();
  run_guard(StoreKind::etcd);  // stops before it has read the cluster's log
  uptime += 1000h;
  expect_refusal(host, {"no expiry"});
}

TEST_F(EndpointGuardTest, MemoryIgnoresJournalOfAnotherPort) {
  start_with_lease();
  set_endpoint(host, "127.0.0.1", 7000);
  EXPECT_EQ(run_guard(StoreKind::memory, 0s).wait, 0s);
  host.kill();
  EXPECT_EQ(run_guard(StoreKind::memory, 0s).wait, 0s);
  expect_guard_refusal(StoreKind::etcd, "--dir /data");
}

}  // namespace
}  // namespace holdfast::test
