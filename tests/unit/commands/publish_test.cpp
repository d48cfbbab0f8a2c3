#include <format>

#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_P(RespVersionTest, PublishCountsAndReachesEachMatchingSubscription) {
  EXPECT_EQ(client_a("PUBLISH news unread"), 0);
  client_b("SUBSCRIBE news");
  client_b("PSUBSCRIBE n*");
  TestClient& other = connect();
  other("PSUBSCRIBE n*");
  other("SUBSCRIBE weather");
  const std::string text("a\r\n\0b", 5);
  EXPECT_EQ(client_a.call({"PUBLISH", "news", text}), 3);
  EXPECT_EQ(client_b.receive()[2].text, text);
  EXPECT_EQ(client_b.receive()[3].text, text);
  EXPECT_EQ(other.receive()[2], "news");
  EXPECT_EQ(other.try_receive(), std::nullopt);
  expect_replies({{"PUBSUB NUMSUB news none weather", "[news, 1, none, 0, weather, 1]"},
                  {"PUBSUB NUMSUB", "[]"},
                  {"PUBSUB NUMPAT", "1"}});
}

TEST_P(RespVersionTest, TransactionsAndScriptsPublishInOrder) {
  client_b("SUBSCRIBE c");
  expect_replies({{"MULTI", "OK"}, {"PUBLISH c 1", "QUEUED"}, {"PUBLISH c 2", "QUEUED"}});
  EXPECT_EQ(client_b.try_receive(), std::nullopt);
  EXPECT_EQ(client_a("EXEC"), "[1, 1]");
  // The undeclared key makes the script run twice.
  const std::string script =
      "redis.call('publish', 'c', 3) redis.call('get', 'k') return redis.call('publish', 'c', 4)";
  EXPECT_EQ(client_a.call({"EVAL", script, "0"}), 1);
  for (int number = 1; number <= 4; ++number) {
    EXPECT_EQ(client_b.receive(), std::format("[message, c, {}]", number));
  }
  EXPECT_EQ(client_b.try_receive(), std::nullopt);
}

TEST_P(RespVersionTest, RefusedPublishRollsBackItsScript) {
  client_b("PSUBSCRIBE *");
  const std::string script =
      "redis.call('publish', 'c', 'm') redis.call('set', KEYS[1], 'v', 'px', 100) "
      "redis.pcall('publish', ARGV[1], ARGV[2]) return 1";
  const std::vector<StringList> cases{
      {"__keyspace@0__:k", "released", "only the server publishes"},
      {"__keyevent@0__:released", "k", "only the server publishes"},
      {"+switch-master", "m", "only the server publishes"},
      {std::string(limits::max_channel_bytes + 1, 'c'), "m", "channel is too long"},
      {"c", std::string(limits::max_message_bytes + 1, 'm'), "message is too long"}};
  for (const StringList& row : cases) {
    EXPECT_TRUE(client_a.call({"PUBLISH", row[0], row[1]}).is_error_with("ERR", row[2]));
    EXPECT_TRUE(
        client_a.call({"EVAL", script, "1", "k", row[0], row[1]}).is_error_with("ERR", row[2]));
  }
  EXPECT_EQ(client_a("EXISTS k"), 0);
  EXPECT_EQ(client_b.try_receive(), std::nullopt);
}

TEST_P(RespVersionTest, SubscriberReceivesItsOwnMessageAfterTheReply) {
  client_a("HELLO 3");
  client_a("SUBSCRIBE c");
  expect_replies({{"MULTI", "OK"}, {"PUBLISH c m", "QUEUED"}, {"EXEC", "[1]"}});
  EXPECT_EQ(client_a.receive(), "[message, c, m]");
  EXPECT_EQ(client_a.call({"EVAL", "return redis.call('ping')", "0"}), "PONG");
}

