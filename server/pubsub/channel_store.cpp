#include "server/pubsub/channel_store.hpp"

#include <algorithm>
#include <ranges>

namespace holdfast {
namespace {

// A reader may have a shard locked, so a writer unlocks after this many subscriptions.
constexpr std::ptrdiff_t max_updates_per_lock = 256;

bool may_match_keyevent(const Topic& topic) {
  return may_match_prefix(topic.kind(), topic.name, keyevent_channel_prefix);
}

// Returns a prefix of every key whose events `topic` can match, or nullopt if it can match none.
std::optional<std::string_view> get_key_prefix(const Topic& topic) {
  if (may_match_keyevent(topic)) return "";
  if (!may_match_prefix(topic.kind(), topic.name, keyspace_channel_prefix)) return std::nullopt;
  return get_channel_key(topic.pattern != nullptr ? get_literal_prefix(topic.name) : topic.name)
      .value_or("");
}

}  // namespace

// std::shared_mutex prefers readers. A waiting writer holds `turnstile_`, which keeps new ones out.
std::shared_lock<std::shared_mutex> ChannelStore::lock_for_reading() const {
  const std::scoped_lock turnstile(turnstile_);
  return std::shared_lock(mutex_);
}

std::unique_lock<std::shared_mutex> ChannelStore::lock_for_writing() {
  const std::scoped_lock turnstile(turnstile_);
  return std::unique_lock(mutex_);
}

bool ChannelStore::is_congested() const {
  const std::size_t max_inbox_bytes = std::min(limits::publish_throttle_bytes, max_lag_bytes() / 4);
  return std::ranges::any_of(
      inboxes_, [&](const Inbox& inbox) { return inbox.size_bytes() > max_inbox_bytes; });
}

std::vector<const Topic*> ChannelStore::add(SubscriptionKind kind,
                                            std::span<const std::string_view> names) {
  std::vector<const Topic*> topics;
  topics.reserve(names.size());
  for (const auto chunk : names | std::views::chunk(max_updates_per_lock)) {
    // Patterns are compiled before the mutex is locked.
    std::vector<std::unique_ptr<Topic>> candidates;
    for (const std::string_view name : chunk) {
      candidates.push_back(std::make_unique<Topic>(kind, name));
    }
    const auto lock = lock_for_writing();
    for (auto& candidate : candidates) topics.push_back(add_subscription(candidate));
  }
  return topics;
}

// Moves from `candidate` if no topic has its name.
const Topic* ChannelStore::add_subscription(std::unique_ptr<Topic>& candidate) {
  std::unique_ptr<Topic>& topic = get_topics(candidate->kind())[candidate->name];
  if (topic == nullptr) {
    topic = std::move(candidate);
    topic->id = next_topic_id_++;
    if (may_match_keyevent(*topic)) ++keyevent_topic_count_;
    if (const auto prefix = get_key_prefix(*topic)) key_filter_.add(*prefix);
  }
  ++count_;
  ++topic->subscription_count;
  topic->has_overflowed = false;
  if (topic->pattern != nullptr) {
    PatternBucket& bucket = pattern_index_.find_or_insert(topic->pattern->anchor);
    bucket.topics.emplace(topic->id, topic.get());
    ++bucket.subscription_count;
    bucket.has_overflowed = false;
  }
  return topic.get();
}

void ChannelStore::remove(std::span<const Topic* const> topics) {
  for (const auto chunk : topics | std::views::chunk(max_updates_per_lock)) {
    const auto lock = lock_for_writing();
    for (const Topic* topic : chunk) remove_subscription(*topic);
  }
}

void ChannelStore::remove_subscription(const Topic& removed) {
  TopicMap& topics = get_topics(removed.kind());
  const auto found = topics.find(removed.name);
  --count_;
  const bool is_unused = --found->second->subscription_count == 0;
  if (removed.pattern != nullptr) {
    PatternBucket& bucket = pattern_index_.find_or_insert(removed.pattern->anchor);
    if (is_unused) bucket.topics.erase(removed.id);
    if (--bucket.subscription_count == 0) pattern_index_.erase(removed.pattern->anchor);
  }
  if (!is_unused) return;
  if (may_match_keyevent(removed)) --keyevent_topic_count_;
  if (const auto prefix = get_key_prefix(removed)) key_filter_.remove(*prefix);
  topics.erase(found);
}

Topic* ChannelStore::find_channel(std::string_view channel) const {
  const auto found = channels_.find(channel);
  return found == channels_.end() ? nullptr : found->second.get();
}

std::size_t ChannelStore::count_receivers(std::string_view channel) const {
  if (count() == 0) return 0;
  const auto lock = lock_for_reading();
  const Topic* const exact = find_channel(channel);
  std::size_t receiver_count = exact != nullptr ? exact->subscription_count : 0;
  std::size_t cost = 0;
  pattern_index_.for_each_candidate(channel, [&](const auto& bucket) {
    receiver_count += bucket->subscription_count;
    for (const auto& [id, topic] : bucket->topics) {
      if (cost >= limits::max_receiver_count_cost) return;
      cost += topic->get_match_cost(channel);
      if (!topic->pattern->glob.matches(channel)) receiver_count -= topic->subscription_count;
    }
  });
  return receiver_count;
}

std::size_t ChannelStore::count_subscribers(std::string_view channel) const {
  const auto lock = lock_for_reading();
  const Topic* const topic = find_channel(channel);
  return topic != nullptr ? topic->subscription_count : 0;
}

std::size_t ChannelStore::count_patterns() const {
  const auto lock = lock_for_reading();
  return patterns_.size();
}

bool ChannelStore::has_candidates(std::string_view channel) const {
  if (count() == 0) return false;
  const auto lock = lock_for_reading();
  if (find_channel(channel) != nullptr) return true;
  bool has_bucket = false;
  pattern_index_.for_each_candidate(channel, [&](const auto& /*bucket*/) { has_bucket = true; });
  return has_bucket;
}

void ChannelStore::publish(std::string_view channel, std::string_view text,
                           LogSequenceNumber required_lsn) {
  if (has_candidates(channel)) enqueue(channel, text, required_lsn);
}

// The caller has consulted key_filter(), so this does not lock the mutex to look for candidates.
void ChannelStore::publish_key_event(std::uint8_t db, std::string_view key, std::string_view event,
                                     LogSequenceNumber required_lsn) {
  // Reused, so that building the name does not allocate.
  thread_local std::string channel;
  format_event_channel(channel, keyspace_channel_prefix, db, key);
  enqueue(channel, event, required_lsn);
  if (keyevent_topic_count_ == 0) return;
  format_event_channel(channel, keyevent_channel_prefix, db, event);
  enqueue(channel, key, required_lsn);
}

void ChannelStore::enqueue(std::string_view channel, std::string_view text,
                           LogSequenceNumber required_lsn) {
  const std::size_t byte_count = Publication::estimate_bytes(channel.size() + text.size());
  if (queued_bytes() + byte_count > max_queued_bytes_) {
    return report_overflow(channel);
  }
  push_to_inboxes(std::make_shared<const Publication>(channel, text, required_lsn, queued_bytes_));
}

// Queues a publication with no text, which disconnects every candidate subscriber of `channel`.
// The `has_overflowed` flags omit those that would disconnect nobody new, which bounds their number
// by that of the subscriptions.
void ChannelStore::report_overflow(std::string_view channel) {
  const auto lock = lock_for_writing();
  Topic* const exact = find_channel(channel);
  bool is_new = exact != nullptr && !std::exchange(exact->has_overflowed, true);
  pattern_index_.for_each_candidate(channel, [&](const auto& bucket) {
    is_new = !std::exchange(bucket->has_overflowed, true) || is_new;
  });
  if (!is_new) return;
  push_to_inboxes(std::make_shared<const Publication>(channel, std::nullopt, 0, queued_bytes_));
}

void ChannelStore::push_to_inboxes(const std::shared_ptr<const Publication>& publication) {
  for (Inbox& inbox : inboxes_) {
    if (inbox.is_open()) inbox.push(publication);
  }
}

}  // namespace holdfast
