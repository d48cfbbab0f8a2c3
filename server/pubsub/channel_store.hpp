#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <shared_mutex>
#include <span>

#include "server/base/limits.hpp"
#include "server/pubsub/inbox.hpp"
#include "server/pubsub/pattern_index.hpp"
#include "server/pubsub/prefix_filter.hpp"

namespace holdfast {

// Counts the subscriptions of all clients, and queues what is published. Thread-safe.
//
// Publishing happens with shards locked, so it matches no pattern and visits no subscriber. It
// stores the message once and adds it to the Inbox of each worker that has subscribers, whose
// MessageRouter does the rest. A message counts against max_queued_bytes() until all
// of them have finished with it.
class ChannelStore {
 public:
  explicit ChannelStore(Notifier& notifier) : notifier_(notifier) {}

  // Adds the inbox of the next worker. Not thread-safe.
  Inbox& add_inbox() { return inboxes_.emplace_back(notifier_, inboxes_.size()); }
  // Not thread-safe.
  void set_max_queued_bytes(std::size_t byte_count) { max_queued_bytes_ = byte_count; }
  std::size_t max_queued_bytes() const { return max_queued_bytes_; }
  // How far the subscribers of one user may fall behind. The other half is for the inboxes.
  std::size_t max_lag_bytes() const { return max_queued_bytes_ / 2; }

  std::size_t count() const { return count_.load(); }
  // Matches every key whose events may have a subscriber, so other keys can skip publishing.
  const PrefixFilter& key_filter() const { return key_filter_; }
  std::size_t queued_bytes() const { return queued_bytes_.load(std::memory_order_relaxed); }
  // Whether publishers must wait for a worker to take its inbox. That does not depend on how fast
  // any subscriber is.
  bool is_congested() const;

  // Counts one subscription to each of `names`, and returns their topics in the same order.
  std::vector<const Topic*> add(SubscriptionKind kind, std::span<const std::string_view> names);
  // Reverts add() for each of `topics`.
  void remove(std::span<const Topic* const> topics);

  // The number of subscriptions, patterns included, that match `channel`. Once matching has cost
  // limits::max_receiver_count_cost, the remaining candidates are counted as matches.
  std::size_t count_receivers(std::string_view channel) const;
  // The number of subscriptions to `channel` itself.
  std::size_t count_subscribers(std::string_view channel) const;
  // The number of distinct patterns.
  std::size_t count_patterns() const;

  // Subscribers receive the message once the log has committed `required_lsn`.
  void publish(std::string_view channel, std::string_view text, LogSequenceNumber required_lsn = 0);
  // Publishes `event` on "__keyspace@DB__:KEY", and then `key` on "__keyevent@DB__:EVENT".
  void publish_key_event(std::uint8_t db, std::string_view key, std::string_view event,
                         LogSequenceNumber required_lsn);

 private:
  using TopicMap = std::map<std::string_view, std::unique_ptr<Topic>>;
  struct PatternBucket {
    std::map<std::uint64_t, const Topic*> topics;  // by id
    std::size_t subscription_count = 0;
    bool has_overflowed = false;
  };

  std::shared_lock<std::shared_mutex> lock_for_reading() const;
  std::unique_lock<std::shared_mutex> lock_for_writing();
  TopicMap& get_topics(SubscriptionKind kind) {
    return kind == SubscriptionKind::channel ? channels_ : patterns_;
  }
  Topic* find_channel(std::string_view channel) const;
  const Topic* add_subscription(std::unique_ptr<Topic>& candidate);
  void remove_subscription(const Topic& removed);
  bool has_candidates(std::string_view channel) const;
  void enqueue(std::string_view channel, std::string_view text, LogSequenceNumber required_lsn);
  void report_overflow(std::string_view channel);
  void push_to_inboxes(const std::shared_ptr<const Publication>& publication);

  Notifier& notifier_;
  std::size_t max_queued_bytes_ = limits::max_queued_message_bytes;
  std::atomic<std::size_t> count_ = 0;
  std::atomic<std::size_t> keyevent_topic_count_ = 0;
  PrefixFilter key_filter_;
  alignas(64) std::atomic<std::size_t> queued_bytes_ = 0;
  std::deque<Inbox> inboxes_;  // their publications refer to `queued_bytes_`
  alignas(64) mutable std::mutex turnstile_;
  mutable std::shared_mutex mutex_;
  TopicMap channels_;
  TopicMap patterns_;
  PatternIndex<PatternBucket> pattern_index_;
  std::uint64_t next_topic_id_ = 0;
};

}  // namespace holdfast
