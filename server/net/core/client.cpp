#include "server/net/core/client.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <tuple>

#include "server/commands/subscriptions.hpp"
#include "server/commands/waiting.hpp"
#include "server/commands/watching.hpp"
#include "server/dispatch/admission.hpp"

namespace holdfast {
namespace {

bool are_subscriptions_allowed(const ClientState& client, const User& user) {
  return std::ranges::all_of(client.get_subscriptions(SubscriptionKind::channel) | std::views::keys,
                             std::bind_front(&User::can_access_channel, &user)) &&
         std::ranges::all_of(client.get_subscriptions(SubscriptionKind::pattern) | std::views::keys,
                             std::bind_front(&User::can_subscribe_to_pattern, &user));
}

bool is_wait_allowed(const ClientState& client, const User& user) {
  return !client.wait ||
         std::ranges::all_of(client.wait->keys, std::bind_front(&User::can_access_key, &user));
}

}  // namespace

Client::Client(Executor& executor, RequestBatch& batch, ClientId id, std::string address)
    : executor_(executor),
      batch_(batch),
      users_generation_(executor.server().users.generation()),
      in_cluster_(!executor.server().settings.cluster_name.empty()),
      client_state_(id, std::move(address), executor.server().store.clock().now()) {
  executor.server().client_registry.add(client_state_.info);
  admit_anonymous_user(executor.server(), client_state_);
}

void Client::commit_input(std::size_t count) {
  executor_.counters().bytes_in.add(count);
  input_.commit(count);
  if (state_ != State::open) input_.discard();
}

void Client::update_time() {
  latest_time_ = executor_.server().store.clock().elapsed();
  now_ = Clock::to_instant(latest_time_);
  executor_.transaction().set_time(now_);
}

void Client::defer_output(std::uint64_t offset, LogSequenceNumber lsn, OutputBuffer::Kind kind) {
  if (lsn == 0) return;
  if (in_cluster_) return output_.defer_revocably(offset, lsn, kind);
  output_.defer_until_commit(offset, lsn);
}

// Applies the user's new permissions after an ACL reload. The connection is closed if its password
// no longer authenticates the user, or if it has a subscription or a wait that is no longer
// permitted.
void Client::revalidate_user() {
  const UserRegistry& users = executor_.server().users;
  if (users.generation() == users_generation_) return;
  users_generation_ = users.generation();
  if (is_unauthenticated()) return;
  const UserRegistry::UserPtr user =
      users.authenticate(client_state_.user()->name, client_state_.password());
  if (user == nullptr || !are_subscriptions_allowed(client_state_, *user) ||
      !is_wait_allowed(client_state_, *user)) {
    return begin_close();
  }
  client_state_.set_user(user, client_state_.password());
}

void Client::publish_activity() {
  static_assert(limits::max_channels + limits::max_patterns <= UINT16_MAX);
  ClientInfo& info = *client_state_.info;
  info.activity.store(
      {.db = client_state_.db,
       .is_waiting = client_state_.wait.has_value(),
       .is_in_multi = client_state_.multi.has_value(),
       .subscription_count = static_cast<std::uint16_t>(client_state_.subscription_count())},
      std::memory_order_relaxed);
}

// The node cannot commit or is no longer active, so each deferred reply is replaced by TRYAGAIN.
void Client::fail_deferred_replies() {
  const auto write_unconfirmed = [this] { write_error(make_unconfirmed_error()); };
  output_.fail_deferred_replies(executor_.server().store.committed_lsn(), write_unconfirmed);
  // A delayed login does not depend on the log.
  if (!client_state_.is_blocked() || client_state_.resume_time) return;
  if (client_state_.wait) cancel_wait_silently();
  client_state_.continuation = nullptr;
  write_unconfirmed();
}

// A subscriber could otherwise wait for messages that were dropped, or that another node publishes.
void Client::handle_inactive_role() {
  fail_deferred_replies();
  if (client_state_.active_node_subscription_count > 0) begin_close();
}

void Client::disconnect() {
  update_time();
  fail_deferred_replies();
  begin_close();
}

std::uint64_t Client::prefetch_next_request() {
  const std::span<Request> next = input_.peek_request(batch_);
  executor_.prepare(next);
  return next.empty() ? 0 : next.front().key_hash;
}

std::string_view Client::get_output() {
  const bool idle = !output_.is_sending();
  const std::string_view bytes = output_.get_sendable(executor_.server().store.committed_lsn());
  if (idle && !bytes.empty()) last_write_time_ = now_;
  return bytes;
}

void Client::consume_output(std::size_t count) {
  executor_.counters().bytes_out.add(count);
  output_.consume(count);
  if (output_.size() > 0 || state_ != State::open) update_time();
  last_write_time_ = now_;
  if (pooled_bytes_ > 0) update_pool_usage();
}

void Client::close_with_error(std::string_view reason) {
  // The peer would read the error as the reply to a blocked command, and conclude that the command
  // had no effect. So the error is sent only if that is true.
  const bool nothing_changed =
      !client_state_.continuation && (!client_state_.wait || cancel_wait_silently());
  begin_close();
  if (nothing_changed) write_error(fail("{}", reason));
}

// Removes the waiter from its queue without a reply. Returns false if the shard had already ended
// the wait.
bool Client::cancel_wait_silently() {
  Buffer discarded_reply;
  ReplyWriter discarding_writer(discarded_reply, Protocol::resp2);
  std::ignore = cancel_wait({executor_, client_state_, discarding_writer});
  return !std::exchange(client_state_.wait, std::nullopt);
}

void Client::begin_close() {
  if (state_ != State::open) return;
  state_ = State::closing;
  last_write_time_ = now_;
  unauthenticated_since_ = no_deadline;
  if (client_state_.wait) cancel_wait_silently();
  remove_all_subscriptions(context());
  unwatch_all(context());
  client_state_.continuation = nullptr;
  client_state_.resume_time.reset();
  client_state_.multi.reset();
  backlog_.clear();
  input_.discard();
}

void Client::close() {
  update_time();
  begin_close();
  state_ = State::closed;
  executor_.server().client_registry.remove(id());
  output_.discard();
  update_pool_usage();
}

}  // namespace holdfast
