#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The channels on which only the server publishes:
//
//   __keyspace@DB__:KEY     the message is an event's name
//   __keyevent@DB__:EVENT   the message is a key
//   +switch-master          the message has the old and the new address of the active node
namespace holdfast {

enum class SubscriptionKind : std::uint8_t { channel, pattern };

inline constexpr std::string_view keyspace_channel_prefix = "__keyspace@";
inline constexpr std::string_view keyevent_channel_prefix = "__keyevent@";
inline constexpr std::string_view switch_master_channel = "+switch-master";
inline constexpr auto key_event_names =
    std::to_array<std::string_view>({"granted", "updated", "released", "expired", "revoked"});

// Sets `channel` to `prefix`, `db`, "__:" and `suffix`, reusing its capacity.
void format_event_channel(std::string& channel, std::string_view prefix, std::size_t db,
                          std::string_view suffix);

// Returns the part of `channel` after "__keyspace@DB__:", or nullopt for any other channel.
std::optional<std::string_view> get_channel_key(std::string_view channel);

bool is_reserved_channel(std::string_view channel);

// Whether the subscription may match a channel that begins with `prefix`.
bool may_match_prefix(SubscriptionKind kind, std::string_view name, std::string_view prefix);

// Whether the subscription is confined to key events, and matches none that the server publishes.
bool is_unpublished_event(SubscriptionKind kind, std::string_view name);

// Whether the subscription matches a channel to which clients subscribe on a Redis Sentinel.
bool is_sentinel_subscription(SubscriptionKind kind, std::string_view name);

}  // namespace holdfast
