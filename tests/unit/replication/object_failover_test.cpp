#include "tests/unit/replication/fixture.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

TEST_F(ClusterTest, ObjectsSurviveCheckpointHandoverAndFailover) {
  size_limits.checkpoint_slack_bytes = 0;
  TestNode& first = add_active_node();
  first("HSET h kept 1");
  first("EXPIRE h 3600");
  first("RPUSH l a b");
  int count = 0;
  for (const std::uint64_t entry = get_leader_record().last_entry;
       get_leader_record().first_entry <= entry; ++count) {
    first("HINCRBY h count 1");
  }
  first.transfer_leadership();
  add_active_node()("LPOP l");

  TestNode& last = add_active_node();
  EXPECT_EQ(last("HMGET h kept count"), std::format("[1, {}]", count));
  EXPECT_EQ(last("LRANGE l 0 -1"), "[b]");
}

TEST_F(ClusterTest, KeysStayChargedToTheirUserAfterFailover) {
  const auto get_charged_bytes = [](TestNode& node) -> std::size_t {
    return node.server.store.accounts().find_or_insert("default")->memory_bytes;
  };
  TestNode& first = add_node();
  first.server.store.accounts().set_quotas({{"*", {.memory_bytes = limits::mib}}});
  first.step_until_role(Role::active);
  first("LOCK lease owner EX 600");
  first("HSET h field value");
  ASSERT_GT(get_charged_bytes(first), 0U);
  EXPECT_EQ(get_charged_bytes(add_active_node()), get_charged_bytes(first));
}

TEST_F(ClusterTest, TimeContinuesOnStandbyWhoseClockIsAhead) {
  TestNode& first = add_active_node();
  first("ZADD z 1 m");
  TestNode& standby = add_node();
  standby.server.clock.wall_origin += 1h;
  standby.catch_up();
  const Duration time = parse_time(first("TIME"));
  first("DBSIZE");
  const Instant start_time = standby.server.clock.now();
  standby.step_until_role(Role::active);

  const Duration elapsed = standby.server.clock.now() - start_time;
  EXPECT_LT(std::chrono::abs(parse_time(standby("TIME")) - time - elapsed), 250ms);
}

TEST_F(ClusterTest, NodeThatStartsAfterLeaderFailedAllowsForFiveMinutesOfSkew) {
  TestNode& first = add_active_node();
  first("ZADD z 1 m");
  const Duration time = parse_time(first("TIME"));
  for (const auto& [skew, expected_step] : {std::pair(4min, 0min), std::pair(60min, 55min)}) {
    TestNode& next = add_node();
    next.server.clock.wall_origin += skew;
    next.step_until_role(Role::active);
    const Duration step = parse_time(next("TIME")) - time;
    EXPECT_LT(step, expected_step + 5s);
    EXPECT_GT(step, expected_step - 5min);
  }
}

}  // namespace
}  // namespace holdfast::test
