#include <array>
#include <atomic>
#include <csignal>
#include <future>

#include <gtest/gtest.h>

#include "tests/support/server_process.hpp"

namespace holdfast::test {
namespace {

constexpr int client_count = 6;

// Runs `workload(client, client_index)` on `client_count` threads against a multithreaded server.
void run_concurrent_clients(const std::function<void(RedisClient&, int)>& workload) {
  const ServerProcess server({"--threads", "3"});
  std::array<std::future<void>, client_count> futures;
  for (int client_index = 0; std::future<void>& future : futures) {
    future = std::async(std::launch::async, [&, own_index = client_index++] {
      RedisClient client = server.connect();
      workload(client, own_index);
    });
  }
  for (std::future<void>& future : futures) future.get();
  EXPECT_EQ(server.connect()("DBSIZE"), 0);
}

// A resource under a lock. It detects concurrent holders, and tokens that do not increase.
class GuardedResource {
 public:
  void verify_exclusive_access(RedisClient& client, const std::string& key, std::int64_t token) {
    EXPECT_EQ(++holder_count_, 1) << key;
    EXPECT_GT(token, last_token_.exchange(token)) << key;
    EXPECT_EQ(client("ISLOCKED {} TOKEN {}", key, token), 1);
    --holder_count_;
  }

 private:
  std::atomic<int> holder_count_ = 0;
  std::atomic<std::int64_t> last_token_ = 0;
};

TEST(ConcurrentClients, PollingAndBlockingLocksAreMutuallyExclusive) {
  std::array<GuardedResource, 2> resources;
  run_concurrent_clients([&](RedisClient& client, int client_index) {
    const std::array block_options{"", "BLOCK 1", "BLOCK 0"};
    for (std::size_t round = 0; round < 150; ++round) {
      const std::string key = std::to_string(round % 2);
      Reply token;
      while (token.is_nil())
        token = client("LOCK {} {} EX 60 {}", key, client_index, block_options[round % 3]);
      resources[round % 2].verify_exclusive_access(client, key, token.integer());
      ASSERT_EQ(client("UNLOCK {} {}", key, client_index), 1);
    }
  });
}

TEST(ConcurrentClients, MlockIsAtomicInEitherKeyOrder) {
  GuardedResource x;
  GuardedResource y;
  run_concurrent_clients([&](RedisClient& client, int client_index) {
    const std::size_t x_index = client_index % 2 == 0 ? 0 : 1;
    const char* keys = x_index == 0 ? "x y" : "y x";
    for (int round = 0; round < 40; ++round) {
      Reply tokens;
      while (tokens.is_nil()) tokens = client("MLOCK {} EX 60 KEYS 2 {}", client_index, keys);
      x.verify_exclusive_access(client, "x", tokens[x_index].integer());
      y.verify_exclusive_access(client, "y", tokens[1 - x_index].integer());
      ASSERT_EQ(client("MUNLOCK {} KEYS 2 x y", client_index), "[1, 1]");
    }
  });
}

TEST(ConcurrentClients, HolderCountNeverExceedsLimit) {
  std::atomic<int> holder_count = 0;
  run_concurrent_clients([&](RedisClient& client, int client_index) {
    for (int round = 0; round < 100; ++round) {
      ASSERT_TRUE(client("LOCK pool {} EX 60 LIMIT 2 BLOCK 0", client_index).is_integer());
      EXPECT_LE(++holder_count, 2);
      EXPECT_EQ(client("TOUCH pool {}", client_index), 1);
      --holder_count;
      ASSERT_EQ(client("UNLOCK pool {}", client_index), 1);
    }
  });
}

// Each reply is deferred until a sync on another thread, so a lost wake-up hangs the test.
TEST(ConcurrentClients, EveryDeferredReplyIsSentAfterSync) {
  GuardedResource resource;
  run_concurrent_clients([&](RedisClient& client, int client_index) {
    for (int round = 0; round < 10; ++round) {
      resource.verify_exclusive_access(
          client, "page", client("LOCK page {} EX 1800 BLOCK 0", client_index).integer());
      ASSERT_EQ(client("UNLOCK page {}", client_index), 1);
    }
  });
}

TEST(ConcurrentClients, ServerStopsCleanlyUnderContention) {
  ServerProcess server({"--threads", "3"});
  std::atomic<int> grant_count = 0;
  const auto run_contending_client = [&](RedisClient client, int client_index) {
    while (true) {
      if (client("LOCK doc {} EX {} BLOCK 2", client_index, 20 * (client_index + 1)).is_integer())
        ++grant_count;
      client("UNLOCK doc {}", client_index);
    }
  };
  std::array<std::future<void>, client_count> futures;
  for (int client_index = 0; std::future<void>& future : futures) {
    future =
        std::async(std::launch::async, run_contending_client, server.connect(), client_index++);
  }
  EXPECT_TRUE(wait_until([&] { return grant_count > 30; }));
  EXPECT_EQ(server.stop(SIGTERM), 0) << server.process().read_output();
  for (std::future<void>& future : futures) EXPECT_THROW(future.get(), std::runtime_error);
}

}  // namespace
}  // namespace holdfast::test
