// The state that a new leader restores after a failover.
#include <format>

#include "tests/unit/replication/fixture.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

// Returns a 1000-byte key, so that a few keys produce a large log.
std::string make_large_key(int number) { return std::format("{:k>1000}", number); }

void lock_large_keys(TestNode& active, int count, const char* seconds = "30") {
  StringList arguments{"MLOCK", "a", "EX", seconds, "KEYS", std::to_string(count)};
  for (int i = 0; i < count; ++i) arguments.push_back(make_large_key(i));
  ASSERT_EQ(active.call(arguments).elements.size(), static_cast<std::size_t>(count));
}

void lock_and_unlock(TestNode& active) {
  active("LOCK churn a");
  active("UNLOCK churn a");
}

TEST_F(ClusterTest, FailoverPreservesTokensAndResetsLeasesToFullTtl) {
  TestNode& first = add_active_node();
  const StringList requests{"LOCK k a EX 20 LABEL Alice", "LOCK r a SHARED", "LOCK r b SHARED",
                            "LOCK s a LIMIT 2", "LOCK s b LIMIT 2"};
  std::vector<Reply> tokens;
  for (const std::string& request : requests) tokens.push_back(first(request));
  first("SET plain value");
  first("LOCK revoked a");
  first("REVOKE revoked");
  first.server.advance(15s);

  TestNode& second = add_active_node();
  EXPECT_GE(second("TTL k").integer(), 19);
  for (std::size_t i = 0; i < requests.size(); ++i) EXPECT_EQ(second(requests[i]), tokens[i]);
  EXPECT_EQ(second("LOCK s c LIMIT 2"), "nil");
  EXPECT_EQ(second("TTL plain"), -1);
  EXPECT_EQ(second("TOUCH revoked a"), 0);
  EXPECT_TRUE(second("LOCK free a").is_integer());
}

