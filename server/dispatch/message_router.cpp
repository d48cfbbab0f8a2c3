#include "server/dispatch/message_router.hpp"

#include <algorithm>

namespace holdfast {
namespace {

constexpr std::int64_t match_budget_per_step = 16'384;  // see Topic::get_match_cost()
constexpr std::size_t max_removals_per_step = 128;
constexpr std::uint64_t max_publications_per_round = 256;

}  // namespace

Subscriber& MessageRouter::add_subscriber(ClientId client_id, const UserRegistry::UserPtr& user) {
  if (subscriber_count_++ == 0) inbox_.set_open(true);
  const auto found =
      cursors_.try_emplace(user->name, channel_store_, user->name, inbox_.next_sequence()).first;
  return found->second.group.add_subscriber(client_id, user);
}

void MessageRouter::subscribe(Subscriber& subscriber, SubscriptionKind kind,
                              std::span<const std::string_view> names) {
  // The subscriptions of closed connections count against no limit, so they must not accumulate.
  subscriber.group.remove_closed_subscriptions(names.size());
  subscriber.group.subscribe(subscriber, kind, names, inbox_.next_sequence());
}

void MessageRouter::close_subscriber(Subscriber& subscriber) {
  if (--subscriber_count_ == 0) inbox_.set_open(false);
  SubscriberGroup& group = subscriber.group;
  group.close(subscriber);
  group.remove_closed_subscriptions(max_removals_per_step);
  if (!group.has_closed_subscribers()) return;
  make_runnable(cursors_.find(group.user_name())->second);
  inbox_.schedule_routing();
}

void MessageRouter::make_runnable(GroupCursor& cursor) {
  if (!std::exchange(cursor.is_runnable, true)) runnable_.push_back(&cursor);
}

void MessageRouter::take_inbox() {
  Inbox::Publications publications = inbox_.take();
  if (publications.empty()) return;
  for (auto& publication : publications) {
    const std::size_t byte_count = publication->memory_bytes();
    backlog_.emplace_back(std::move(publication), end_byte_offset_);
    end_byte_offset_ += byte_count;
  }
  for (auto& [user_name, cursor] : cursors_) make_runnable(cursor);
}

Delivery MessageRouter::run_step() {
  GroupCursor& cursor = *runnable_.front();
  SubscriberGroup& group = cursor.group;
  runnable_.pop_front();
  Delivery delivery;
  if (cursor.is_delivering) {
    delivery = group.take_delivery();
    cursor.is_delivering = group.has_deliveries();
  } else if (group.has_closed_subscribers()) {
    group.remove_closed_subscriptions(max_removals_per_step);
  } else {
    match_backlog(cursor);
  }
  if (!group.has_deliveries()) cursor.round_start = cursor.next_sequence;

  cursor.is_runnable = group.has_deliveries() || group.has_closed_subscribers() ||
                       cursor.next_sequence < end_sequence();
  if (cursor.is_runnable) {
    runnable_.push_back(&cursor);
  } else if (group.empty()) {
    cursors_.erase(cursors_.find(group.user_name()));
  }
  return delivery;
}

void MessageRouter::match_backlog(GroupCursor& cursor) {
  SubscriberGroup& group = cursor.group;
  for (std::int64_t budget = match_budget_per_step; cursor.next_sequence < end_sequence();) {
    if (budget <= 0) return;
    const auto& [publication, byte_offset] = backlog_[cursor.next_sequence - first_sequence_];
    const bool must_drop =
        !publication->text || end_byte_offset_ - byte_offset > channel_store_.max_lag_bytes();
    if (!group.match(*publication, cursor.next_sequence, must_drop, budget)) return;
    ++cursor.next_sequence;
    if (group.is_round_full() ||
        cursor.next_sequence - cursor.round_start >= max_publications_per_round) {
      break;
    }
  }
  cursor.is_delivering = group.has_deliveries();
}

void MessageRouter::trim_backlog() {
  std::uint64_t first_needed = end_sequence();
  for (const GroupCursor* cursor : runnable_) {
    first_needed = std::min(first_needed, cursor->round_start);
  }
  for (; first_sequence_ < first_needed; ++first_sequence_) backlog_.pop_front();
}

}  // namespace holdfast
