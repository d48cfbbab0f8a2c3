#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

std::string get_blocked_client_count(TestClient& client) {
  return client("INFO clients").get_info_field("blocked_clients");
}

TEST_P(RespVersionTest, WaitOnTooManyKeysIsRefused) {
  StringList request{"BLPOP"};
  for (std::size_t i = 0; i <= limits::max_keys_per_wait; ++i) request.push_back(std::to_string(i));
  request.emplace_back("0");
  EXPECT_TRUE(client_a.call(request).is_error_with("ERR", "the limit is 16"));
}

TEST_P(RespVersionTest, BlockedPopsAreServedInArrivalOrderFromTheirOwnEnds) {
  TestClient& first = send_blocking_request("BRPOP k 0");
  TestClient& second = send_blocking_request("BLPOP other k 0");
  TestClient& third = send_blocking_request("BLPOP k 0");
  EXPECT_EQ(client_a("RPUSH k a b"), 2);
  EXPECT_EQ(first.receive(), "[k, b]");
  EXPECT_EQ(second.receive(), "[k, a]");
  EXPECT_EQ(third.try_receive(), std::nullopt);
  expect_replies({{"EXISTS k", "0"}, {"RPUSH k c d", "2"}, {"LRANGE k 0 -1", "[d]"}});
  EXPECT_EQ(third.receive(), "[k, c]");
}

TEST_P(RespVersionTest, BlockedPopReturnsNullArrayOnTimeoutAndThenRunsQueuedRequests) {
  TestClient& waiter = send_blocking_request("BLPOP k other 0.0495");
  waiter.send("PING");
  server.advance(50ms);
  EXPECT_EQ(waiter.try_receive(), std::nullopt);
  server.advance(1ms);
  EXPECT_EQ(waiter.transport->take_output(),
            GetParam() == 3 ? "_\r\n+PONG\r\n" : "*-1\r\n+PONG\r\n");
  expect_replies({{"RPUSH other a", "1"}, {"LLEN other", "1"}});
}

TEST_P(RespVersionTest, BlockedPopWithZeroOrHugeTimeoutKeepsWaiting) {
  TestClient& first = send_blocking_request("BLPOP k 0");
  TestClient& second = send_blocking_request("BLPOP k 1e15");
  server.advance(24h);
  client_a("RPUSH k a b");
  EXPECT_EQ(first.receive(), "[k, a]");
  EXPECT_EQ(second.receive(), "[k, b]");
}

TEST_P(RespVersionTest, ElementPoppedBeforeTimeoutIsDeliveredAfterIt) {
  TestClient& waiter = send_blocking_request("BLPOP k 0.05");
  server.delays_notifications = true;
  client_a("RPUSH k a");
  server.advance(100ms);
  EXPECT_EQ(waiter.try_receive(), std::nullopt);
  server.delays_notifications = false;
  server.run_until_idle();
  EXPECT_EQ(waiter.receive(), "[k, a]");
  EXPECT_EQ(waiter("PING"), "PONG");
}

TEST_P(RespVersionTest, ClientBlockedOnSeveralKeysPopsOnlyOnce) {
  TestClient& waiter = send_blocking_request("BLPOP k other k 0");
  server.delays_notifications = true;
  expect_replies({{"RPUSH k a b", "2"}, {"RPUSH other c", "1"}});
  server.delays_notifications = false;
  server.run_until_idle();
  EXPECT_EQ(waiter.receive(), "[k, a]");
  EXPECT_EQ(waiter.try_receive(), std::nullopt);
  expect_replies({{"LRANGE k 0 -1", "[b]"}, {"LRANGE other 0 -1", "[c]"}});
}

TEST_P(RespVersionTest, DisconnectedOrKilledClientPopsNothing) {
  send_blocking_request("BLPOP k other 0").disconnect();
  const Reply id = client_b("CLIENT ID");
  client_b.send("BLPOP other k 0");
  EXPECT_EQ(client_a("CLIENT KILL ID {}", id.integer()), 1);
  EXPECT_TRUE(client_b.is_closed());
  expect_replies({{"RPUSH k a", "1"}, {"RPUSH other a", "1"}, {"EXISTS k other", "2"}});
  EXPECT_EQ(get_blocked_client_count(client_a), "0");
}

