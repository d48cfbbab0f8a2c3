#pragma once

#include <deque>

#include <gmock/gmock.h>

#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {

// Servers with different directories on one machine. Each listens on 127.0.0.1:6479 by default. The
// uptime is independent of the servers' clocks.
struct MachineTest : testing::Test {
  MachineTest() {
    machine.get_time = [this] { return uptime; };
    machine.share_faults_with(host.disk);
  }

  SimulatedHost& add_host(const std::string& path) {
    SimulatedHost& added = hosts.emplace_back(hosts.size() + 1);
    added.disk.directory_path = path;
    added.machine = &machine;
    added.options.endpoint.endpoints = {make_tcp_endpoint("127.0.0.1", 6479)};
    machine.disks.push_back(&added.disk);
    return added;
  }
  static void set_endpoint(SimulatedHost& target, const std::string& address, std::uint16_t port) {
    target.options.endpoint.endpoints = {make_tcp_endpoint(address, port)};
  }

  // Starts `host`, on which Alice takes the key k for 30 minutes. The recorded bound is twice that.
  void start_with_lease() {
    host.start();
    token = host.call("LOCK k alice EX 1800").integer();
    store_id = host.durable_store->get_record().store_id;
  }
  static void stop_cleanly(SimulatedHost& target) {
    target.durable_store->close();
    target.kill();
  }
  void reboot(Loss loss = Loss::all) {
    for (SimulatedHost& target : hosts) target.simulate_power_loss(loss);
    machine.reboot(loss);
  }

  static Duration get_grace(SimulatedHost& target) {
    return target.server->store.get_start_report().grace;
  }
  // Expects one line with each of `fragments`, and no change to the store.
  static void expect_refusal(SimulatedHost& target, const StringList& fragments) {
    const SimulatedDisk::Files files = target.disk.files();
    try {
      target.start();
      ADD_FAILURE() << "the server started";
    } catch (const std::runtime_error& error) {
      EXPECT_FALSE(std::string_view(error.what()).contains('\n'));
      for (const std::string& fragment : fragments) {
        EXPECT_THAT(error.what(), testing::HasSubstr(fragment));
      }
    }
    target.kill();
    EXPECT_EQ(target.disk.files(), files);
  }
  // Expects an empty store that grants k to Bob after exactly `wait`, with a higher token.
  void expect_wait(SimulatedHost& target, Duration wait) const {
    EXPECT_EQ(get_grace(target), wait);
    EXPECT_EQ(target.get_info_field("leases_restored"), "0");
    if (wait > Duration{}) {
      target.advance_time(wait);
      EXPECT_EQ(target.call("LOCK k bob"), "nil");
      target.advance_time(1ms);
    }
    EXPECT_GT(target.call("LOCK k bob").integer(), token);
  }
  static void expect_intact(SimulatedHost& target) {
    EXPECT_EQ(get_grace(target), 0s);
    EXPECT_EQ(target.call("TOUCH k alice"), 1);
  }

  Duration uptime = 100h;
  SimulatedMachine machine;
  std::deque<SimulatedHost> hosts;
  SimulatedHost& host = add_host("/data");
  SimulatedHost& other = add_host("/other");
  std::int64_t token = 0;
  std::uint64_t store_id = 0;
};

}  // namespace holdfast::test
