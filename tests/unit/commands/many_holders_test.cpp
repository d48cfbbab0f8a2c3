// Replies about a key that has many holders or waiters.
#include <format>

#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {
namespace {

struct ManyHoldersTest : CommandTest {
  // The owners are "0", "1" and so on.
  void add_holders(std::size_t count, std::string_view options = "") {
    std::string requests;
    for (std::size_t i = 0; i < count; ++i) {
      requests += std::format("LOCK k {} SHARED EX 10 {}\n", i, options);
    }
    client_a.send_bytes(requests);
    for (std::size_t i = 0; i < count; ++i) ASSERT_TRUE(client_a.receive().is_integer());
  }
  static std::vector<Reply> get_holders(const Reply& info) {
    return info.get_field("holders").elements;
  }
};

TEST_F(ManyHoldersTest, RequestWaitsWhileExpiredHoldersAreRemovedInSlices) {
  constexpr std::size_t holder_count = 10'000;
  add_holders(holder_count);
  client_b("LOCK k live SHARED EX 60");
  // Advancing the clock directly runs no sweep.
  server.clock.advance(std::chrono::seconds(11));
  const std::string_view request = "MISLOCKED k other\n";
  request.copy(client_a.client.reserve_input().data(), request.size());
  client_a.client.commit_input(request.size());
  client_a.client.run();
  const std::size_t remaining_count = server.executor.transaction().compute_totals().leases;
  EXPECT_LT(remaining_count, holder_count);
  EXPECT_GT(remaining_count, 1U);

  client_a.transport->connection().process_requests();
  EXPECT_EQ(client_b("TOUCH k 9999"), 0);
  EXPECT_EQ(client_b("TOUCH k live"), 1);
  EXPECT_EQ(client_a.receive(), "[1, 0]");
}

TEST_F(ManyHoldersTest, WaitersAreChargedForTheKeysOfTheirLeases) {
  const std::string key(limits::max_key_bytes, 'k');
  client_a("LOCK {} writer", key);
  for (int i = 0; i < 100; ++i) server.connect().send("LOCK {} {} SHARED BLOCK 0", key, i);
  const std::size_t waiting_bytes = server.executor.transaction().compute_totals().memory_bytes;
  EXPECT_EQ(client_a("UNLOCK {} writer", key), 1);
  const StoreTotals totals = server.executor.transaction().compute_totals();
  EXPECT_EQ(totals.leases, 100U);
  EXPECT_LT(totals.memory_bytes, waiting_bytes * 3 / 2);
}

TEST_F(ManyHoldersTest, LockinfoListsAPageAndAfterReachesTheRest) {
  add_holders(limits::max_listed_holders);
  EXPECT_EQ(client_a("LOCKINFO k").elements.size(), 10U);
  client_a("LOCK k last SHARED EX 20");

  const Reply first_page = client_a("LOCKINFO k");
  ASSERT_EQ(get_holders(first_page).size(), limits::max_listed_holders);
  EXPECT_EQ(first_page[10], "holder_count");
  EXPECT_EQ(first_page[11], 101);
  EXPECT_EQ(first_page.get_field("free_in_ms"), 20'000);

  const auto get_next_page = [&](const Reply& page) {
    return client_a("LOCKINFO k AFTER {}", get_holders(page).back().get_field("token").integer());
  };
  const Reply second_page = get_next_page(first_page);
  ASSERT_EQ(get_holders(second_page).size(), 1U);
  EXPECT_EQ(get_holders(second_page)[0].get_field("owner"), "last");
  const Reply empty_page = get_next_page(second_page);
  EXPECT_TRUE(get_holders(empty_page).empty());
  EXPECT_EQ(empty_page.get_field("state"), "held");
  EXPECT_EQ(empty_page.get_field("mode"), "shared");
  for (const char* options : {"AFTER", "AFTER -1", "AFTER x", "AFTER 1 AFTER 2", "BEFORE 1"}) {
    EXPECT_TRUE(client_a("LOCKINFO k {}", options).is_error()) << options;
  }
}

TEST_F(ManyHoldersTest, LongLabelsShortenTheListButTheRequesterIsListed) {
  add_holders(60, "LABEL " + std::string(limits::max_label_bytes, 'l'));
  for (const char* request : {"TOUCH k 50 WITHINFO", "LOCK k 50 SHARED WITHINFO"}) {
    const Reply info = client_a("{}", request)[1];
    EXPECT_EQ(get_holders(info).size(), 33U);
    EXPECT_EQ(get_holders(info).back().get_field("owner"), "50");
    EXPECT_EQ(info.get_field("holder_count"), 60);
  }
  EXPECT_EQ(get_holders(client_a("TOUCH k 3 WITHINFO")[1]).size(), 32U);
}

TEST_F(ManyHoldersTest, FreeInMsFollowsRenewalsReleasesAndRollbacks) {
  add_holders(3);
  const auto get_free_in_ms = [&] { return client_a("LOCKINFO k").get_field("free_in_ms"); };
  client_a("TOUCH k 0 EX 30");
  client_a("TOUCH k 1 EX 20");
  EXPECT_EQ(get_free_in_ms(), 30'000);
  const char* refused_script =
      "redis.call('touch', 'k', '2', 'ex', 50) redis.call('publish', '+switch-master', '')";
  EXPECT_TRUE(client_a.call({"EVAL", refused_script, "1", "k"}).is_error_with("ERR", "publishes"));
  EXPECT_EQ(get_free_in_ms(), 30'000);
  client_a("UNLOCK k 0");
  EXPECT_EQ(get_free_in_ms(), 20'000);
}

TEST_F(ManyHoldersTest, HandoffListsABoundedTotalAndEachReadersOwnLease) {
  constexpr int reader_count = 1000;
  client_a("LOCK k writer");
  std::vector<TestClient*> readers;
  for (int i = 0; i < reader_count; ++i) {
    readers.emplace_back(&server.connect())->send("LOCK k {} SHARED BLOCK 0 WITHINFO", i);
  }
  client_a("UNLOCK k writer");
  std::size_t listed_count = 0;
  for (TestClient* reader : readers) {
    const Reply reply = reader->receive();
    const std::vector<Reply> holders = get_holders(reply[1]);
    listed_count += holders.size();
    ASSERT_EQ(reply[1].get_field("holder_count"), reader_count);
    ASSERT_EQ(
        std::ranges::count(holders, reply[0].integer(),
                           [](const Reply& held) { return held.get_field("token").integer(); }),
        1);
  }
  EXPECT_LE(listed_count, limits::max_listed_holders_per_queue + reader_count);
}

TEST_F(ManyHoldersTest, RevokeRunsInSlicesAndSparesTheWaitersThatItAdmits) {
  add_holders(2500);
  client_b.send("LOCK k writer BLOCK 0");
  EXPECT_EQ(client_a("REVOKE k"), 2500);
  EXPECT_EQ(client_a("TOUCH k 2499"), 0);

  Transaction& transaction = server.executor.transaction();
  const std::string_view request = "REVOKE k NOW\n";
  client_a.client.commit_input(
      request.copy(client_a.client.reserve_input().data(), request.size()));
  server.clock.step_per_reading = 1ms;
  client_a.transport->connection().process_requests();
  server.clock.step_per_reading = {};
  EXPECT_GT(transaction.compute_totals().leases, 1000U);
  server.run_until_idle();
  EXPECT_EQ(client_a.receive(), 2500);
  EXPECT_EQ(client_a("ISLOCKED k TOKEN {}", client_b.receive().integer()), 1);
}

}  // namespace
}  // namespace holdfast::test