TEST_P(RespVersionTest, BlockedPopIsListedAndCountedOnce) {
  const Reply id = client_b("CLIENT ID");
  client_b.send("BLPOP k other third 0");
  EXPECT_TRUE(client_a("CLIENT LIST ID {}", id.integer()).text.contains(" flags=b "));
  EXPECT_EQ(get_blocked_client_count(client_a), "1");
  client_a("RPUSH other a");
  EXPECT_EQ(client_b.receive(), "[other, a]");
  EXPECT_TRUE(client_a("CLIENT LIST ID {}", id.integer()).text.contains(" flags=N "));
  EXPECT_EQ(get_blocked_client_count(client_a), "0");
}

TEST_P(RespVersionTest, BlockedPopSeesOnlyTheCommittedList) {
  TestClient& waiter = send_blocking_request("BLPOP k 0");
  for (const char* request : {"MULTI", "RPUSH k a", "LPOP k"}) client_a("{}", request);
  EXPECT_EQ(client_a("EXEC"), "[1, a]");
  const std::string oversized(limits::max_element_bytes + 1, 'x');
  EXPECT_TRUE(client_a("RPUSH k a {}", oversized).is_error());
  EXPECT_EQ(waiter.try_receive(), std::nullopt);

  for (const char* request : {"MULTI", "RPUSH k b", "LPUSH k c", "LLEN k"}) client_a("{}", request);
  EXPECT_EQ(client_a("EXEC"), "[1, 2, 2]");
  EXPECT_EQ(waiter.receive(), "[k, c]");
}

TEST_P(RespVersionTest, BlockingPopDoesNotBlockInTransactionOrScript) {
  expect_replies({{"MULTI", "OK"},
                  {"BLPOP k 0", "QUEUED"},
                  {"EXEC", "[nil]"},
                  {"EVAL return(redis.call('brpop','k',0)) 0", "nil"}});
  EXPECT_EQ(get_blocked_client_count(client_a), "0");
}

TEST_P(RespVersionTest, BlockedPopIgnoresOtherTypesAndDatabases) {
  TestClient& waiter = send_blocking_request("BLPOP k 0");
  for (const char* request : {"HSET k f v", "SADD k m", "ZADD k 1 m", "SET k v", "LOCK k a"}) {
    EXPECT_FALSE(client_a("{}", request).is_error()) << request;
    EXPECT_EQ(client_a("DEL k"), 1) << request;
  }
  expect_replies({{"SELECT 1", "OK"}, {"RPUSH k a", "1"}});
  EXPECT_EQ(waiter.try_receive(), std::nullopt);
  client_b("RPUSH k b");
  EXPECT_EQ(waiter.receive(), "[k, b]");
}

TEST_P(RespVersionTest, LockWaiterIsGrantedWhenPopDeletesTheList) {
  client_a("RPUSH k a");
  TestClient& waiter = send_blocking_request("LOCK k bob BLOCK 0");
  EXPECT_EQ(client_a("BLPOP k 0"), "[k, a]");
  EXPECT_TRUE(waiter.receive().is_integer());
}

TEST_F(CommandTest, FullListWaitQueueRejectsRequestForAllItsKeys) {
  for (std::size_t i = 0; i < limits::max_waiters_per_key; ++i) server.connect().send("BLPOP k 0");
  EXPECT_TRUE(client_b("BLPOP other k 0").is_error_with("ERR", "10000 waiters"));
  EXPECT_EQ(get_blocked_client_count(client_a), "10000");
  EXPECT_EQ(client_a("RPUSH other a"), 1);
  EXPECT_EQ(client_a("LLEN other"), 1);
}

}  // namespace
}  // namespace holdfast::test
