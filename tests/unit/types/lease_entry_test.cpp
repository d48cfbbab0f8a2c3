#include "server/types/lease_entry.hpp"

#include <gtest/gtest.h>

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

// Hashes every name to 0 except the numbered owners, of which one key has very many.
struct KeyCollidingHasher final : KeyHasher {
  std::uint64_t operator()(std::string_view name) const override {
    const bool is_number = name.find_first_not_of("0123456789") == std::string_view::npos;
    return is_number ? std::hash<std::string_view>()(name) : 0;
  }
};

struct LeaseEntryTest : testing::Test {
  LeaseEntry open_entry(std::string_view name = "k", std::uint8_t db = 0) {
    return LeaseEntry::open(shard, {name, 0, db});
  }
  Token acquire_lease(const LeaseRequest& request, std::string_view name = "k",
                      std::uint8_t db = 0) {
    LeaseEntry entry = open_entry(name, db);
    const AcquireDecision decision = entry.evaluate_request(request);
    return is_success(decision) ? entry.acquire(request, decision) : Token::none;
  }
  void release_lease(std::string_view owner) {
    LeaseEntry entry = open_entry();
    entry.remove_lease(entry.find_holder(owner), ChangeKind::released);
    shard.run_handoffs();
  }
  void advance_time(Duration duration) { shard.advance_time(shard.now() + duration); }
  std::vector<ChangeKind> take_changes() {
    std::vector<ChangeKind> kinds;
    for (const Change& change : shard.changes()) kinds.push_back(change.kind);
    shard.clear_changes();
    return kinds;
  }

  KeyCollidingHasher hasher;
  CountedMemory pages;
  Shard shard{hasher, pages, 32};
};

TEST_F(LeaseEntryTest, KeysWithCollidingHashesAreIndependent) {
  EXPECT_NE(acquire_lease({"a", 1s, {}, Mode::shared}), Token::none);
  EXPECT_NE(acquire_lease({"b", 1s, {}, Mode{2}}, "other"), Token::none);
  EXPECT_NE(acquire_lease({"c", 1s}, "k", 1), Token::none);
  release_lease("a");
  EXPECT_FALSE(open_entry().is_held());
  EXPECT_EQ(open_entry("other").mode(), Mode{2});
  EXPECT_NE(open_entry("k", 1).find_holder("c"), no_handle);
}

TEST_F(LeaseEntryTest, EvaluateRequestReturnsExpectedDecision) {
  using enum AcquireDecision;
  const Token token = acquire_lease({"a", 2s, "A", Mode{2}});
  const std::vector<std::pair<LeaseRequest, AcquireDecision>> cases{
      {{"a", 2s, "A", Mode{2}}, renew},
      {{"a", 3s, {}, Mode{2}}, raise_ttl},
      {{"a", 1s, "B", Mode{2}}, relabel},
      {{"a", 1s}, own_mode_mismatch},
      {{"b", 1s, {}, Mode{2}}, grant},
      {{"b", 1s, {}, Mode{3}}, limit_mismatch},
      {{"b", 1s, {}, Mode::shared}, busy},
      {{"b", 1s}, busy},
      {{"b", 1s, {}, Mode::exclusive, token}, grant},
      {{"b", 1s, {}, Mode{2}, Token{99}}, busy},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(open_entry().evaluate_request(cases[i].first), cases[i].second) << i;
  }
}

TEST_F(LeaseEntryTest, RecordsEveryChangeExceptOrdinaryRenewal) {
  using enum ChangeKind;
  acquire_lease({"a", 1s});
  acquire_lease({"a", 1s});
  acquire_lease({"a", 2s});
  open_entry().revoke(open_entry().get_first_holder());
  advance_time(2001ms);
  const Token token = acquire_lease({"b", 1s});
  acquire_lease({"c", 1s, {}, Mode::exclusive, token});
  release_lease("c");
  EXPECT_EQ(take_changes(), (std::vector{granted, updated, revoked, expired, granted,
                                         force_released, granted, released}));
}

TEST_F(LeaseEntryTest, ExpiredLeaseStaysExpiredWhenEarlierTimeIsSet) {
  const Instant start = shard.now();
  acquire_lease({"a", 1s});
  advance_time(1001ms);
  shard.advance_time(start);
  EXPECT_FALSE(open_entry().is_held());
}

TEST_F(LeaseEntryTest, RemoveWaiterFailsForSupersededOrGrantedWaiter) {
  acquire_lease({"a", 1s});
  ASSERT_TRUE(open_entry().add_waiter({1, 1}, {"b", 1s}, false));
  ASSERT_TRUE(open_entry().add_waiter({2, 1}, {"b", 1s}, false));
  EXPECT_FALSE(open_entry().remove_waiter({1, 1}, "b"));
  release_lease("a");
  EXPECT_FALSE(open_entry().remove_waiter({2, 1}, "b"));
  ASSERT_EQ(shard.wakeups().size(), 2U);
  EXPECT_EQ(shard.wakeups()[0].token, Token::none);
  EXPECT_EQ(shard.wakeups()[1].waiter, (WaiterId{2, 1}));
  EXPECT_EQ(shard.wakeups()[1].token, open_entry().record(open_entry().find_holder("b")).token());
}

