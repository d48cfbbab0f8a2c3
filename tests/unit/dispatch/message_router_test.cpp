#include "server/dispatch/message_router.hpp"

#include <format>
#include <random>

#include <gmock/gmock.h>

namespace holdfast::test {
namespace {

using testing::ElementsAre;

// Work is measured in calls of MessageRouter::run_step(), each of which has a fixed budget.
struct MessageRouterTest : testing::Test, Notifier {
  void deliver(Notification /*notification*/) override {}
  void schedule_routing(std::size_t /*worker_index*/) override { ++schedule_count; }
  void reschedule_sweep(std::size_t /*shard_index*/) override {}

  static UserRegistry::UserPtr make_user(const std::string& name, std::string_view keys = "*") {
    return std::make_shared<const User>(
        User{.name = name, .has_all_channels = true, .key_patterns = {Glob(keys)}});
  }
  Subscriber& subscribe(ClientId id, const UserRegistry::UserPtr& user, SubscriptionKind kind,
                        const std::vector<std::string>& names) {
    Subscriber& subscriber = router.add_subscriber(id, user);
    router.subscribe(subscriber, kind, std::vector<std::string_view>(names.begin(), names.end()));
    return subscriber;
  }
  // Each name is `format` applied to an index.
  static std::vector<std::string> make_names(std::string_view format, int count) {
    std::vector<std::string> names;
    names.reserve(static_cast<std::size_t>(count));
    for (int i = 0; i < count; ++i) names.push_back(std::vformat(format, std::make_format_args(i)));
    return names;
  }
  void publish_events(int count) {
    for (const std::string& key : make_names("doc:{}", count)) {
      channels.publish_key_event(0, key, "granted", 0);
    }
  }
  // Returns the number of steps.
  std::size_t run_router(std::size_t max_step_count = SIZE_MAX) {
    router.take_inbox();
    std::size_t step_count = 0;
    for (; step_count < max_step_count && router.has_work(); ++step_count) {
      const Delivery delivery = router.run_step();
      for (const Message& message : delivery.messages) {
        received[delivery.client_id].push_back(message.publication->channel);
      }
      if (delivery.has_overflowed) overflowed.push_back(delivery.client_id);
      router.trim_backlog();
    }
    return step_count;
  }

