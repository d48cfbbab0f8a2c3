#include <format>

#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(CommandTest, WaitersAreGrantedInFifoOrderWithOneWakeupEach) {
  std::int64_t token = client_a("LOCK k 0").integer();
  std::vector<TestClient*> queue;
  for (int i = 1; i <= 1000; ++i) {
    queue.emplace_back(&server.connect())->send("LOCK k {} BLOCK 0", i);
  }
  for (std::size_t i = 0; i < queue.size(); ++i) {
    // Releases through the store, because run_until_idle() would poll all 1,000 clients each time.
    Transaction& transaction = server.executor.transaction();
    const Key key = server.store.make_key("k");
    transaction.begin(Store::get_shard_index(key.hash));
    LeaseEntry entry = transaction.open(key);
    ASSERT_EQ(entry.record(entry.get_first_holder()).owner(), std::to_string(i));
    entry.remove_lease(entry.get_first_holder(), ChangeKind::released);
    std::ignore = transaction.commit();
    ASSERT_EQ(server.notifications.size(), i + 1);
  }
  server.run_until_idle();
  for (TestClient* waiter : queue) {
    const std::int64_t next_token = waiter->receive().integer();
    ASSERT_GT(next_token, std::exchange(token, next_token));
  }
}

TEST_P(RespVersionTest, EveryKindOfReleaseGrantsToWaiter) {
  for (const char* release :
       {"UNLOCK k alice", "MUNLOCK alice KEYS 1 k", "REVOKE k NOW", "PURGE MATCH k FORCE"}) {
    acquire_lock("k alice");
    TestClient& waiter = send_blocking_request("LOCK k bob BLOCK 0");
    client_a("{}", release);
    EXPECT_EQ(client_a("UNLOCK k bob TOKEN {}", waiter.receive().integer()), 1) << release;
  }
}

TEST_P(RespVersionTest, NewRequestDoesNotBypassWaiterAfterUnsweptExpiry) {
  acquire_lock("k alice PX 10");
  TestClient& waiter = send_blocking_request("LOCK k bob BLOCK 0");
  server.clock.advance(11ms);
  EXPECT_EQ(client_a("LOCK k carol"), "nil");
  EXPECT_TRUE(waiter.receive().is_integer());
}

TEST_P(RespVersionTest, TtlAndWaitedMsUseGrantTimeNotReplyTime) {
  EXPECT_EQ(client_a("LOCK k alice PX 99 BLOCK 5 WITHINFO")[1].get_field("waited_ms"), 0);
  TestClient& waiter = send_blocking_request("LOCK k bob PX 500 LABEL Bob BLOCK 200 WITHINFO");
  server.delays_notifications = true;
  server.advance(100ms);
  server.advance(300ms);
  server.delays_notifications = false;
  server.run_until_idle();
  const Reply reply = waiter.receive();
  EXPECT_EQ(reply[0], get_first_holder().get_field("token"));
  EXPECT_EQ(reply[1].get_field("waited_ms"), 100);
  EXPECT_EQ(get_first_holder().get_field("ttl_ms"), 200);
  EXPECT_EQ(get_first_holder().get_field("label"), "Bob");
}

TEST_P(RespVersionTest, BlockedLockReturnsNilOnTimeout) {
  acquire_lock("k alice");
  TestClient& waiter = send_blocking_request("LOCK k bob BLOCK 50 WITHINFO");
  server.advance(50ms);
  EXPECT_EQ(get_waiter_count(), 1);
  server.advance(1ms);
  const Reply reply = waiter.receive();
  EXPECT_EQ(reply[0], "nil");
  EXPECT_EQ(reply[1].get_field("waited_ms"), 51);
  expect_replies({{"UNLOCK k alice", "1"}, {"ISLOCKED k", "0"}});
}

TEST_P(RespVersionTest, RetryKeepsQueuePositionOnlyWhileOwnerIsQueued) {
  acquire_lock("k alice");
  TestClient& disconnected = send_blocking_request("LOCK k carol BLOCK 0");
  TestClient& first = send_blocking_request("LOCK k bob BLOCK 0");
  disconnected.disconnect();
  send_blocking_request("LOCK k carol BLOCK 0");
  TestClient& retried = send_blocking_request("LOCK k bob BLOCK 0");
  EXPECT_EQ(first.receive(), "nil");
  first.disconnect();
  EXPECT_EQ(get_waiter_count(), 2);
  client_a("UNLOCK k alice");
  const Reply token = retried.receive();
  retried.disconnect();
  EXPECT_EQ(get_first_holder().get_field("token"), token);
}

TEST_P(RespVersionTest, ReadersQueueBehindWaitingWriterAndAreGrantedTogether) {
  acquire_lock("k reader SHARED");
  TestClient& writer = send_blocking_request("LOCK k writer BLOCK 0");
  EXPECT_EQ(client_a("LOCK k late SHARED"), "nil");
  TestClient& first_reader = send_blocking_request("LOCK k one SHARED BLOCK 0");
  TestClient& second_reader = send_blocking_request("LOCK k two SHARED BLOCK 0");
  client_a("UNLOCK k reader");
  EXPECT_TRUE(writer.receive().is_integer());
  EXPECT_EQ(get_waiter_count(), 2);
  client_a("UNLOCK k writer");
  EXPECT_LT(first_reader.receive().integer(), second_reader.receive().integer());
}

TEST_P(RespVersionTest, ReleaseInAnotherDatabaseDoesNotGrantToWaiter) {
  acquire_lock("k alice");
  client_a("SELECT 3");
  acquire_lock("k alice");
  client_b("SELECT 3");
  client_b.send("LOCK k bob BLOCK 10");
  connect()("UNLOCK k alice");
  server.advance(11ms);
  EXPECT_EQ(client_b.receive(), "nil");
  EXPECT_EQ(get_waiter_count(), 0);
}

TEST_F(CommandTest, FullWaitQueueRejectsRequestAndIsUnchanged) {
  client_a("LOCK k holder");
  for (std::size_t i = 0; i < limits::max_waiters_per_key; ++i) {
    server.connect().send("LOCK k {} BLOCK 0", i);
  }
  EXPECT_TRUE(client_b("LOCK k late BLOCK 0").is_error_with("ERR", "10000 waiters"));
  EXPECT_EQ(client_b("LOCKINFO k").get_field("waiters"), 10'000);
}

TEST(GracePeriod, EveryKeyIsLockedAndBlockedLockIsGrantedAfterwards) {
  TestServer server({.grace = 100ms});
  TestClient& client = server.connect();
  TestClient& waiter = server.connect();
  waiter.send("LOCK k bob BLOCK 0");
  server.advance(100ms);
  EXPECT_EQ(client("LOCK other alice"), "nil");
  EXPECT_EQ(client("MLOCK alice KEYS 1 other"), "nil");
  EXPECT_EQ(client("ISLOCKED other"), 1);
  EXPECT_EQ(client("MISLOCKED other"), "[1]");
  EXPECT_EQ(client("LOCKINFO k").get_field("state"), "grace");
  EXPECT_EQ(waiter.try_receive(), std::nullopt);
  server.advance(1ms);
  EXPECT_TRUE(waiter.receive().is_integer());
}

}  // namespace
}  // namespace holdfast::test
