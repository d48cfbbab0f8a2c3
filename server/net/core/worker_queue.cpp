#include "server/net/core/worker_queue.hpp"

#include "server/net/core/worker.hpp"

namespace holdfast {

template <auto Handler>
void WorkerQueue::run_handler() {
  (worker_->*Handler)();
}

template <auto Handler>
void WorkerQueue::post_event() {
  loop_.post(Task::bind<&WorkerQueue::run_handler<Handler>>(this));
}

template <auto Flag, auto Handler>
void WorkerQueue::run_scheduled_handler() {
  // Unlike a store, an exchange synchronizes with the threads that found the flag set, so the
  // handler sees their changes.
  (this->*Flag).exchange(false);
  run_handler<Handler>();
}

template <auto Flag, auto Handler>
void WorkerQueue::schedule_once() {
  if ((this->*Flag).exchange(true)) return;
  loop_.post(Task::bind<&WorkerQueue::run_scheduled_handler<Flag, Handler>>(this));
}

void WorkerQueue::deliver(Notification notification) {
  {
    const std::scoped_lock lock(notifications_mutex_);
    notifications_.push_back(std::move(notification));
  }
  schedule_wakeups();
}

std::optional<Notification> WorkerQueue::take_notification() {
  const std::scoped_lock lock(notifications_mutex_);
  if (notifications_.empty()) return std::nullopt;
  Notification notification = std::move(notifications_.front());
  notifications_.pop_front();
  return notification;
}

void WorkerQueue::schedule_wakeups() {
  schedule_once<&WorkerQueue::are_wakeups_scheduled_, &Worker::dispatch_wakeups>();
}

void WorkerQueue::schedule_routing() {
  schedule_once<&WorkerQueue::is_routing_scheduled_, &Worker::route_messages>();
}

void WorkerQueue::schedule_sweep() {
  schedule_once<&WorkerQueue::is_sweep_scheduled_, &Worker::sweep_expired_leases>();
}

void WorkerQueue::notify_commit() {
  if (is_commit_notification_requested_.exchange(false)) {
    post_event<&Worker::resume_commit_waiters>();
  }
}

void WorkerQueue::wake_client(ClientId id) {
  loop_.post(Task::from_closure([this, id] {
    loop_.run_paced(Task::from_closure([this, id] { worker_->wake_client(id); }));
  }));
}

void WorkerQueue::revalidate_connections() { post_event<&Worker::revalidate_connections>(); }
void WorkerQueue::disconnect_connections() { post_event<&Worker::disconnect_connections>(); }
void WorkerQueue::stop() { post_event<&Worker::stop>(); }

void WorkerQueues::deliver(Notification notification) {
  WorkerQueue& queue = queues_[get_worker_index(notification.client_id())];
  queue.deliver(std::move(notification));
}

void WorkerQueues::schedule_routing(std::size_t worker_index) {
  queues_[worker_index].schedule_routing();
}

void WorkerQueues::reschedule_sweep(std::size_t shard) { queues_[shard % size()].schedule_sweep(); }

void WorkerQueues::wake_client(ClientId id) { queues_[get_worker_index(id)].wake_client(id); }

void WorkerQueues::notify_commit() {
  for (WorkerQueue& queue : queues_) queue.notify_commit();
}

void WorkerQueues::revalidate_all() {
  for (WorkerQueue& queue : queues_) {
    queue.revalidate_connections();
    // A node that has just become active has no sweep timer set.
    queue.schedule_sweep();
  }
}

void WorkerQueues::disconnect_all() {
  for (WorkerQueue& queue : queues_) queue.disconnect_connections();
}

void WorkerQueues::run_with_workers_paused(const std::function<void()>& work) {
  for (WorkerQueue& queue : queues_) queue.loop().pause();
  // If `work` throws, the workers stay paused, because the store may be inconsistent.
  work();
  for (WorkerQueue& queue : queues_) queue.loop().resume();
}

void WorkerQueues::stop_workers() {
  for (WorkerQueue& queue : queues_) queue.stop();
}

}  // namespace holdfast