  static constexpr SubscriptionKind channel = SubscriptionKind::channel;
  static constexpr SubscriptionKind pattern = SubscriptionKind::pattern;
  const UserRegistry::UserPtr alice = make_user("alice");
  const UserRegistry::UserPtr bob = make_user("bob");
  std::size_t schedule_count = 0;
  ChannelStore channels{*this};
  MessageRouter router{channels};
  std::map<ClientId, std::vector<std::string>> received;
  std::vector<ClientId> overflowed;
};

TEST_F(MessageRouterTest, QueuedMemoryAndWakeupsDoNotDependOnTheSubscriberCount) {
  subscribe(1, alice, pattern, {"__keyspace@0__:*"});
  publish_events(200);
  const std::size_t queued_bytes = channels.queued_bytes();
  run_router();
  received.clear();
  for (ClientId id = 2; id <= 200; ++id) subscribe(id, alice, pattern, {"__keyspace@0__:*"});
  publish_events(200);
  EXPECT_EQ(channels.queued_bytes(), queued_bytes);
  EXPECT_EQ(schedule_count, 2U);

  // A step is at most one delivery, so each carries many messages.
  EXPECT_LT(run_router(), 200U * 200 / 32);
  const std::vector<std::string> expected = make_names("__keyspace@0__:doc:{}", 200);
  for (ClientId id = 1; id <= 200; ++id) ASSERT_EQ(received[id], expected);
  EXPECT_EQ(channels.queued_bytes(), 0U);
}

TEST_F(MessageRouterTest, PatternsWithOtherAnchorsOrOfUsersWithoutAccessCostNothing) {
  subscribe(1, alice, pattern, {"__keyspace@0__:doc:*", "__keyevent@0__:expired*"});
  subscribe(2, make_user("other", "other:*"), pattern, {"*"});
  publish_events(500);
  const std::size_t step_count = run_router();

  subscribe(3, alice, pattern, make_names("__keyspace@0__:job:{}:*", 2000));
  subscribe(4, alice, pattern, make_names("__keyspace@*__:job:{}x", 2000));
  subscribe(5, make_user("other", "other:*"), pattern, make_names("*[Z]{}*", 1000));
  publish_events(500);
  EXPECT_EQ(run_router(), step_count);
  EXPECT_EQ(received.size(), 1U);
}

TEST_F(MessageRouterTest, SlowPatternsOfOneUserDoNotDelayAnother) {
  subscribe(1, alice, pattern, make_names("*[Z]{}*", 1000));
  subscribe(2, bob, pattern, {"__keyspace@0__:doc:*"});
  publish_events(100);
  run_router(20);
  EXPECT_EQ(received[2].size(), 100U);
  EXPECT_GT(run_router(), 200U);
}

TEST_F(MessageRouterTest, LaggingUserLosesOnlyTheSubscribersOfItsDroppedMessages) {
  subscribe(1, alice, pattern, make_names("flood*[Z]{}*", 1000));
  subscribe(2, alice, channel, {"quiet"});
  subscribe(3, bob, channel, {"flood-0123456789"});
  const std::string text(limits::mib, 'm');
  std::size_t published_count = 0;
  for (; overflowed.empty(); ++published_count) {
    ASSERT_LT(channels.queued_bytes(), channels.max_lag_bytes() + 4 * text.size());
    for (int i = 0; i < 2; ++i) channels.publish("flood-0123456789", text);
    run_router(6);
  }
  channels.publish("quiet", "m");
  run_router();
  EXPECT_THAT(overflowed, testing::Each(1));
  EXPECT_THAT(received[2], ElementsAre("quiet"));
  EXPECT_EQ(received[3].size(), 2 * published_count);
}

TEST_F(MessageRouterTest, SubscriptionReceivesOnlyWhatIsPublishedWhileItExists) {
  Subscriber& first = subscribe(1, alice, channel, {"a", "b"});
  channels.publish("a", "m");
  subscribe(2, alice, channel, {"a", "b"});
  channels.publish("b", "m");
  run_router(1);
  first.group.unsubscribe(first, std::array{first.channels.at("b")});
  run_router();
  EXPECT_THAT(received[1], ElementsAre("a"));
  EXPECT_THAT(received[2], ElementsAre("b"));
}

TEST_F(MessageRouterTest, SubscriberMayCloseInTheMiddleOfAMatch) {
  Subscriber& closed = subscribe(1, alice, pattern, make_names("*[Z]{}*", 1000));
  subscribe(2, alice, pattern, {"*c*"});
  channels.publish("a channel", "m");
  run_router(1);
  router.close_subscriber(closed);
  run_router();
  EXPECT_THAT(received[2], ElementsAre("a channel"));
  EXPECT_EQ(channels.count(), 1U);
}

TEST_F(MessageRouterTest, ManySubscriptionsAreRemovedInSteps) {
  router.close_subscriber(subscribe(1, alice, channel, make_names("c{}", limits::max_channels)));
  EXPECT_GT(channels.count(), limits::max_channels - 256);
  EXPECT_EQ(schedule_count, 1U);
  EXPECT_GT(run_router(), limits::max_channels / 256);
  EXPECT_EQ(channels.count(), 0U);
}

TEST_F(MessageRouterTest, ReceiverCountIsExactWithinItsBudgetAndAnUpperBoundBeyondIt) {
  subscribe(1, alice, pattern, make_names("*[Z]{}*", 1000));
  subscribe(2, bob, pattern, {"*c*"});
  EXPECT_EQ(channels.count_receivers("a channel"), 1U);
  EXPECT_THAT(channels.count_receivers(std::string(4000, 'c')),
              testing::AllOf(testing::Gt(900U), testing::Lt(1001U)));
}

TEST_F(MessageRouterTest, IndexFindsTheSamePatternsAsALinearScan) {
  std::mt19937 random(1);
  const auto make_text = [&](std::size_t fragment_count) {
    const std::array<std::string, 9> fragments{"a", "b", "\xff", std::string(130, 'a'), "*", "*",
                                               "?", "[", "\\"};
    std::string text;
    for (auto size = random() % 6; size > 0; --size) text += fragments[random() % fragment_count];
    return text;
  };
  std::vector<Glob> globs;
  for (ClientId id = 1; id <= 300; ++id) {
    subscribe(id, alice, pattern, {globs.emplace_back(make_text(9)).pattern()});
  }
  std::map<ClientId, std::vector<std::string>> expected;
  for (int round = 0; round < 200; ++round) {
    const std::string name = make_text(4);
    std::size_t match_count = 0;
    for (std::size_t index = 0; index < globs.size(); ++index) {
      if (!globs[index].matches(name)) continue;
      expected[index + 1].push_back(name);
      ++match_count;
    }
    ASSERT_EQ(channels.count_receivers(name), match_count) << name;
    channels.publish(name, "m");
  }
  run_router();
  EXPECT_EQ(received, expected);
}

}  // namespace
}  // namespace holdfast::test
