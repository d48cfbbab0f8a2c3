// The part of Client that writes what other clients' requests cause: wakeups and messages.
#include <algorithm>
#include <format>

#include "server/commands/subscriptions.hpp"
#include "server/commands/waiting.hpp"
#include "server/net/core/client.hpp"

namespace holdfast {

void Client::deliver(const Notification& notification) {
  revalidate_user();
  if (state_ != State::open) return;
  const std::uint64_t offset = output_.end_offset();
  update_time();
  const LogSequenceNumber lsn = complete_wait(context(), notification.wakeup);
  defer_output(offset, std::max(notification.required_lsn, lsn), OutputBuffer::Kind::reply);
  finish_delivery();
}

std::size_t Client::deliver(const Delivery& delivery) {
  revalidate_user();
  if (state_ != State::open) return 0;
  const std::uint64_t first_offset = output_.end_offset();
  if (!output_.is_sending() || client_state_.wait || delivery.has_overflowed) update_time();
  for (const Message& message : delivery.messages) {
    if (is_output_full()) {
      report_slow_subscriber("output buffer full; it does not read its events");
      close();
      return 0;
    }
    const std::uint64_t offset = output_.end_offset();
    write_message(context(), message);
    defer_output(offset, message.publication->required_lsn, OutputBuffer::Kind::message);
  }
  const std::size_t byte_count = output_.end_offset() - first_offset;
  if (delivery.has_overflowed) {
    report_slow_subscriber(
        std::format("a message was dropped, because its user's subscribers are over {} MiB behind",
                    executor_.server().channels.max_lag_bytes() / limits::mib));
    begin_close();
  }
  finish_delivery();
  return byte_count;
}

void Client::finish_delivery() {
  if (in_cluster_ && executor_.server().node.role != Role::active) handle_inactive_role();
  enforce_pool_limit();
  publish_activity();
}

void Client::report_slow_subscriber(std::string_view reason) {
  executor_.counters().subscriber_disconnections.add();
  executor_.log_throttled_warning(
      std::format("closing client {} at {}: {}", id(), client_state_.address, reason));
}

}  // namespace holdfast
