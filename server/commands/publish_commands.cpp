// PUBLISH, and the commands that count subscriptions.
#include "server/base/escape.hpp"
#include "server/commands/command_table.hpp"
#include "server/dispatch/request_validation.hpp"

namespace holdfast {
namespace {

CommandResult handle_publish(Call& call) {
  const std::string_view name = call.arguments[1];
  const std::string_view text = call.arguments[2];
  // The executor skips validation for a user with all commands and keys, who may lack channels.
  RETURN_IF_ERROR(check_channel_permission(*call.client.user(), name));
  RETURN_IF_ERROR(check_max_size("channel", name, limits::max_channel_bytes));
  RETURN_IF_ERROR(check_max_size("message", text, limits::max_message_bytes));
  if (is_reserved_channel(name)) {
    return refuse(
        "only the server publishes on the channel {}; use a name that does not begin "
        "with {} or {}, and is not {}",
        quote_for_message(name), keyspace_channel_prefix, keyevent_channel_prefix,
        switch_master_channel);
  }
  const ChannelStore& channels = call.server().channels;
  const std::size_t receiver_count = channels.count_receivers(name);
  call.transaction().publish(name, text);
  // Refusing the message instead would roll back the release that it announces.
  if (receiver_count > 0 && channels.is_congested()) call.client.is_throttled = true;
  call.reply.write_size(receiver_count);
  return call.is_nested() ? 0 : call.transaction().commit();
}

CommandResult handle_pubsub_numsub(Call& call) {
  const Arguments names = call.arguments.subspan(2);
  call.reply.write_array_header(2 * names.size());
  for (const std::string_view name : names) {
    call.reply.write_bulk_string(name);
    call.reply.write_size(call.server().channels.count_subscribers(name));
  }
  return {};
}

CommandResult handle_pubsub_numpat(Call& call) {
  call.reply.write_size(call.server().channels.count_patterns());
  return {};
}

constexpr auto publish_rows = std::to_array<Command>({
    {.name = "publish",
     .handler = handle_publish,
     .arity = 3,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::pubsub,
     .since = "0.2.0",
     .syntax = "channel message",
     .summary = "Sends a message to a channel's subscribers. In a script or a transaction, it is "
                "sent when the changes are committed.",
     .arguments = "channel: Any channel but `+switch-master` and those that begin with "
                  "`__keyspace@` or `__keyevent@`.\n"
                  "message: Any bytes.",
     .reply = "The number of subscriptions that match the channel. If too many patterns are "
              "candidates to try them all, it is an upper bound.",
     .complexity = "O(log S + P) for S subscriptions, and P patterns whose literal prefix or "
                   "suffix the channel has.",
     .example = R"(
> PUBLISH released:doc:42 tab-1
(integer) 0)"},
    {.name = "pubsub",
     .handler = reject_subcommand,
     .arity = -2,
     .group = Group::pubsub,
     .since = "0.2.0",
     .summary = "A container for the commands that count subscriptions."},
    {.name = "pubsub|numsub",
     .handler = handle_pubsub_numsub,
     .arity = -2,
     .group = Group::pubsub,
     .since = "0.2.0",
     .syntax = "[channel ...]",
     .summary = "Counts the subscribers of channels on this node, not including patterns.",
     .arguments = "channel: The name of a channel.",
     .reply = "An array of each channel followed by its number of subscribers.",
     .complexity = "O(N) for N channels.",
     .example = R"(
> PUBSUB NUMSUB released:doc:42
1) "released:doc:42"
2) (integer) 0)"},
    {.name = "pubsub|numpat",
     .handler = handle_pubsub_numpat,
     .arity = 2,
     .group = Group::pubsub,
     .since = "0.2.0",
     .summary = "Counts the distinct patterns that have a subscriber on this node.",
     .reply = "The number of patterns.",
     .example = R"(
> PUBSUB NUMPAT
(integer) 0)"},
});

}  // namespace

CommandRows get_publish_commands() { return publish_rows; }

}  // namespace holdfast
