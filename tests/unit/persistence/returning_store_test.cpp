// A store that returns to an endpoint after it has been missing or has run elsewhere.
#include "tests/unit/persistence/machine_fixture.hpp"

namespace holdfast::test {
namespace {

struct ReturningStoreTest : MachineTest {
  // Starts `host` on an empty directory, as if its volume were not mounted.
  void start_without_volume() {
    host.kill();
    volume = host.disk.files();
    host.disk.set_files({});
    host.start();
  }
  void start_with_volume() {
    host.kill();
    host.disk.set_files(volume);
    host.start();
  }

  SimulatedDisk::Files volume;
};

TEST_F(ReturningStoreTest, StoreContinuesIfItsReplacementGrantedNothing) {
  start_with_lease();
  start_without_volume();
  EXPECT_EQ(host.call("LOCK k bob"), "nil");
  host.restart_cleanly();
  host.advance_time(10min);
  start_with_volume();
  expect_intact(host);
}

TEST_F(ReturningStoreTest, StoreIsDiscardedIfItsReplacementGrantedAnything) {
  start_with_lease();
  start_without_volume();
  host.call("GRACE END FORCE");
  token = host.call("LOCK k carol EX 1800").integer();
  reboot();
  start_with_volume();
  expect_wait(host, 1h);
}

TEST_F(ReturningStoreTest, OlderCopyOfMissingStoreIsDiscarded) {
  host.start();
  host.call("LOCK first carol EX 100");
  const SimulatedDisk::Files backup = host.disk.files();
  token = host.call("LOCK k alice EX 1800").integer();
  start_without_volume();
  volume = backup;
  start_with_volume();
  expect_wait(host, 1h);
}

TEST_F(ReturningStoreTest, ReplaceStoreDoesNotReviveLeasesThatEndedBeforeOtherStore) {
  start_with_lease();
  stop_cleanly(host);
  uptime += 1h;
  other.start();
  token = other.call("LOCK k carol").integer();
  host.options.replaced_store_id = other.durable_store->get_record().store_id;
  other.kill();
  host.start();
  expect_wait(host, 0s);
}

TEST_F(ReturningStoreTest, StoreIsIntactAfterManyRunsOnAnotherPort) {
  start_with_lease();
  set_endpoint(host, "127.0.0.1", 7000);
  for (std::size_t run = 0; run < limits::max_recorded_runs + 2; ++run) host.start();
  set_endpoint(host, "127.0.0.1", 6479);
  host.start();
  expect_intact(host);
}

}  // namespace
}  // namespace holdfast::test
