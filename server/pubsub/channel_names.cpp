#include "server/pubsub/channel_names.hpp"

#include <algorithm>

#include "server/base/glob.hpp"
#include "server/base/limits.hpp"

namespace holdfast {
namespace {

constexpr std::string_view event_channel_separator = "__:";

// Clients subscribe to several of these in one request, and fail to connect if it is refused.
constexpr auto sentinel_channels = std::to_array<std::string_view>({switch_master_channel,
                                                                    "switch-master",
                                                                    "+sdown",
                                                                    "-sdown",
                                                                    "+odown",
                                                                    "-odown",
                                                                    "+slave",
                                                                    "+sentinel",
                                                                    "-dup-sentinel",
                                                                    "+reboot",
                                                                    "+reset-master",
                                                                    "+new-epoch",
                                                                    "+try-failover",
                                                                    "+promoted-slave",
                                                                    "+convert-to-slave",
                                                                    "+role-change",
                                                                    "-role-change",
                                                                    "+slave-reconf-done",
                                                                    "+replica-reconf-done",
                                                                    "+failover-end",
                                                                    "+failover-end-for-timeout"});

// Compiles a subscription once, to match it against several of the server's own channels.
class SubscriptionMatcher {
 public:
  SubscriptionMatcher(SubscriptionKind kind, std::string_view name) : name_(name) {
    constexpr std::size_t max_fixed_channel_bytes = 32;
    if (kind == SubscriptionKind::pattern) glob_.emplace(name, max_fixed_channel_bytes);
  }

  bool matches(std::string_view channel) const {
    return glob_ ? glob_->matches(channel) : name_ == channel;
  }
  // Whether it matches the channel of `prefix` and `suffix` in some database.
  bool matches_in_any_database(std::string_view prefix, std::string_view suffix) const {
    std::string channel;
    for (std::size_t db = 0; db < limits::database_count; ++db) {
      format_event_channel(channel, prefix, db, suffix);
      if (matches(channel)) return true;
    }
    return false;
  }

 private:
  std::string_view name_;
  std::optional<Glob> glob_;
};

}  // namespace

void format_event_channel(std::string& channel, std::string_view prefix, std::size_t db,
                          std::string_view suffix) {
  channel.assign(prefix).append(std::to_string(db)).append(event_channel_separator).append(suffix);
}

std::optional<std::string_view> get_channel_key(std::string_view channel) {
  if (!channel.starts_with(keyspace_channel_prefix)) return std::nullopt;
  const std::size_t offset = channel.find(event_channel_separator);
  if (offset == std::string_view::npos) return std::nullopt;
  return channel.substr(offset + event_channel_separator.size());
}

bool is_reserved_channel(std::string_view channel) {
  return channel.starts_with(keyspace_channel_prefix) ||
         channel.starts_with(keyevent_channel_prefix) || channel == switch_master_channel;
}

bool may_match_prefix(SubscriptionKind kind, std::string_view name, std::string_view prefix) {
  const std::string_view literal =
      kind == SubscriptionKind::channel ? name : get_literal_prefix(name);
  return literal.starts_with(prefix) || (literal != name && prefix.starts_with(literal));
}

bool is_unpublished_event(SubscriptionKind kind, std::string_view name) {
  if (name.starts_with(keyevent_channel_prefix)) {
    const SubscriptionMatcher matcher(kind, name);
    return std::ranges::none_of(key_event_names, [&](std::string_view event) {
      return matcher.matches_in_any_database(keyevent_channel_prefix, event);
    });
  }
  if (kind == SubscriptionKind::pattern || !name.starts_with(keyspace_channel_prefix)) return false;
  const std::string_view key = get_channel_key(name).value_or("");
  return key.empty() ||
         !SubscriptionMatcher(kind, name).matches_in_any_database(keyspace_channel_prefix, key);
}

bool is_sentinel_subscription(SubscriptionKind kind, std::string_view name) {
  const SubscriptionMatcher matcher(kind, name);
  return std::ranges::any_of(sentinel_channels,
                             [&](std::string_view channel) { return matcher.matches(channel); });
}

}  // namespace holdfast
