#include "server/commands/subscriptions.hpp"

#include "server/dispatch/request_validation.hpp"

namespace holdfast {
namespace {

MessageRouter& get_router(const Context& context) {
  return context.server().message_routers[context.thread_index()];
}

}  // namespace

void add_subscriptions(const Context& context, SubscriptionKind kind,
                       std::span<const std::string_view> names) {
  if (names.empty()) return;
  ClientState& client = context.client;
  MessageRouter& router = get_router(context);
  if (client.subscriber == nullptr) {
    client.subscriber = &router.add_subscriber(client.id, client.shared_user());
  }
  router.subscribe(*client.subscriber, kind, names);
  for (const std::string_view name : names) {
    const Topic& topic = *client.get_subscriptions(kind).at(name);
    client.subscription_bytes += topic.estimate_subscription_bytes();
    if (!topic.is_for_sentinel) ++client.active_node_subscription_count;
  }
}

void remove_subscriptions(const Context& context, std::span<const Topic* const> topics) {
  if (topics.empty()) return;
  ClientState& client = context.client;
  for (const Topic* topic : topics) {
    client.subscription_bytes -= topic->estimate_subscription_bytes();
    if (!topic->is_for_sentinel) --client.active_node_subscription_count;
  }
  client.subscriber->group.unsubscribe(*client.subscriber, topics);
  if (client.subscription_count() == 0) remove_all_subscriptions(context);
}

void remove_all_subscriptions(const Context& context) {
  ClientState& client = context.client;
  if (client.subscriber == nullptr) return;
  get_router(context).close_subscriber(*std::exchange(client.subscriber, nullptr));
  client.subscription_bytes = 0;
  client.active_node_subscription_count = 0;
}

void write_message(const Context& context, const Message& message) {
  ReplyWriter& reply = context.reply;
  const User* user = context.client.user();
  if (user == nullptr || !can_read_publication(*user, *message.publication)) return;
  if (message.topic->pattern != nullptr) {
    reply.write_push_header(4);
    reply.write_bulk_string("pmessage");
    reply.write_bulk_string(message.topic->name);
  } else {
    reply.write_push_header(3);
    reply.write_bulk_string("message");
  }
  reply.write_bulk_string(message.publication->channel);
  reply.write_bulk_string(*message.publication->text);
}

}  // namespace holdfast