TEST_F(LeaseEntryTest, FullWaitQueueRejectsNewOwnerButAcceptsResend) {
  acquire_lease({"a", 1s});
  for (std::uint64_t i = 0; i < limits::max_waiters_per_key; ++i) {
    ASSERT_TRUE(open_entry().add_waiter({i, 1}, {std::to_string(i), 1s}, false));
  }
  EXPECT_FALSE(open_entry().add_waiter({0, 2}, {"extra", 1s}, false));
  EXPECT_TRUE(open_entry().add_waiter({0, 2}, {"7", 1s}, false));
  EXPECT_EQ(open_entry().get_key_info().waiter_count, limits::max_waiters_per_key);
}

TEST_F(LeaseEntryTest, ResentWaiterThatKeepsItsLabelLeavesNoBytesCounted) {
  acquire_lease({"holder", 1s});
  const std::size_t initial_bytes = shard.lease_bytes();
  ASSERT_TRUE(open_entry().add_waiter({1, 1}, {"waiter", 1s, "label"}, false));
  const std::size_t waiting_bytes = shard.lease_bytes();
  ASSERT_TRUE(open_entry().add_waiter({2, 1}, {"waiter", 1s}, false));
  EXPECT_EQ(shard.lease_bytes(), waiting_bytes);
  ASSERT_TRUE(open_entry().remove_waiter({2, 1}, "waiter"));
  EXPECT_EQ(shard.lease_bytes(), initial_bytes);
}

TEST_F(LeaseEntryTest, SharedHolderCountIsLimited) {
  for (std::size_t i = 0; i < limits::max_holders_per_key; ++i) {
    ASSERT_NE(acquire_lease({std::to_string(i), 1s, {}, Mode::shared}), Token::none);
  }
  EXPECT_EQ(open_entry().evaluate_request({"extra", 1s, {}, Mode::shared}),
            AcquireDecision::too_many_holders);
}

TEST_F(LeaseEntryTest, ExpiryFreesLabelsWaitQueuesAndHolderSets) {
  const std::string label(500, 'x');
  const auto contend_and_expire = [&] {
    acquire_lease({"a", 1s, label, Mode::shared});
    acquire_lease({"b", 1s, label, Mode::shared});
    open_entry().add_waiter({1, 1}, {"c", 1s, label}, true);
    for (int i = 0; i < 2; ++i) {
      advance_time(1001ms);
      std::size_t budget = SIZE_MAX;
      shard.expire_leases(budget);
      shard.run_handoffs();
      shard.clear_changes();
    }
    return shard.memory_bytes();
  };
  const std::size_t bytes_after_first_cycle = contend_and_expire();
  EXPECT_EQ(contend_and_expire(), bytes_after_first_cycle);
  EXPECT_EQ(shard.counts().expiries, 6U);
  EXPECT_EQ(shard.lease_bytes(), 0U);
}

TEST_F(LeaseEntryTest, HigherTokenWinsConflictingReclaim) {
  EXPECT_TRUE(open_entry().reclaim({"a", 1s}, Token{50}));
  EXPECT_FALSE(open_entry().reclaim({"b", 1s}, Token{40}));
  EXPECT_TRUE(open_entry().reclaim({"c", 1s}, Token{60}));
  EXPECT_EQ(open_entry().find_holder("a"), no_handle);
  release_lease("c");
  EXPECT_GT(acquire_lease({"d", 1s}), Token{60});
}

TEST_F(LeaseEntryTest, RestoreIgnoresStringFlagOfNonExclusiveLease) {
  Lease lease{.owner = "a",
              .token = Token{5},
              .ttl = 1s,
              .remaining_ttl = 1s,
              .mode = Mode::shared,
              .is_string_key = true};
  shard.restore({"k"}, lease, shard.now());
  const Handle handle = open_entry().find_holder("a");
  ASSERT_NE(handle, no_handle);
  EXPECT_EQ(shard.get_lease(handle).mode, Mode::shared);
  EXPECT_FALSE(shard.get_lease(handle).is_string_key);

  lease.mode = Mode::exclusive;
  shard.restore({"k"}, lease, shard.now());
  EXPECT_EQ(open_entry().mode(), Mode::exclusive);
  EXPECT_TRUE(shard.get_lease(open_entry().find_holder("a")).is_string_key);
  EXPECT_EQ(shard.counts().leases, 1U);
  EXPECT_EQ(shard.counts().leases_shared, 0U);
}

}  // namespace
}  // namespace holdfast::test
