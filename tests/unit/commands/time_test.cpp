#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {
namespace {

struct TimeTest : CommandTest {
  // Returns how far TIME is behind the wall clock.
  Duration get_lag() {
    return std::chrono::floor<Duration>(server.clock.wall_time().time_since_epoch()) -
           parse_time(client_a("TIME"));
  }
  void step_wall_clock(Duration step) {
    server.clock.wall_origin += step;
    server.advance(1ms);
  }
};

TEST_F(TimeTest, FollowsWallClockWhileNoObjectExists) {
  client_a("SET k v");
  step_wall_clock(1h);
  EXPECT_EQ(get_lag(), 0ms);
  step_wall_clock(1h);
  client_a("ZADD z 1 m");
  EXPECT_EQ(get_lag(), 0ms);
}

TEST_F(TimeTest, CatchesUpWithForwardStepAtOnePercentWhileObjectExists) {
  client_a("ZADD z 1 m");
  step_wall_clock(10s);
  EXPECT_EQ(get_lag(), 10s);
  for (int i = 0; i < 1000; ++i) {
    server.advance(30ms);
    client_a("TIME");
  }
  EXPECT_EQ(get_lag(), 9700ms);
  client_a("SET k v PXAT {}", parse_time(client_a("TIME")).count() + 500);
  EXPECT_EQ(client_a("PTTL k"), 500);

  client_a("DEL z");
  server.advance(1ms);
  EXPECT_EQ(get_lag(), 0ms);
}

TEST_F(TimeTest, DoesNotJumpWhileTransactionThatReadItIsActive) {
  Transaction other_thread(server.store);
  other_thread.enable_rollback();
  other_thread.get_server_time();
  step_wall_clock(1h);
  EXPECT_EQ(get_lag(), 1h);
  EXPECT_EQ(client_a("INFO persistence").get_info_field("time_lag_ms"), "3600000");
  ASSERT_EQ(other_thread.commit(), 0U);
  server.advance(1ms);
  EXPECT_EQ(get_lag(), 0ms);
}

TEST_F(TimeTest, FollowsBackwardStepAtOnce) {
  client_a("ZADD z 1 m");
  client_a("PEXPIRE z 5000");
  step_wall_clock(-1h);
  EXPECT_EQ(get_lag(), 0ms);
  EXPECT_EQ(client_a("PTTL z"), 4999);
}

}  // namespace
}  // namespace holdfast::test
