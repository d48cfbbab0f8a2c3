#include <csignal>
#include <format>

#include <gtest/gtest.h>
#include <sys/socket.h>

#include "tests/support/server_process.hpp"

namespace holdfast::test {
namespace {

// Connections are assigned to threads round-robin, so consecutive ones are on different threads.
class CrossThreadWaiterTest : public testing::Test {
 protected:
  RedisClient add_waiter(std::string_view owner, int queue_position,
                         std::string_view options = "") {
    RedisClient client = server.connect();
    client.send("LOCK doc {} BLOCK 0 {}", owner, options);
    EXPECT_TRUE(wait_for_info_field(holder, "waiters", queue_position));
    return client;
  }

  ServerProcess server{{"--threads", "3"}};
  RedisClient holder = server.connect();
  std::int64_t token = holder("LOCK doc holder EX 60").integer();
};

TEST_F(CrossThreadWaiterTest, WaitersAreGrantedInFifoOrder) {
  constexpr int waiter_count = 12;
  std::vector<RedisClient> queue;
  queue.reserve(waiter_count);
  for (int queue_position = 1; queue_position <= waiter_count; ++queue_position) {
    queue.push_back(add_waiter(std::to_string(queue_position), queue_position));
  }
  ASSERT_EQ(holder("UNLOCK doc holder"), 1);
  for (int queue_position = 1; RedisClient& client : queue) {
    const std::int64_t granted_token = client.receive().integer();
    EXPECT_GT(granted_token, std::exchange(token, granted_token));
    EXPECT_EQ(holder("LOCK doc other"), "nil");
    ASSERT_EQ(client("UNLOCK doc {}", queue_position++), 1);
  }
}

TEST_F(CrossThreadWaiterTest, IdleServerGrantsToWaiterOnExpiry) {
  RedisClient client = server.connect();
  for (int key = 0; key < 6; ++key) {
    const auto start_time = std::chrono::steady_clock::now();
    ASSERT_TRUE(holder("LOCK {} first PX 30", key).is_integer());
    EXPECT_TRUE(client("LOCK {} second BLOCK 0", key).is_integer());
    EXPECT_GE(std::chrono::steady_clock::now() - start_time, std::chrono::milliseconds(30));
  }
}

TEST_F(CrossThreadWaiterTest, BlockedLockReturnsNilOnTimeout) {
  const Reply reply = server.connect()("LOCK doc late BLOCK 30 WITHINFO");
  EXPECT_EQ(reply[0], "nil");
  EXPECT_GE(reply[1].get_field("waited_ms").integer(), 30);
  EXPECT_EQ(holder("UNLOCK doc holder"), 1);
  EXPECT_EQ(holder("ISLOCKED doc"), 0);
}

TEST_F(CrossThreadWaiterTest, BlockedLockFlushesEarlierRepliesAndPreservesOrder) {
  RedisClient client = server.connect();
  client.send_bytes("ECHO before\r\nLOCK doc next BLOCK 0\r\nECHO after\r\n");
  EXPECT_EQ(client.receive(), "before");
  client.send("UNLOCK doc next");
  ASSERT_TRUE(wait_for_info_field(holder, "waiters", 1));
  EXPECT_EQ(holder("REVOKE doc NOW"), 1);
  EXPECT_GT(client.receive().integer(), token);
  EXPECT_EQ(client.receive(), "after");
  EXPECT_EQ(client.receive(), 1);
}

TEST_F(CrossThreadWaiterTest, DisconnectedWaiterIsDequeued) {
  std::optional<RedisClient> closed = add_waiter("closed", 1);
  const RedisClient half_closed = add_waiter("half-closed", 2);
  RedisClient connected = add_waiter("connected", 3);
  closed.reset();
  ::shutdown(half_closed.descriptor(), SHUT_WR);
  EXPECT_EQ(half_closed.read_to_end(), "");
  ASSERT_TRUE(wait_for_info_field(holder, "waiters", 1));
  EXPECT_EQ(holder("UNLOCK doc holder"), 1);
  EXPECT_GT(connected.receive().integer(), token);
}

TEST_F(CrossThreadWaiterTest, RetriedLockKeepsQueuePositionWhileFirstConnectionIsOpen) {
  RedisClient first = add_waiter("twice", 1);
  const RedisClient other = add_waiter("other", 2);
  RedisClient second = server.connect();
  second.send("LOCK doc twice BLOCK 0");
  EXPECT_EQ(first.receive(), "nil");
  EXPECT_EQ(holder("UNLOCK doc holder"), 1);
  EXPECT_GT(second.receive().integer(), token);
}

TEST_F(CrossThreadWaiterTest, ConsecutiveSharedWaitersAreGrantedTogether) {
  RedisClient first = add_waiter("first", 1, "SHARED");
  RedisClient second = add_waiter("second", 2, "SHARED");
  const RedisClient writer = add_waiter("writer", 3);
  EXPECT_EQ(holder("UNLOCK doc holder"), 1);
  EXPECT_NE(first.receive().integer(), second.receive().integer());
  EXPECT_EQ(holder("LOCKINFO doc").get_field("waiters"), 1);
}

TEST_F(CrossThreadWaiterTest, SubscribersReceiveKeyEventsInOrder) {
  RedisClient channel_subscriber = server.connect();
  RedisClient pattern_subscriber = server.connect();
  ASSERT_EQ(channel_subscriber("SUBSCRIBE __keyspace@0__:doc")[2], 1);
  ASSERT_EQ(pattern_subscriber("PSUBSCRIBE __keyspace@0__:d*")[2], 1);
  RedisClient next = add_waiter("next", 1);
  holder("UNLOCK doc holder");
  next.receive();
  next("REVOKE doc NOW");
  holder("LOCK doc short PX 1");
  for (const char* event : {"released", "granted", "revoked", "granted", "expired"}) {
    EXPECT_EQ(channel_subscriber.receive(),
              std::format("[message, __keyspace@0__:doc, {}]", event));
    EXPECT_EQ(pattern_subscriber.receive()[3], event);
  }
}

class StopSignal : public CrossThreadWaiterTest, public testing::WithParamInterface<int> {};

TEST_P(StopSignal, ClosesWaitersAndSubscribersAndExitsCleanly) {
  const RedisClient first = add_waiter("first", 1);
  const RedisClient second = add_waiter("second", 2);
  RedisClient subscriber = server.connect();
  subscriber("PSUBSCRIBE *");
  holder.send_bytes("*3\r\n$4\r\nLOCK");
  EXPECT_EQ(server.stop(GetParam()), 0) << server.process().read_output();
  EXPECT_EQ(first.read_to_end(), "");
  EXPECT_EQ(second.read_to_end(), "");
  EXPECT_EQ(subscriber.read_to_end(), "");
}

INSTANTIATE_TEST_SUITE_P(SigintAndSigterm, StopSignal, testing::Values(SIGINT, SIGTERM));

}  // namespace
}  // namespace holdfast::test
