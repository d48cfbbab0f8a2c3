// Crash recovery of a server process that is killed under load.
#include <array>
#include <atomic>
#include <csignal>
#include <functional>
#include <thread>

#include "tests/integration/server/storage_fixture.hpp"

namespace holdfast::test {
namespace {

// One client's workload and the results that the server acknowledged. Repeatedly locking and
// unlocking a 4 kB key makes the journal compact often.
struct LockWorkload {
  // run() treats any exception as the server's exit, so a non-integer reply must fail the test
  // here.
  static std::int64_t expect_token(const Reply& reply) {
    EXPECT_TRUE(reply.is_integer()) << reply;
    return reply.integer();
  }

  // Runs until the server exits.
  void run(const ServerProcess& server) {
    const std::string churn_key = key_prefix + std::string(4000, 'k');
    try {
      RedisClient client = server.connect();
      client("UNLOCK {} churn-owner", churn_key);
      for (int round = 0; round < 2000; ++round, ++round_count) {
        for (int i = 0; i < 20; ++i) {
          client.send("LOCK {} churn-owner", churn_key);
          client.send("UNLOCK {} churn-owner", churn_key);
        }
        for (int i = 0; i < 20; ++i) {
          const std::int64_t token = expect_token(client.receive());
          EXPECT_GT(token, std::exchange(last_token, token));
          client.receive();
        }
        const std::string key = key_prefix + std::to_string(++key_count);
        const Reply token = client("LOCK {} alice EX {}", key, key_count % 4 == 0 ? 1800 : 60);
        held_tokens.emplace(key, expect_token(token));
        if (held_tokens.size() <= 20) continue;
        const std::string released_key = held_tokens.extract(held_tokens.begin()).key();
        EXPECT_EQ(client("UNLOCK {} alice", released_key), 1);
        released_keys.push_back(released_key);
      }
    } catch (const std::runtime_error&) {
      return;
    }
    ADD_FAILURE() << "the server was never killed";
  }

  void verify_leases(RedisClient& client) {
    for (const auto& [key, token] : held_tokens) {
      EXPECT_EQ(client("LOCK {} bob", key), "nil");
      EXPECT_EQ(client("TOUCH {} alice TOKEN {}", key, token), 1);
    }
    for (const std::string& key : std::exchange(released_keys, {})) {
      EXPECT_EQ(client("ISLOCKED {}", key), 0);
    }
  }

  std::string key_prefix;
  std::map<std::string, std::int64_t> held_tokens;
  StringList released_keys;
  std::int64_t last_token = 0;
  int key_count = 0;
  std::atomic<int> round_count = 0;
};

TEST_F(ServerStorageTest, RepeatedKillsUnderLoadLoseNoAcknowledgedChange) {
  std::array<LockWorkload, 2> workloads{{{.key_prefix = "a"}, {.key_prefix = "b"}}};
  const auto run_under_load = [&](const std::function<void()>& wait_for_exit) {
    const std::jthread first([&] { workloads[0].run(server); });
    const std::jthread second([&] { workloads[1].run(server); });
    wait_for_exit();
  };
  // Kill the server during startup, and then at each stage of a compaction.
  for (const std::string kill_point :
       {"fsync:1", "fdatasync:1", "fdatasync:2", "renameat:1", "fsync:3", "unlinkat:1"}) {
    SCOPED_TRACE(kill_point);
    run_under_load([&] {
      const int target_round_count = workloads[0].round_count + 12;
      EXPECT_TRUE(wait_until([&] { return workloads[0].round_count >= target_round_count; }));
      server.stop(SIGKILL);
    });
    try {
      server.start({"--threads", "2"}, make_fault_environment("KILL_AT=" + kill_point));
      run_under_load([&] { server.process().wait(); });
    } catch (const std::runtime_error&) {
      EXPECT_FALSE(server.process().is_running());
    }
    ASSERT_EQ(server.process().wait(), 128 + SIGKILL) << server.process().read_output();

    server.start({"--threads", "2"});
    RedisClient client = server.connect();
    EXPECT_EQ(client("INFO").get_info_field("started_from"), "crash");
    for (LockWorkload& workload : workloads) workload.verify_leases(client);
  }
  EXPECT_GE(workloads[0].held_tokens.size(), 20U);
}

}  // namespace
}  // namespace holdfast::test
