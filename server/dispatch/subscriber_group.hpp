#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "server/acl/user_registry.hpp"
#include "server/pubsub/channel_store.hpp"

namespace holdfast {

// A publication and the subscription that it matched.
struct Message {
  const Publication* publication;
  const Topic* topic;
};

// One subscriber's next messages, in order. With `has_overflowed`, the message after them was
// dropped, so the client must be disconnected.
struct Delivery {
  ClientId client_id = 0;
  std::vector<Message> messages;
  bool has_overflowed = false;
};

class SubscriberGroup;

// The subscriptions of one connection. It exists only while there is at least one.
struct Subscriber {
  using TopicsByName = std::map<std::string_view, const Topic*>;

  TopicsByName& get_topics(SubscriptionKind kind) {
    return kind == SubscriptionKind::channel ? channels : patterns;
  }
  std::size_t subscription_count() const { return channels.size() + patterns.size(); }

  SubscriberGroup& group;
  const std::uint64_t id;  // unique in `group`
  UserRegistry::UserPtr user;
  TopicsByName channels;
  TopicsByName patterns;
  Delivery delivery;
  std::size_t delivery_bytes = 0;
  bool is_delivery_queued = false;
  bool is_closed = false;  // the group is removing its subscriptions
};

// The subscribers that one user has on one worker, with an index of their subscriptions.
//
// A group works in rounds. It first matches some publications, and then returns each subscriber's
// share of them as one Delivery, so that a wide fan-out needs few system calls. Every method does a
// bounded amount of work, and subscriptions may change between any two calls.
class SubscriberGroup {
 public:
  SubscriberGroup(ChannelStore& channels, std::string user_name)
      : channel_store_(channels), user_name_(std::move(user_name)) {}

  const std::string& user_name() const { return user_name_; }
  bool empty() const { return subscribers_.empty(); }
  Subscriber& add_subscriber(ClientId client_id, const UserRegistry::UserPtr& user);
  // Applies an ACL reload or a new login. The subscriber stays in this group.
  void set_user(Subscriber& subscriber, const UserRegistry::UserPtr& user);
  // `names` must be distinct and new. They match the publications from `first_sequence` on.
  void subscribe(Subscriber& subscriber, SubscriptionKind kind,
                 std::span<const std::string_view> names, std::uint64_t first_sequence);
  // Also drops the undelivered messages of `topics`.
  void unsubscribe(Subscriber& subscriber, std::span<const Topic* const> topics);
  // Ends all deliveries to `subscriber`, which remove_closed_subscriptions() later destroys.
  void close(Subscriber& subscriber);
  bool has_closed_subscribers() const { return !closed_.empty(); }
  void remove_closed_subscriptions(std::size_t max_count);

  // Continues to match `publication`, and subtracts the cost from `budget`. Returns true once it is
  // complete. With `must_drop`, it runs no pattern, and every candidate subscriber overflows.
  bool match(const Publication& publication, std::uint64_t sequence, bool must_drop,
             std::int64_t& budget);
  bool is_round_full() const { return is_round_full_; }
  bool has_deliveries() const { return !delivery_queue_.empty(); }
  // The result is empty if its subscriber has unsubscribed meanwhile.
  Delivery take_delivery();

 private:
  struct Subscription {
    Subscriber* subscriber;
    std::uint64_t first_sequence;
  };
  struct TopicEntry {
    const Topic* topic = nullptr;
    std::map<std::uint64_t, Subscription> subscriptions;  // by Subscriber::id
  };
  using PatternBucket = std::map<std::uint64_t, TopicEntry>;  // by Topic::id

  void release_user(const UserRegistry::UserPtr& user);
  bool can_any_user_read(const Publication& publication) const;
  void erase_subscription(const Subscriber& subscriber, const Topic& topic);
  void add_messages(const TopicEntry& entry, const Publication& publication, std::uint64_t sequence,
                    bool must_drop, std::int64_t& budget);

  ChannelStore& channel_store_;
  const std::string user_name_;
  std::map<std::uint64_t, Subscriber> subscribers_;  // by Subscriber::id
  std::uint64_t next_subscriber_id_ = 0;
  // The number of subscribers with each user. There is one, except after AUTH or an ACL reload.
  std::map<UserRegistry::UserPtr, std::size_t> users_;
  std::map<std::string_view, TopicEntry> channels_;
  PatternIndex<PatternBucket> patterns_;
  std::deque<Subscriber*> closed_;

  // The state of an incomplete match(): the buckets that remain, and the position in the last.
  std::vector<std::shared_ptr<PatternBucket>> remaining_buckets_;
  std::uint64_t next_topic_id_ = 0;
  std::deque<std::uint64_t> delivery_queue_;  // each is a Subscriber::id
  bool is_round_full_ = false;
};

}  // namespace holdfast
