#include "server/dispatch/subscriber_group.hpp"

#include <algorithm>

#include "server/dispatch/request_validation.hpp"

namespace holdfast {
namespace {

// A round ends when one subscriber has this many bytes of messages.
constexpr std::size_t max_delivery_bytes = 32 * limits::kib;
// In the units of Topic::get_match_cost().
constexpr std::int64_t index_lookup_cost = 128;
constexpr std::int64_t subscription_cost = 16;

}  // namespace

Subscriber& SubscriberGroup::add_subscriber(ClientId client_id, const UserRegistry::UserPtr& user) {
  const std::uint64_t id = next_subscriber_id_++;
  ++users_[user];
  return subscribers_
      .emplace(id, Subscriber{.group = *this, .id = id, .user = user, .delivery = {client_id}})
      .first->second;
}

void SubscriberGroup::set_user(Subscriber& subscriber, const UserRegistry::UserPtr& user) {
  ++users_[user];
  release_user(std::exchange(subscriber.user, user));
}

void SubscriberGroup::release_user(const UserRegistry::UserPtr& user) {
  if (--users_[user] == 0) users_.erase(user);
}

void SubscriberGroup::subscribe(Subscriber& subscriber, SubscriptionKind kind,
                                std::span<const std::string_view> names,
                                std::uint64_t first_sequence) {
  for (const Topic* topic : channel_store_.add(kind, names)) {
    subscriber.get_topics(kind).emplace(topic->name, topic);
    TopicEntry& entry = topic->pattern != nullptr
                            ? patterns_.find_or_insert(topic->pattern->anchor)[topic->id]
                            : channels_[topic->name];
    entry.topic = topic;
    entry.subscriptions.emplace(subscriber.id, Subscription{&subscriber, first_sequence});
  }
}

void SubscriberGroup::unsubscribe(Subscriber& subscriber, std::span<const Topic* const> topics) {
  for (const Topic* topic : topics) {
    subscriber.get_topics(topic->kind()).erase(topic->name);
    erase_subscription(subscriber, *topic);
  }
  std::erase_if(subscriber.delivery.messages, [&](const Message& message) {
    return !subscriber.get_topics(message.topic->kind()).contains(message.topic->name);
  });
  channel_store_.remove(topics);
}

void SubscriberGroup::erase_subscription(const Subscriber& subscriber, const Topic& topic) {
  const auto erase_from = [&](auto& entries, const auto& key) {
    const auto found = entries.find(key);
    found->second.subscriptions.erase(subscriber.id);
    if (found->second.subscriptions.empty()) entries.erase(found);
  };
  if (topic.pattern == nullptr) return erase_from(channels_, std::string_view(topic.name));
  PatternBucket& bucket = patterns_.find_or_insert(topic.pattern->anchor);
  erase_from(bucket, topic.id);
  if (bucket.empty()) patterns_.erase(topic.pattern->anchor);
}

void SubscriberGroup::close(Subscriber& subscriber) {
  subscriber.is_closed = true;
  subscriber.delivery = {};
  release_user(subscriber.user);
  closed_.push_back(&subscriber);
}

void SubscriberGroup::remove_closed_subscriptions(std::size_t max_count) {
  while (max_count > 0 && !closed_.empty()) {
    Subscriber& subscriber = *closed_.back();
    std::vector<const Topic*> topics;
    for (const auto* by_name : {&subscriber.patterns, &subscriber.channels}) {
      for (auto next = by_name->begin(); next != by_name->end() && topics.size() < max_count;) {
        topics.push_back((next++)->second);
      }
    }
    unsubscribe(subscriber, topics);
    max_count -= std::max<std::size_t>(topics.size(), 1);
    if (subscriber.subscription_count() > 0) return;
    closed_.pop_back();
    subscribers_.erase(auto(subscriber.id));
  }
}

bool SubscriberGroup::can_any_user_read(const Publication& publication) const {
  // A publication without a text also stands for later ones, whose keys may be readable.
  return !publication.text || std::ranges::any_of(users_, [&](const auto& user) {
    return user.first != nullptr && can_read_publication(*user.first, publication);
  });
}

bool SubscriberGroup::match(const Publication& publication, std::uint64_t sequence, bool must_drop,
                            std::int64_t& budget) {
  const std::string& channel = publication.channel;
  if (remaining_buckets_.empty()) {
    budget -= index_lookup_cost + std::ssize(channel);
    if (!can_any_user_read(publication)) return true;
    if (const auto found = channels_.find(channel); found != channels_.end()) {
      add_messages(found->second, publication, sequence, must_drop, budget);
    }
    patterns_.for_each_candidate(channel, [&](const std::shared_ptr<PatternBucket>& bucket) {
      remaining_buckets_.push_back(bucket);
    });
  }
  for (; !remaining_buckets_.empty(); remaining_buckets_.pop_back()) {
    const PatternBucket& bucket = *remaining_buckets_.back();
    for (auto next = bucket.lower_bound(std::exchange(next_topic_id_, 0)); next != bucket.end();
         ++next) {
      const auto& [topic_id, entry] = *next;
      if (budget <= 0) {
        next_topic_id_ = topic_id;
        return false;
      }
      if (!must_drop) budget -= static_cast<std::int64_t>(entry.topic->get_match_cost(channel));
      if (must_drop || entry.topic->pattern->glob.matches(channel)) {
        add_messages(entry, publication, sequence, must_drop, budget);
      }
    }
  }
  return true;
}

void SubscriberGroup::add_messages(const TopicEntry& entry, const Publication& publication,
                                   std::uint64_t sequence, bool must_drop, std::int64_t& budget) {
  budget -= subscription_cost * std::ssize(entry.subscriptions);
  const std::size_t message_bytes = publication.memory_bytes() + entry.topic->name.size();
  for (const auto& [id, subscription] : entry.subscriptions) {
    Subscriber& subscriber = *subscription.subscriber;
    Delivery& delivery = subscriber.delivery;
    if (subscriber.is_closed || delivery.has_overflowed || sequence < subscription.first_sequence) {
      continue;
    }
    if (!std::exchange(subscriber.is_delivery_queued, true)) delivery_queue_.push_back(id);
    if (must_drop) {
      delivery.has_overflowed = true;
    } else {
      delivery.messages.emplace_back(&publication, entry.topic);
      subscriber.delivery_bytes += message_bytes;
    }
    is_round_full_ = is_round_full_ || must_drop || subscriber.delivery_bytes >= max_delivery_bytes;
  }
}

Delivery SubscriberGroup::take_delivery() {
  const auto found = subscribers_.find(delivery_queue_.front());
  delivery_queue_.pop_front();
  if (delivery_queue_.empty()) is_round_full_ = false;
  if (found == subscribers_.end()) return {};
  Subscriber& subscriber = found->second;
  subscriber.is_delivery_queued = false;
  subscriber.delivery_bytes = 0;
  return std::exchange(subscriber.delivery, {subscriber.delivery.client_id});
}

}  // namespace holdfast
