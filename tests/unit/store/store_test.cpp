#include <format>
#include <map>

#include <gtest/gtest.h>

#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

struct StoreTest : testing::Test {
  void grant_leases(int count, std::string_view prefix, Duration ttl) {
    for (int i = 0; i < count; ++i) {
      ASSERT_TRUE(client("LOCK {}{} o PX {}", prefix, i, ttl.count()).is_integer());
    }
  }

  TestServer server{{.settings = {.max_memory = 400 * limits::kib}}};
  TestClient& client = server.connect();
  Transaction transaction{server.store};
};

TEST_F(StoreTest, SweeperRespectsBudgetAndReturnsNextDeadline) {
  grant_leases(2000, "short", 10ms);
  grant_leases(1, "long", 1h);
  server.clock.advance(11ms);
  transaction.set_time(server.clock.now());
  ExpirySweeper sweeper;
  Instant next_deadline{};
  while (next_deadline <= transaction.now()) {
    const std::size_t previous_count = sweeper.expired_count();
    next_deadline = sweeper.step(server.store, transaction, 100);
    ASSERT_LE(sweeper.expired_count() - previous_count, 100U);
  }
  EXPECT_EQ(sweeper.expired_count(), 2000U);
  EXPECT_LE(next_deadline, transaction.now() + 1h);
  EXPECT_EQ(transaction.compute_totals().leases, 1U);
}

TEST_F(StoreTest, SweepersPartitionTheShards) {
  grant_leases(500, "k", 10ms);
  transaction.set_time(server.clock.now() + 11ms);
  for (std::size_t thread_index = 0; thread_index < 3; ++thread_index) {
    ExpirySweeper sweeper(thread_index, 3);
    EXPECT_EQ(sweeper.step(server.store, transaction, SIZE_MAX), no_deadline);
    EXPECT_GT(sweeper.expired_count(), 0U);
  }
  EXPECT_EQ(transaction.compute_totals().leases, 0U);
}

TEST_F(StoreTest, CursorVisitsEachPersistentLeaseOnceDuringChurn) {
  grant_leases(500, "persistent", 1h);
  std::map<std::string, int> visit_counts;
  for (LeaseCursor cursor; !cursor.is_done(); server.advance(2ms)) {
    grant_leases(20, "transient", 3ms);
    std::size_t budget = 5;
    std::ignore = cursor.step(transaction, budget, [&](const Shard& shard, Handle handle) {
      return static_cast<std::size_t>(++visit_counts[std::string(shard.record(handle).key())]);
    });
  }
  for (int i = 0; i < 500; ++i) EXPECT_EQ(visit_counts[std::format("persistent{}", i)], 1) << i;
}

TEST_F(StoreTest, MemoryLimitRejectsGrantsWithoutEviction) {
  const std::string owner(500, 'o');
  int lease_count = 0;
  while (lease_count < 2000 && client("LOCK k{} {}", lease_count, owner).is_integer())
    ++lease_count;
  EXPECT_NEAR(static_cast<double>(transaction.compute_totals().memory_bytes), 400 * 1024, 2048);

  for (const char* request : {"LOCK new o", "MLOCK o KEYS 1 new", "LOCK k0 o BLOCK 0"}) {
    EXPECT_TRUE(client("{}", request).is_error_with("OOM", "--max-memory")) << request;
  }
  EXPECT_EQ(client("LOCK k0 o"), "nil");
  EXPECT_TRUE(client("LOCK k0 {}", owner).is_integer());
  for (int i = 0; i < lease_count; ++i) ASSERT_EQ(client("TOUCH k{} {} EX 60", i, owner), 1);
  for (int i = 0; i < 5; ++i) ASSERT_EQ(client("UNLOCK k{} {}", i, owner), 1);
  EXPECT_TRUE(client("LOCK new o").is_integer());
}

TEST_F(StoreTest, MemoryIsReclaimedAsLeasesExpire) {
  for (int round = 0; round < 10; ++round) {
    grant_leases(1000, std::format("{:080}", round), 10ms);
    server.advance(11ms);
    EXPECT_LT(transaction.compute_totals().memory_bytes, 50 * limits::kib);
  }
}

TEST_F(StoreTest, ReplayKeepsLaterOfTwoHoldersWithSameToken) {
  const auto make_shared_lease = [](std::string_view owner) {
    return Lease{"k", owner, "", Token{4}, 1h, 1h, 0ms, Mode::shared};
  };
  Recovery(server.store)
      .apply(std::array<LogRecord, 2>{make_shared_lease("first"), make_shared_lease("second")}, {});
  EXPECT_EQ(client("UNLOCK k first"), 0);
  EXPECT_EQ(client("UNLOCK k second"), 1);
  EXPECT_EQ(transaction.compute_totals().leases, 0U);
}

}  // namespace
}  // namespace holdfast::test
