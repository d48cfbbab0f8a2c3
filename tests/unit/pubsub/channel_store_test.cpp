#include "server/pubsub/channel_store.hpp"

#include <random>

#include <gtest/gtest.h>

#include "server/base/glob.hpp"

namespace holdfast::test {
namespace {

struct NullNotifier final : Notifier {
  void deliver(Notification /*notification*/) override {}
  void schedule_routing(std::size_t /*worker_index*/) override {}
  void reschedule_sweep(std::size_t /*shard_index*/) override {}
} notifier;

const Topic* add_subscription(ChannelStore& channels, SubscriptionKind kind,
                              std::string_view name) {
  return channels.add(kind, std::array{name}).front();
}

TEST(ChannelStore, KeyFilterMatchesOnlySubscribedPrefixes) {
  ChannelStore channels(notifier);
  const PrefixFilter& filter = channels.key_filter();
  add_subscription(channels, SubscriptionKind::channel, "+switch-master");
  EXPECT_TRUE(filter.empty());

  const Topic* topic =
      add_subscription(channels, SubscriptionKind::pattern, "__keyspace@0__:doc:*");
  EXPECT_EQ(add_subscription(channels, SubscriptionKind::pattern, topic->name), topic);
  EXPECT_FALSE(filter.may_match("job:1"));
  channels.remove(std::array{topic});
  EXPECT_TRUE(filter.may_match("doc:1"));
  channels.remove(std::array{topic});
  EXPECT_TRUE(filter.empty());
}

TEST(ChannelStore, KeyFilterMatchesEveryKeyOnlyForKeyeventSubscriptions) {
  ChannelStore channels(notifier);
  add_subscription(channels, SubscriptionKind::channel, "");
  add_subscription(channels, SubscriptionKind::channel, "__key");
  add_subscription(channels, SubscriptionKind::pattern, "locks:*");
  EXPECT_TRUE(channels.key_filter().empty());
  for (const char* pattern : {"__keyevent@0__:expired", "__keye*", "*"}) {
    const Topic* topic = add_subscription(channels, SubscriptionKind::pattern, pattern);
    EXPECT_TRUE(channels.key_filter().may_match("k")) << pattern;
    channels.remove(std::array{topic});
    EXPECT_TRUE(channels.key_filter().empty()) << pattern;
  }
}

TEST(ChannelStore, WorkersShareOneCopyThatIsCountedUntilAllHaveReleasedIt) {
  ChannelStore channels(notifier);
  Inbox& first = channels.add_inbox();
  Inbox& second = channels.add_inbox();
  Inbox& without_subscribers = channels.add_inbox();
  first.set_open(true);
  second.set_open(true);
  add_subscription(channels, SubscriptionKind::channel, "c");
  channels.publish("c", std::string(limits::max_message_bytes, 'm'));
  channels.publish("no subscriber", "m");
  Inbox::Publications publications = first.take();
  ASSERT_EQ(publications.size(), 1U);
  EXPECT_EQ(second.take(), publications);
  EXPECT_TRUE(without_subscribers.take().empty());
  EXPECT_GT(channels.queued_bytes(), limits::max_message_bytes);
  EXPECT_LT(channels.queued_bytes(), 2 * limits::max_message_bytes);
  publications.clear();
  EXPECT_EQ(channels.queued_bytes(), 0U);
}

TEST(ChannelStore, KeyFilterHasNoFalseNegatives) {
  std::mt19937 random(1);
  const std::array<std::string, 5> fragments{"a", "*", "__:", "\\", std::string(40, 'b')};
  int match_count = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string key;
    for (int i = 0; i < 3; ++i) key += fragments[random() % fragments.size()];
    const std::string channel = "__keyspace@0__:" + key;
    std::string pattern = channel;
    pattern.replace(random() % pattern.size(), random() % 9, random() % 2 == 0 ? "*" : "?");

    const SubscriptionKind kind =
        round % 4 == 0 ? SubscriptionKind::channel : SubscriptionKind::pattern;
    if (kind == SubscriptionKind::pattern && !match_glob(pattern, channel)) continue;
    ++match_count;
    ChannelStore channels(notifier);
    add_subscription(channels, kind, kind == SubscriptionKind::channel ? channel : pattern);
    ASSERT_TRUE(channels.key_filter().may_match(key)) << pattern << " and " << key;
  }
  EXPECT_GT(match_count, 800);
}

}  // namespace
}  // namespace holdfast::test
