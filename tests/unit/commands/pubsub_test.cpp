#include <format>

#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_P(RespVersionTest, KeyspaceEventsArePublishedInOrder) {
  EXPECT_EQ(client_b("SUBSCRIBE __keyspace@0__:k"), "[subscribe, __keyspace@0__:k, 1]");
  acquire_lock("other o");
  acquire_lock("k o");
  expect_replies({{"TOUCH k o EX 60", "1"}, {"UNLOCK k o", "1"}});
  acquire_lock(std::format("k p PX 10 TAKEOVER {}", acquire_lock("k o")));
  client_a("REVOKE k");
  server.advance(11ms);
  for (const char* event :
       {"granted", "released", "granted", "revoked", "granted", "revoked", "expired"}) {
    const Reply message = client_b.receive();
    EXPECT_EQ(message, std::format("[message, __keyspace@0__:k, {}]", event));
    EXPECT_EQ(message.type, get_aggregate_type('>'));
  }
  EXPECT_EQ(client_b("UNSUBSCRIBE"), "[unsubscribe, __keyspace@0__:k, 0]");
  acquire_lock("k o");
  EXPECT_EQ(client_b("UNSUBSCRIBE"), "[unsubscribe, nil, 0]");
}

TEST_P(RespVersionTest, PatternReceivesMatchingEventsUntilUnsubscribed) {
  EXPECT_EQ(client_b("PSUBSCRIBE *@2__:doc*"), "[psubscribe, *@2__:doc*, 1]");
  acquire_lock("doc o");
  client_a("SELECT 2");
  acquire_lock("doc o");
  EXPECT_EQ(client_b.receive(), "[pmessage, *@2__:doc*, __keyspace@2__:doc, granted]");
  server.delays_notifications = true;
  client_a("UNLOCK doc o");
  EXPECT_EQ(client_b("PUNSUBSCRIBE *@2__:doc*"), "[punsubscribe, *@2__:doc*, 0]");
  server.delays_notifications = false;
  server.run_until_idle();
  EXPECT_EQ(client_b.try_receive(), std::nullopt);
}

TEST_P(RespVersionTest, KeyeventChannelReceivesTheKeysOfItsDatabase) {
  client_b("SUBSCRIBE __keyevent@2__:expired");
  TestClient& pattern_subscriber = connect();
  pattern_subscriber("PSUBSCRIBE __keyevent@*__:rel*");
  acquire_lock("other o PX 10");
  client_a("SELECT 2");
  acquire_lock("k o PX 10");
  server.advance(11ms);
  EXPECT_EQ(client_b.receive(), "[message, __keyevent@2__:expired, k]");
  acquire_lock("k o");
  client_a("UNLOCK k o");
  EXPECT_EQ(pattern_subscriber.receive(),
            "[pmessage, __keyevent@*__:rel*, __keyevent@2__:released, k]");
  EXPECT_EQ(client_b.try_receive(), std::nullopt);
  EXPECT_EQ(pattern_subscriber.try_receive(), std::nullopt);
}

TEST_P(RespVersionTest, EveryEventNameIsPublishedOnItsKeyeventChannel) {
  for (const std::string_view event : key_event_names) {
    ASSERT_FALSE(client_b("SUBSCRIBE __keyevent@0__:{}", event).is_error());
  }
  for (const char* request : {"SET k v PX 10", "REVOKE k", "SET s 1 PX 10", "DEL s"}) {
    client_a("{}", request);
  }
  server.advance(11ms);
  for (const char* expected :
       {"granted, k", "revoked, k", "granted, s", "released, s", "expired, k"}) {
    EXPECT_EQ(client_b.receive(), std::format("[message, __keyevent@0__:{}]", expected));
  }
}

TEST_P(RespVersionTest, SubscriptionToAnUnpublishedEventFails) {
  for (const char* request :
       {"SUBSCRIBE c __keyevent@0__:del", "SUBSCRIBE __keyevent@16__:expired",
        "SUBSCRIBE __keyevent@*__:expired", "PSUBSCRIBE __keyevent@*__:set",
        "SUBSCRIBE __keyspace@*__:k", "SUBSCRIBE __keyspace@00__:k", "SUBSCRIBE __keyspace@0__:"}) {
    expect_errors({{request, "granted, updated, released, expired, revoked"}});
  }
  EXPECT_EQ(client_a("INFO").get_info_field("subscriptions"), "0");
}

TEST_P(RespVersionTest, OnlyResp3AcceptsOtherCommandsWhileSubscribed) {
  client_b("SUBSCRIBE c");
  EXPECT_EQ(client_b("PING"), GetParam() == 3 ? "PONG" : "[pong, ]");
  EXPECT_EQ(client_b("ISLOCKED k").is_error(), GetParam() == 2);
  EXPECT_EQ(client_a("INFO").get_info_field("subscriptions"), "1");
  client_b.disconnect();
  EXPECT_EQ(client_a("INFO").get_info_field("subscriptions"), "0");
}

TEST_P(RespVersionTest, SubscriptionCountAndChannelSizeAreLimited) {
  std::string request = "PSUBSCRIBE";
  for (std::size_t i = 0; i <= limits::max_patterns; ++i) request += std::format(" p{}", i);
  expect_errors({{request, "too many subscriptions"},
                 {"SUBSCRIBE c " + std::string(5000, 'c'), "channel is too long"}});
  EXPECT_EQ(client_a("INFO").get_info_field("subscriptions"), "0");
}

}  // namespace
}  // namespace holdfast::test