TEST_F(CommandTest, PublisherIsPausedUntilTheSubscribersWorkerCatchesUp) {
  client_b("SUBSCRIBE c");
  server.delays_notifications = true;
  const std::string text(limits::max_message_bytes, 'm');
  std::size_t published_count = 0;
  for (;; ++published_count) {
    ASSERT_LE(published_count, limits::publish_throttle_bytes / text.size() + 1);
    client_a.send_bytes(encode_request({"PUBLISH", "c", text}));
    if (!client_a.try_receive()) break;
  }
  server.advance(5ms);
  EXPECT_EQ(client_a.try_receive(), std::nullopt);
  EXPECT_TRUE(server.connect()("LOCK k o").is_integer());

  server.delays_notifications = false;
  server.advance(1ms);
  EXPECT_EQ(client_a.receive(), 1);
  for (std::size_t index = 0; index <= published_count; ++index) {
    ASSERT_EQ(client_b.receive()[2].text.size(), text.size());
  }
  EXPECT_EQ(server.state.channels.queued_bytes(), 0U);
}

TEST_F(CommandTest, SubscriberIsDisconnectedWhenItsMessageDoesNotFitInTheQueue) {
  TestClient& departed = server.connect();
  departed("SUBSCRIBE flood");
  client_a("SUBSCRIBE quiet");
  client_b("SUBSCRIBE c");
  server.delays_notifications = true;
  ChannelStore& channels = server.state.channels;
  const std::string text(limits::mib, 'm');
  while (channels.queued_bytes() + Publication::estimate_bytes(text.size() + 5) <=
         limits::max_queued_message_bytes) {
    channels.publish("flood", text);
  }
  departed.disconnect();
  channels.publish("c", text);
  channels.publish("c", "after the gap");
  channels.publish("quiet", "fits");
  EXPECT_LE(channels.queued_bytes(), limits::max_queued_message_bytes);

  server.delays_notifications = false;
  server.run_until_idle();
  EXPECT_EQ(client_b.try_receive(), std::nullopt);
  EXPECT_TRUE(client_b.is_closed());
  EXPECT_EQ(client_a.receive(), "[message, quiet, fits]");
  EXPECT_EQ(channels.queued_bytes(), 0U);
  EXPECT_EQ(server.connect()("INFO").get_info_field("slow_subscriber_disconnections"), "1");
}

TEST_F(CommandTest, WakeupDoesNotWaitForABacklogOfMessages) {
  TestClient& subscriber = server.connect();
  subscriber("SUBSCRIBE c");
  client_a("LOCK k holder");
  client_b.send("LOCK k waiter BLOCK 0");
  server.delays_notifications = true;
  for (int i = 0; i < 2000; ++i) server.state.channels.publish("c", std::to_string(i));
  client_a("UNLOCK k holder");

  // Each slice is one step, and the wakeup is queued last.
  server.clock.step_per_reading = 25ms;
  server.queues.schedule_routing(0);
  server.queues.deliver(server.notifications.front());
  server.loop.post(Task::from_closure([&] {
    EXPECT_GT(server.state.channels.queued_bytes(), 1900 * Publication::estimate_bytes(0));
    client_b.transport->connection().send_replies();
    EXPECT_TRUE(client_b.receive().is_integer());
  }));
  server.run_until_idle();
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(subscriber.receive()[2].text, std::to_string(i));
}

TEST_F(CommandTest, RepeatedNamesAreConfirmedButCountedOnce) {
  client_a.send("SUBSCRIBE a a b");
  client_a.send("UNSUBSCRIBE b b c a");
  for (const char* expected :
       {"subscribe, a, 1", "subscribe, a, 1", "subscribe, b, 2", "unsubscribe, b, 1",
        "unsubscribe, b, 1", "unsubscribe, c, 1", "unsubscribe, a, 0"}) {
    EXPECT_EQ(client_a.receive(), std::format("[{}]", expected));
  }
  EXPECT_EQ(server.state.channels.count(), 0U);
}

}  // namespace
}  // namespace holdfast::test