TEST_F(ClusterTest, AbandonedLeaseEndsDespiteRepeatedFailoversAndTransfers) {
  const auto serve_for = [](TestNode& active, Duration duration) {
    active.server.advance(duration);
    active.step();
  };
  TestNode& first = add_active_node();
  first("LOCK abandoned a EX 10");
  first("LOCK renewed a EX 10");
  serve_for(first, 2s);
  for (std::int64_t epoch = 0; epoch < 5; ++epoch) {
    TestNode& active = add_active_node();
    const Reply holder = active("LOCKINFO abandoned").get_field("holders")[0];
    EXPECT_NEAR(holder.get_field("ttl_ms").integer(), 10'000 - 2'000 * epoch, 300 * (epoch + 1));
    EXPECT_NEAR(holder.get_field("age_ms").integer(), 2'000 + 2'000 * epoch, 300 * (epoch + 2));
    EXPECT_EQ(active("TOUCH renewed a"), 1);
    serve_for(active, epoch < 4 ? 2s : 2'100ms);
    if (epoch % 2 == 1) active.transfer_leadership();
  }
  TestNode& last = add_active_node();
  EXPECT_EQ(last("MISLOCKED abandoned renewed"), "[0, 1]");
}

TEST_F(ClusterTest, TokensIncreaseAcrossEpochsDespiteClockSkew) {
  std::int64_t max_token_seen = 0;
  for (int epoch = 0; epoch < 3; ++epoch) {
    TestNode& active = add_node();
    active.server.clock.wall_origin -= epoch * 24h;
    active.step_until_role(Role::active);
    const std::int64_t token = active("LOCK k a").integer();
    EXPECT_GT(token, max_token_seen);
    max_token_seen = token;
    active("UNLOCK k a");
  }
}

TEST_F(ClusterTest, StandbyStartsNoElectionWhileLeaderSendsHeartbeats) {
  TestNode& active = add_active_node();
  TestNode& standby = add_node();
  while (standby.server.clock.elapsed() < 5s) {
    active.step();
    for (int i = 0; i < 20; ++i) standby.step();
  }
  EXPECT_EQ(get_leader_record().epoch, 1U);
}

TEST_F(ClusterTest, FragmentedFrameIsAppliedAtomically) {
  size_limits.max_entry_bytes = 600;
  TestNode& first = add_active_node();
  lock_large_keys(first, 3);
  TestNode& standby = add_node();
  first.connect().send("MLOCK b KEYS 2 {} {}", make_large_key(10), make_large_key(11));
  first.step();
  first.step();

  standby.step_until_role(Role::active);
  EXPECT_EQ(standby("DBSIZE"), 3);
  standby("LOCK later a");
  EXPECT_EQ(add_active_node()("DBSIZE"), 4);
}

TEST_F(ClusterTest, CheckpointsBoundLogAndLaggingStandbysResynchronize) {
  size_limits.checkpoint_slack_bytes = 256 * limits::kib;
  TestNode& active = add_active_node();
  const Reply token = active("LOCK kept a EX 3000");
  active("LOCK released a");
  TestNode& lagging_standby = add_node();
  lagging_standby.catch_up();
  active("UNLOCK released a");

  std::size_t max_entry_count = 0;
  active.step_until([&] {
    lock_and_unlock(active);
    max_entry_count = std::max(max_entry_count, etcd.values.size());
    return active.etcd_client.compaction_count > 0;
  });
  EXPECT_LT(max_entry_count, 300U);
  EXPECT_GT(get_leader_record().first_entry, 1000U);
  EXPECT_LE(active.etcd_client.max_erased_count, 64U);

  for (TestNode* next : {&lagging_standby, &add_node()}) {
    next->step_until_role(Role::active);
    EXPECT_EQ((*next)("KEYS *"), "[kept]");
    EXPECT_EQ((*next)("LOCK kept a"), token);
  }
}

TEST_F(ClusterTest, InterruptedCheckpointLosesNoLeases) {
  size_limits.checkpoint_slack_bytes = 0;
  TestNode& first = add_active_node();
  lock_large_keys(first, 200, "3000");
  TestClient& client = first.connect();
  first.step_until([&] {
    if (!first.node.is_idle()) return true;
    client.send("LOCK churn a");
    client.send("UNLOCK churn a");
    return false;
  });
  ASSERT_EQ(get_leader_record().first_entry, 1U);
  EXPECT_EQ(add_active_node()("DBSIZE"), 200);
}

TEST_F(ClusterTest, LeaseExpiredBeforeCheckpointIsRemovedOnEveryStandby) {
  size_limits.checkpoint_slack_bytes = 32 * limits::kib;
  TestNode& first = add_active_node();
  first("LOCK expired a PX 1000");
  TestNode& reader = add_node();
  // The lease expires, but no expiry sweep runs.
  first.server.clock.advance(2s);
  first.step_until([&] {
    first("LOCK other a LABEL " + std::to_string(get_leader_record().last_entry));
    reader.catch_up();
    return get_leader_record().first_entry > 1;
  });

  EXPECT_EQ(add_active_node()("ISLOCKED expired"), 0);
  reader.step_until_role(Role::active);
  EXPECT_EQ(reader("ISLOCKED expired"), 0);
}

TEST_F(ClusterTest, GracePeriodSurvivesFailoversAndThenEnds) {
  grace = 60s;
  add_active_node();  // fails before it writes a frame
  grace = {};
  TestNode& second = add_active_node();
  EXPECT_EQ(second("LOCK k a"), "nil");
  second.server.advance(40s);
  second.step();

  TestNode& third = add_active_node();
  third.server.advance(15s);
  EXPECT_EQ(third("LOCK k a"), "nil");
  third.transfer_leadership();

  TestNode& fourth = add_active_node();
  EXPECT_EQ(fourth("LOCK k a"), "nil");
  fourth.server.advance(6s);
  EXPECT_TRUE(fourth("LOCK k a").is_integer());
  EXPECT_TRUE(add_active_node()("LOCK other a").is_integer());
}

TEST_F(ClusterTest, LeadershipTransferIsImmediateAndPreservesRemainingTtlOfLongLeases) {
  TestNode& first = add_active_node();
  first("LOCK long a EX 1000");
  first.server.advance(600s);
  first.transfer_leadership();

  TestNode& second = add_active_node();
  EXPECT_LT(second.server.clock.elapsed(), 10ms);
  EXPECT_NEAR(second("TTL long").integer(), 400, 1);

  // After a renewal, the remaining TTL from the transfer must not be used again.
  EXPECT_EQ(second("TOUCH long a"), 1);
  EXPECT_NEAR(add_active_node()("TTL long").integer(), 1000, 1);
}

TEST_F(ClusterTest, LongLeasesBeyondTransferSizeLimitGetFullTtl) {
  constexpr int count = 700;
  TestNode& first = add_active_node();
  lock_large_keys(first, count, "1000");
  first.server.advance(600s);
  first.transfer_leadership();

  TestNode& second = add_active_node();
  int exact_ttl_count = 0;
  int full_ttl_count = 0;
  for (const Reply& lease : second("LOCKS LIMIT 1000").elements) {
    const std::int64_t remaining_ms = lease.get_field("ttl_ms").integer();
    exact_ttl_count += remaining_ms > 399'000 && remaining_ms < 401'000 ? 1 : 0;
    full_ttl_count += remaining_ms > 999'000 ? 1 : 0;
  }
  EXPECT_GT(exact_ttl_count, 0);
  EXPECT_GT(full_ttl_count, 0);
  EXPECT_EQ(exact_ttl_count + full_ttl_count, count);
}

TEST_F(ClusterTest, CorruptLogPreventsElection) {
  add_active_node()("LOCK k a");
  etcd.values[keys.make_entry_key(get_leader_record().last_entry)].back() ^= 1;
  const auto stored = etcd.values;
  TestNode& next = add_node();
  for (int i = 0; i < 100; ++i) next.step();
  EXPECT_TRUE(next("LOCK k b").is_error_with("TRYAGAIN"));
  EXPECT_EQ(etcd.values, stored);
}

TEST_F(ClusterTest, GracePeriodOfRecreatedStoreCoversExpiryAboveMaxTtl) {
  for (const bool is_standby : {false, true}) {
    etcd.values.clear();
    TestNode& active = add_active_node();
    active("SET k a EX 172800");
    TestNode& standby = add_node();
    standby.catch_up();
    etcd.values.clear();
    TestNode& survivor = is_standby ? standby : active;
    survivor.step_until_role(Role::standby);
    survivor.step_until_role(Role::active);
    survivor.server.advance(47h);
    EXPECT_EQ(survivor("LOCK k b"), "nil") << is_standby;
  }
}

TEST_F(ClusterTest, GracePeriodOfRecreatedStoreIgnoresKeysThatHaveEnded) {
  TestNode& active = add_active_node();
  active("SET k a EX 31536000");
  active("DEL k");
  active.server.advance(2s);
  active.step();
  etcd.values.clear();
  active.step_until_role(Role::standby);
  active.step_until_role(Role::active);
  active.server.advance(25h);
  EXPECT_TRUE(active("LOCK k b").is_integer());
}

TEST_F(ClusterTest, ActiveNodeReportsBoundsBeforeReplyAndStandbyAfterReplay) {
  add_active_node()("SET k a EX 172800");
  EXPECT_GE(std::exchange(reported_bounds, {}).max_ttl, 48h);
  add_node().catch_up();
  EXPECT_GE(reported_bounds.max_ttl, 48h);
}

TEST_F(ClusterTest, DeletedStoreIsRecreatedWithGracePeriod) {
  TestNode& active = add_active_node();
  active("LOCK k a EX 3600");
  etcd.values.clear();
  active.step_until_role(Role::standby);
  active.step_until_role(Role::active);
  active.server.advance(3600s);
  EXPECT_EQ(active("LOCK k b"), "nil");
}

}  // namespace
}  // namespace holdfast::test
