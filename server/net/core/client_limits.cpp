// The timeouts and buffer limits of a Client.
#include <format>
#include <tuple>

#include "server/base/logging.hpp"
#include "server/commands/waiting.hpp"
#include "server/net/core/client.hpp"

namespace holdfast {
namespace {

constexpr Duration linger_timeout = std::chrono::seconds(2);
constexpr Duration throttle_poll_interval{1};

}  // namespace

void Client::enforce_limits() {
  if (client_state_.info->is_evicted.load(std::memory_order_relaxed)) return close();
  if (client_state_.wait && input_closed_) begin_close();
  // A half-closed connection still expects its reply, but abandoned logins must not use up
  // --max-clients.
  if (is_login_delayed() && input_closed_ &&
      executor_.server().client_count > executor_.server().settings.max_clients / 2) {
    begin_close();
  }
  if (client_state_.wait && client_state_.wait->deadline <= now_) run_and_defer_reply(cancel_wait);
  if (in_cluster_ && executor_.server().node.role != Role::active) handle_inactive_role();
  unauthenticated_since_ = is_unauthenticated() && state_ == State::open
                               ? std::min(unauthenticated_since_, now_)
                               : no_deadline;

  const bool has_partial_request = input_.size() > 0 && can_run() && !is_runnable();
  partial_request_since_ =
      has_partial_request ? std::min(partial_request_since_, now_) : no_deadline;
  enforce_pool_limit();

  if ((output_.is_sending() && now_ >= last_write_time_ + limits::io_timeout) ||
      (is_output_drained() && now_ >= last_write_time_ + linger_timeout)) {
    close();
  } else if (state_ != State::open) {
    return;
  } else if (now_ >= unauthenticated_since_ + limits::authentication_timeout) {
    begin_close();
    write_error(fail(ErrorPrefix::noauth, "no authentication within {} s",
                     limits::authentication_timeout.count()));
  } else if (has_partial_request && now_ >= partial_request_since_ + limits::io_timeout) {
    close_with_error(
        std::format("Protocol error: request incomplete after the read timeout of {} s",
                    limits::io_timeout.count()));
  } else if (input_.size() > limits::max_input_bytes) {
    close_with_error(std::format(
        "input buffer limit exceeded: more than {} MiB is queued behind a blocked command",
        limits::max_input_bytes / limits::mib));
  } else if (pooled_bytes_ > output_.capacity() && is_pool_exhausted()) {
    close_with_error(
        std::format("request buffer pool exhausted (limit {} MiB); send smaller requests",
                    executor_.server().get_buffer_pool_limit() / limits::mib));
  }
}

Instant Client::get_deadline() const {
  Instant deadline = std::min({no_deadline, partial_request_since_ + limits::io_timeout,
                               unauthenticated_since_ + limits::authentication_timeout});
  if (client_state_.wait) deadline = std::min(deadline, client_state_.wait->deadline);
  if (is_login_delayed()) deadline = std::min(deadline, client_state_.resume_time.value_or(now_));
  if (client_state_.is_throttled) deadline = std::min(deadline, now_ + throttle_poll_interval);
  if (output_.is_sending()) deadline = std::min(deadline, last_write_time_ + limits::io_timeout);
  if (is_output_drained()) deadline = std::min(deadline, last_write_time_ + linger_timeout);
  return deadline;
}

bool Client::is_pool_exhausted() const {
  return executor_.server().pooled_buffer_bytes.load(std::memory_order_relaxed) >
         executor_.server().get_buffer_pool_limit();
}

void Client::update_pool_usage() {
  std::size_t used = input_.capacity() + output_.capacity() + client_state_.subscription_bytes +
                     (client_state_.multi ? client_state_.multi->memory_bytes : 0);
  for (const StoredRequest& request : backlog_) used += request.memory_bytes();
  const std::size_t pooled = state_ == State::closed ? 0 : used - std::min(used, reserved_bytes_);
  if (pooled == pooled_bytes_) return;
  executor_.server().pooled_buffer_bytes += pooled - pooled_bytes_;
  pooled_bytes_ = pooled;
}

// An exhausted pool still allows each connection one more reply of any size. Thousands of
// connections can each write one at once, so a connection whose buffers grow while the pool is
// above twice its limit is closed.
void Client::enforce_pool_limit() {
  const std::size_t previous = pooled_bytes_;
  update_pool_usage();
  if (pooled_bytes_ <= previous) return;
  if (executor_.server().pooled_buffer_bytes <= 2 * executor_.server().get_buffer_pool_limit())
    return;
  logging::warn("closing client {} at {}: reply buffer pool exhausted", id(),
                client_state_.address);
  close();
}

void Client::close_after_allocation_failure() {
  executor_.end_interrupted_transaction();
  logging::warn("closing client {} at {}: the system has refused memory for its replies", id(),
                client_state_.address);
  close();
}

}  // namespace holdfast
