#pragma once

#include "server/dispatch/subscriber_group.hpp"

namespace holdfast {

// Matches the publications in one worker's Inbox with that worker's subscribers, in short steps and
// with no shard locked. Only that worker's thread uses it.
//
//   Inbox --> backlog_ | 7 | 8 | 9 | 10 | 11 |
//                        ^            ^
//                     group "a"    group "b"
//
// The groups take turns, and each has its own position in the backlog, so one user's patterns and
// subscribers delay no other user's messages. A group that falls more than
// ChannelStore::max_lag_bytes() behind drops its oldest messages, and their subscribers with
// them.
class MessageRouter {
 public:
  explicit MessageRouter(ChannelStore& channels)
      : channel_store_(channels), inbox_(channels.add_inbox()) {}
  MessageRouter(const MessageRouter&) = delete;
  MessageRouter& operator=(const MessageRouter&) = delete;

  // The result is valid until it is passed to close_subscriber().
  Subscriber& add_subscriber(ClientId client_id, const UserRegistry::UserPtr& user);
  // `names` must be distinct and new. They match only what is published from now on.
  void subscribe(Subscriber& subscriber, SubscriptionKind kind,
                 std::span<const std::string_view> names);
  // Removes the subscriptions of `subscriber`: a few now, and the others in later steps.
  void close_subscriber(Subscriber& subscriber);

  // Moves the contents of the inbox to the backlog.
  void take_inbox();
  bool has_work() const { return !runnable_.empty(); }
  // Does some microseconds of one group's work. Requires has_work(). The result may be empty, and
  // is valid until its subscriber's subscriptions change or a method here is called.
  Delivery run_step();
  // Frees the publications that every group has finished with.
  void trim_backlog();

 private:
  struct BacklogEntry {
    std::shared_ptr<const Publication> publication;
    std::uint64_t byte_offset;  // the size of all earlier publications
  };
  struct GroupCursor {
    GroupCursor(ChannelStore& channels, const std::string& user_name, std::uint64_t sequence)
        : group(channels, user_name), round_start(sequence), next_sequence(sequence) {}

    SubscriberGroup group;
    std::uint64_t round_start;  // the group's messages refer to no earlier publication
    std::uint64_t next_sequence;
    bool is_delivering = false;
    bool is_runnable = false;
  };

  std::uint64_t end_sequence() const { return first_sequence_ + backlog_.size(); }
  void make_runnable(GroupCursor& cursor);
  void match_backlog(GroupCursor& cursor);

  ChannelStore& channel_store_;
  Inbox& inbox_;
  std::size_t subscriber_count_ = 0;
  std::deque<BacklogEntry> backlog_;
  std::uint64_t first_sequence_ = 0;  // that of the front of `backlog_`
  std::uint64_t end_byte_offset_ = 0;
  std::map<std::string, GroupCursor, std::less<>> cursors_;  // by SubscriberGroup::user_name()
  std::deque<GroupCursor*> runnable_;
};

}  // namespace holdfast
