// The commands that subscribe to channels.
#include <ranges>
#include <set>

#include "server/base/escape.hpp"
#include "server/commands/command_table.hpp"
#include "server/commands/subscriptions.hpp"
#include "server/dispatch/request_validation.hpp"

namespace holdfast {
namespace {

void write_confirmation(const Call& call, std::optional<std::string_view> name,
                        std::size_t subscription_count) {
  call.reply.write_push_header(3);
  call.reply.write_bulk_string(call.command.name);
  name ? call.reply.write_bulk_string(*name) : call.reply.write_null();
  call.reply.write_size(subscription_count);
}

// Fails for a subscription that could never receive a message on this node.
Status check_receivable(const Call& call, SubscriptionKind kind, std::string_view name) {
  if (is_unpublished_event(kind, name)) {
    return fail(
        "nothing is ever published on {}; subscribe to __keyspace@DB__:KEY or "
        "__keyevent@DB__:EVENT, with DB from 0 to {} and an EVENT among {}",
        quote_for_message(name), limits::database_count - 1,
        join(std::vector<std::string>(key_event_names.begin(), key_event_names.end()), ", "));
  }
  return is_sentinel_subscription(kind, name) ? Status() : check_active_role(call.server().node);
}

template <SubscriptionKind kind>
CommandResult handle_subscribe(Call& call) {
  constexpr bool is_channel = kind == SubscriptionKind::channel;
  constexpr std::size_t max_count = is_channel ? limits::max_channels : limits::max_patterns;
  const Subscriber::TopicsByName& current = call.client.get_subscriptions(kind);
  const Arguments requested = call.arguments.subspan(1);
  const User& user = *call.client.user();
  std::set<std::string_view> added;
  for (const std::string_view name : requested) {
    RETURN_IF_ERROR(check_max_size("channel", name, limits::max_channel_bytes));
    if (is_channel ? !can_read_channel(user, name) : !user.can_subscribe_to_pattern(name)) {
      return make_channel_permission_error(user, name);
    }
    if (!current.contains(name)) added.insert(name);
  }
  if (current.size() + added.size() > max_count) {
    return fail("too many subscriptions: the limit for {} is {} per connection",
                is_channel ? "channels" : "patterns", max_count);
  }
  for (const std::string_view name : added) RETURN_IF_ERROR(check_receivable(call, kind, name));
  const std::size_t subscription_count = call.client.subscription_count();
  std::vector<std::string_view> names;
  for (const std::string_view name : requested) {
    if (added.erase(name) > 0) names.push_back(name);
    write_confirmation(call, name, subscription_count + names.size());
  }
  add_subscriptions(call, kind, names);
  return {};
}

template <SubscriptionKind kind>
CommandResult handle_unsubscribe(Call& call) {
  const Subscriber::TopicsByName& current = call.client.get_subscriptions(kind);
  const std::size_t subscription_count = call.client.subscription_count();
  std::vector<std::string_view> names(call.arguments.begin() + 1, call.arguments.end());
  if (names.empty()) names.assign_range(current | std::views::keys);
  if (names.empty()) write_confirmation(call, std::nullopt, subscription_count);
  std::set<const Topic*> removed;
  for (const std::string_view name : names) {
    if (const auto found = current.find(name); found != current.end())
      removed.insert(found->second);
    write_confirmation(call, name, subscription_count - removed.size());
  }
  remove_subscriptions(call, std::vector(removed.begin(), removed.end()));
  return {};
}

constexpr std::string_view confirmation_reply =
    "For each name, a push of the command's name, that name and the number of subscriptions.";

constexpr auto pubsub_rows = std::to_array<Command>({
    {.name = "subscribe",
     .handler = handle_subscribe<SubscriptionKind::channel>,
     .arity = -2,
     .flags = flag::while_subscribed | flag::not_in_multi,
     .group = Group::pubsub,
     .syntax = "channel [channel ...]",
     .summary = "Subscribes to channels. A key's events are granted, updated, released, expired "
                "and revoked. A standby accepts only Sentinel's channels.",
     .arguments = "channel: `__keyspace@DB__:KEY` for the events of one key, "
                  "`__keyevent@DB__:EVENT` for the keys that have one event, or a channel of "
                  "PUBLISH.",
     .reply = confirmation_reply,
     .complexity = "O(N log S) for N channels and S subscriptions.",
     .example = R"(
> SUBSCRIBE __keyspace@0__:doc:42
1) "subscribe"
2) "__keyspace@0__:doc:42"
3) (integer) 1)"},
    {.name = "psubscribe",
     .handler = handle_subscribe<SubscriptionKind::pattern>,
     .arity = -2,
     .flags = flag::while_subscribed | flag::not_in_multi,
     .group = Group::pubsub,
     .syntax = "pattern [pattern ...]",
     .summary = "Subscribes to every channel that matches a pattern.",
     .arguments = "pattern: A glob pattern for channel names.",
     .reply = confirmation_reply,
     .complexity = "O(N log S) for N patterns and S subscriptions. A message is matched only "
                   "against the patterns whose literal prefix or suffix it has.",
     .example = R"(
> PSUBSCRIBE __keyspace@0__:doc:*
1) "psubscribe"
2) "__keyspace@0__:doc:*"
3) (integer) 1)"},
    {.name = "unsubscribe",
     .handler = handle_unsubscribe<SubscriptionKind::channel>,
     .arity = -1,
     .flags = flag::while_subscribed | flag::not_in_multi,
     .group = Group::pubsub,
     .syntax = "[channel ...]",
     .summary = "Unsubscribes from channels.",
     .arguments = "channel: A subscribed channel. The default is all of them.",
     .reply = confirmation_reply,
     .complexity = "O(N log S) for N channels and S subscriptions.",
     .example = R"(
> UNSUBSCRIBE __keyspace@0__:doc:42
1) "unsubscribe"
2) "__keyspace@0__:doc:42"
3) (integer) 0)"},
    {.name = "punsubscribe",
     .handler = handle_unsubscribe<SubscriptionKind::pattern>,
     .arity = -1,
     .flags = flag::while_subscribed | flag::not_in_multi,
     .group = Group::pubsub,
     .syntax = "[pattern ...]",
     .summary = "Unsubscribes from patterns.",
     .arguments = "pattern: A subscribed pattern. The default is all of them.",
     .reply = confirmation_reply,
     .complexity = "O(N log S) for N patterns and S subscriptions.",
     .example = R"(
> PUNSUBSCRIBE __keyspace@0__:doc:*
1) "punsubscribe"
2) "__keyspace@0__:doc:*"
3) (integer) 0)"},
});

}  // namespace

CommandRows get_pubsub_commands() { return pubsub_rows; }

}  // namespace holdfast
