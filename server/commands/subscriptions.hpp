#pragma once

#include "server/dispatch/call.hpp"

// One client's subscriptions.
namespace holdfast {

// `names` must be distinct, and the client must not be subscribed to any of them.
void add_subscriptions(const Context& context, SubscriptionKind kind,
                       std::span<const std::string_view> names);
// `topics` must be distinct, and the client must be subscribed to all of them.
void remove_subscriptions(const Context& context, std::span<const Topic* const> topics);
void remove_all_subscriptions(const Context& context);

// Writes `message`, unless the client may not read it.
void write_message(const Context& context, const Message& message);

}  // namespace holdfast
