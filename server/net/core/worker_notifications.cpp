// The part of Worker that delivers wakeups and published messages. The two have separate queues and
// separate tasks, so a wakeup never waits behind a backlog of messages.
#include <algorithm>

#include "server/net/core/worker.hpp"

namespace holdfast {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds min_slice_duration = 250us;
constexpr std::chrono::nanoseconds max_slice_duration = 20ms;
// Each connection that a slice writes to costs a system call after the slice has ended.
constexpr std::size_t max_connections_per_slice = 512;
// Far below limits::max_output_bytes, because nothing is sent during a slice.
constexpr std::size_t max_message_bytes_per_slice = 2 * limits::mib;

// Every busy connection has a turn between two slices, so with a fixed duration the queues would
// grow under load. A slice that follows an unfinished one may last as long as it has waited.
std::chrono::nanoseconds get_slice_end(const Clock& clock,
                                       std::optional<std::chrono::nanoseconds> yield_time) {
  const std::chrono::nanoseconds now = clock.elapsed();
  return now + std::clamp(now - yield_time.value_or(now), min_slice_duration, max_slice_duration);
}

}  // namespace

void Worker::dispatch_wakeups() {
  const Clock& clock = server_.store.clock();
  const auto slice_end = get_slice_end(clock, std::exchange(wakeup_yield_time_, std::nullopt));
  for (std::size_t count = 1; const auto notification = queue_.take_notification(); ++count) {
    deliver_wakeup(*notification);
    if (count == max_connections_per_slice || clock.elapsed() >= slice_end) {
      wakeup_yield_time_ = clock.elapsed();
      return queue_.schedule_wakeups();
    }
  }
}

void Worker::deliver_wakeup(const Notification& notification) {
  const auto found = connections_.find(notification.client_id());
  if (found != connections_.end()) found->second->deliver(notification);
}

void Worker::route_messages() {
  const Clock& clock = server_.store.clock();
  const auto slice_end = get_slice_end(clock, std::exchange(routing_yield_time_, std::nullopt));
  if (route_messages_until(slice_end, batch_.size() + max_connections_per_slice)) return;
  routing_yield_time_ = clock.elapsed();
  queue_.schedule_routing();
}

// Returns whether the router has finished all its work.
bool Worker::route_messages_until(std::chrono::nanoseconds end_time, std::size_t max_batch_size) {
  MessageRouter& router = server_.message_routers[executor_.thread_index()];
  router.take_inbox();
  for (std::size_t byte_count = 0; router.has_work();) {
    const Delivery delivery = router.run_step();
    if (const auto found = connections_.find(delivery.client_id); found != connections_.end()) {
      byte_count += found->second->deliver(delivery);
    }
    if (byte_count >= max_message_bytes_per_slice || batch_.size() >= max_batch_size ||
        server_.store.clock().elapsed() >= end_time) {
      break;
    }
  }
  router.trim_backlog();
  return !router.has_work();
}

void Worker::flush_notifications() {
  while (const auto notification = queue_.take_notification()) deliver_wakeup(*notification);
  const auto end_time = server_.store.clock().elapsed() + max_slice_duration;
  if (!route_messages_until(end_time, SIZE_MAX)) queue_.schedule_routing();
}

}  // namespace holdfast
