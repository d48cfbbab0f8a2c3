#include "server/commands/waiting.hpp"

#include <tuple>

#include "server/commands/lease_checks.hpp"
#include "server/commands/lease_replies.hpp"
#include "server/types/object_entry.hpp"

namespace holdfast {
namespace {

// Calls `work(entry)` in a transaction on the key that the client waits for.
template <typename Work>
LogSequenceNumber with_blocking_key(const Context& context, Work work) {
  // Copied, because `work` may end the wait.
  const std::string name = context.client.wait->keys[0];
  const Key key = context.store().make_key(name, context.client.db);
  context.transaction().begin(Store::get_shard_index(key.hash));
  work(context.transaction().open(key));
  return context.transaction().commit();
}

void reply_to_waiter(const Context& context, Token token, const KeyInfo* info,
                     const KeyInfo* own_info = nullptr) {
  const Instant start_time = context.client.wait->start_time;
  if (info != nullptr) context.reply.write_array_header(2);
  write_token(context.reply, token);
  if (info != nullptr) {
    // A client adds waited_ms to its TTL, so the delay of the notification must not be included.
    write_key_info(context, *info, context.client.wait->owner, info->snapshot_time - start_time,
                   own_info);
  }
  if (token == Token::none) context.executor.counters().refusals.add();
  context.server().wait_times.add(context.transaction().now() - start_time);
  context.client.wait.reset();
}

void reply_nil_to_waiter(const Context& context, const LeaseEntry& entry) {
  if (!context.client.wait->with_info) return reply_to_waiter(context, Token::none, nullptr);
  const KeyInfo info = entry.get_key_info(
      {.owner = context.client.wait->owner, .max_count = entry.get_max_listed_for_waiter()});
  reply_to_waiter(context, Token::none, &info);
}

Wait make_wait(const Call& call, Duration timeout) {
  const Instant now = call.transaction().now();
  const bool has_timeout = timeout != Duration{} && timeout < infinite_ttl;
  return {.start_time = now, .deadline = has_timeout ? now + timeout + Duration{1} : no_deadline};
}

Failure make_full_queue_error() {
  return fail("the key's wait queue is full: the limit is {} waiters", limits::max_waiters_per_key);
}

// The shards of `wait.keys` must be locked.
void leave_list_queues(const Context& context, const Wait& wait) {
  for (const std::string& name : wait.keys) {
    const Key key = context.store().make_key(name, context.client.db);
    context.transaction().open_object(key, ObjectType::list).remove_list_waiter(*wait.list_wait);
  }
}

LogSequenceNumber lock_and_leave_list_queues(const Context& context) {
  ShardSet shards;
  for (const std::string& name : context.client.wait->keys) {
    shards.add(Store::get_shard_index(context.store().make_key(name).hash));
  }
  context.transaction().begin(shards);
  leave_list_queues(context, *context.client.wait);
  return context.transaction().commit();
}

LogSequenceNumber complete_list_wait(const Context& context) {
  // The reply reveals only the pop, whose LSN the notification has.
  std::ignore = lock_and_leave_list_queues(context);
  const ListWait& list_wait = *context.client.wait->list_wait;
  write_popped_element(context.reply, list_wait.key, list_wait.element);
  context.client.wait.reset();
  return 0;
}

LogSequenceNumber cancel_list_wait(const Context& context) {
  const bool is_cancelled = context.client.wait->list_wait->try_end();
  const LogSequenceNumber required_lsn = lock_and_leave_list_queues(context);
  if (is_cancelled) {
    context.reply.write_null_array();
    context.client.wait.reset();
  }
  return required_lsn;
}

}  // namespace

[[gnu::noinline]] Status begin_wait(const Call& call, LeaseEntry& entry,
                                    const LeaseRequest& request, const LeaseOptions& options) {
  RETURN_IF_ERROR(check_capacity(call, AcquireDecision::grant, get_allocation(entry, request)));
  ClientState& client = call.client;
  ++client.wait_generation;
  const bool with_info = options.has(option::with_info);
  if (!entry.add_waiter(client.waiter_id(), request, with_info)) return make_full_queue_error();
  client.wait = make_wait(call, options.block_timeout);
  client.wait->keys.emplace_back(entry.key().name);
  client.wait->owner = request.owner;
  client.wait->with_info = with_info;
  return {};
}

Status begin_list_wait(const Call& call, ListEnd end, Duration timeout) {
  // Many waits can end together, and each must leave all its queues.
  if (call.keys.size() > limits::max_keys_per_wait) {
    return refuse("too many keys to wait for: the limit is {}", limits::max_keys_per_wait);
  }
  RETURN_IF_ERROR(check_capacity(call, AcquireDecision::grant));
  ++call.client.wait_generation;
  Wait wait = make_wait(call, timeout);
  wait.list_wait = std::make_shared<ListWait>(call.client.waiter_id(), end);
  std::set<std::string_view> queued_names;
  for (const Key& key : call.keys) {
    if (!queued_names.insert(key.name).second) continue;
    ObjectEntry list = call.transaction().open_object(key, ObjectType::list);
    if (!list.add_list_waiter({.wait = wait.list_wait, .is_counted = wait.keys.empty()})) {
      leave_list_queues(call, wait);
      return make_full_queue_error();
    }
    wait.keys.emplace_back(key.name);
  }
  call.client.wait = std::move(wait);
  return {};
}

void write_popped_element(ReplyWriter& reply, std::string_view key, std::string_view element) {
  reply.write_array_header(2);
  reply.write_bulk_string(key);
  reply.write_bulk_string(element);
}

LogSequenceNumber complete_wait(const Context& context, const Wakeup& wakeup) {
  if (!context.client.wait || wakeup.waiter != context.client.waiter_id()) return 0;
  if (context.client.wait->list_wait) return complete_list_wait(context);
  if (wakeup.token != Token::none) {
    reply_to_waiter(context, wakeup.token, wakeup.info.get(), wakeup.own_info.get());
    return 0;
  }
  return with_blocking_key(context,
                           [&](const LeaseEntry& entry) { reply_nil_to_waiter(context, entry); });
}

LogSequenceNumber cancel_wait(const Context& context) {
  ClientState& client = context.client;
  client.wait->deadline = no_deadline;
  if (client.wait->list_wait) return cancel_list_wait(context);
  return with_blocking_key(context, [&](LeaseEntry entry) {
    if (entry.remove_waiter(client.waiter_id(), client.wait->owner)) {
      reply_nil_to_waiter(context, entry);
    }
  });
}

}  // namespace holdfast
