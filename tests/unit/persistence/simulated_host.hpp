#pragma once

#include <format>

#include <gtest/gtest.h>

#include "server/persistence/durable_store.hpp"
#include "tests/support/simulated_machine.hpp"
#include "tests/support/test_server.hpp"

namespace holdfast::test {

using namespace std::chrono_literals;

// A restartable server on a simulated disk. Nothing is synced unless the test requests it. The wall
// clock is reset at every start, so only the journal can keep tokens increasing.
class SimulatedHost {
 public:
  explicit SimulatedHost(std::uint64_t seed = 1) : disk(seed), run_count_(seed << 32) {}

  void start() {
    kill();
    disk.reset_fault();
    options.run_id = options.entropy = ++run_count_;
    options.max_ttl = max_ttl;
    if (machine != nullptr) machine_view_ = machine->open(network_namespace_id, user_id);
    options.endpoint.machine = machine_view_.get();
    TestServer::Options server_options{.start = [this](TestServer& new_server) {
      new_server.clock.wall_origin += wall_clock_offset;
      new_server.clock.advance(startup_duration);
      durable_store.emplace(new_server.store, disk, disk.crash_marker(), options);
    }};
    server_options.settings.max_ttl = max_ttl;
    server_options.settings.user_quotas = user_quotas;
    server.emplace(server_options);
    server->advance(0ms);
  }
  void kill() {
    durable_store.reset();
    server.reset();
    machine_view_.reset();
  }
  void simulate_power_loss(Loss loss) {
    kill();
    disk.lose_unsynced(loss);
    disk.lose_crash_marker();
  }

  void restart_cleanly() {
    durable_store->close();
    start();
  }
  void restart_after_kill() { start(); }
  void restart_after_power_loss(Loss loss = Loss::all) {
    simulate_power_loss(loss);
    start();
  }

  // Does the work of the write and sync threads.
  void run_pending_syncs() {
    if (durable_store->journal().is_write_due()) durable_store->journal().write_frames();
    while (durable_store->journal().is_sync_pending()) durable_store->journal().sync();
    server->run_until_idle();
  }
  // Does the work of the maintenance thread.
  void run_maintenance() {
    while (durable_store->run_maintenance_step()) {
    }
    server->run_until_idle();
  }
  void advance_time(Duration duration) {
    server->advance(duration);
    run_maintenance();
    run_pending_syncs();
  }

  // Sends a request on a new connection, without syncing the journal.
  template <typename... Values>
  TestClient& send(std::format_string<Values...> line, Values&&... values) {
    TestClient& client = server->connect();
    client.send(line, std::forward<Values>(values)...);
    return client;
  }
  // Sends a request on a new connection, runs any pending sync, and returns the reply.
  template <typename... Values>
  Reply call(std::format_string<Values...> line, Values&&... values) {
    TestClient& client = send(line, std::forward<Values>(values)...);
    run_pending_syncs();
    return client.receive();
  }
  // Raises the bound on short TTLs, so that later grants up to `ttl` wait for no sync.
  void reserve_short_ttl(Duration ttl) {
    call("LOCK bound anyone PX {}", ttl.count());
    call("UNLOCK bound anyone");
  }
  std::string get_info_field(std::string_view name) {
    return call("INFO persistence").get_info_field(name);
  }

  SimulatedDisk disk;
  SimulatedMachine* machine = nullptr;  // if null, there are no endpoint records
  std::uint64_t network_namespace_id = 1;
  unsigned user_id = 1;
  DurableStore::Options options{.sync_above = 60s};
  Duration max_ttl = 24h;
  UserQuotas user_quotas;
  Duration wall_clock_offset{};
  std::chrono::microseconds startup_duration{};
  std::optional<TestServer> server;
  std::optional<DurableStore> durable_store;

 private:
  std::uint64_t run_count_;
  std::unique_ptr<Machine> machine_view_;
};

struct DurabilityTest : testing::Test, SimulatedHost {
  DurabilityTest() { start(); }

  // Expects that no lease is granted for `duration`, and that one is granted 1 ms later.
  void expect_grace_period(Duration duration) {
    advance_time(duration);
    EXPECT_EQ(call("LOCK any-key anyone PX 1"), "nil");
    advance_time(1ms);
    EXPECT_TRUE(call("LOCK any-key anyone PX 1").is_integer());
  }
};

}  // namespace holdfast::test
