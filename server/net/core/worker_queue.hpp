#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "server/dispatch/connection_manager.hpp"
#include "server/net/core/event_loop.hpp"
#include "server/net/core/turn_scheduler.hpp"
#include "server/pubsub/notifier.hpp"

namespace holdfast {

class Worker;

// Carries events from any thread to one Worker. Only tasks on the event loop access the worker, so
// events may be queued before it is constructed and after it is destroyed.
class WorkerQueue {
 public:
  explicit WorkerQueue(EventLoop& loop) : loop_(loop) {}

  EventLoop& loop() { return loop_; }

  void deliver(Notification notification);
  void schedule_routing();
  void schedule_sweep();
  // Does nothing unless the worker has called request_commit_notification() since the last one.
  void notify_commit();
  void wake_client(ClientId id);
  void revalidate_connections();
  void disconnect_connections();
  void stop();

 private:
  friend class Worker;

  void attach(Worker& worker) { worker_ = &worker; }
  void request_commit_notification() { is_commit_notification_requested_.exchange(true); }
  std::optional<Notification> take_notification();
  void schedule_wakeups();

  template <auto Handler>
  void post_event();
  template <auto Handler>
  void run_handler();
  // Posts `Handler` unless the member `Flag` shows that it is already queued.
  template <auto Flag, auto Handler>
  void schedule_once();
  template <auto Flag, auto Handler>
  void run_scheduled_handler();

  EventLoop& loop_;
  Worker* worker_ = nullptr;

  // Other threads write these, so they have a cache line of their own.
  alignas(64) std::atomic<bool> is_sweep_scheduled_ = false;
  std::atomic<bool> are_wakeups_scheduled_ = false;
  std::atomic<bool> is_routing_scheduled_ = false;
  std::atomic<bool> is_commit_notification_requested_ = false;
  std::mutex notifications_mutex_;
  std::deque<Notification> notifications_;
};

// Routes the events of the store, the log and the cluster node to the workers. It depends only on
// the event loops, so it is constructed before the Store, and the workers after it. Thread-safe.
class WorkerQueues final : public Notifier, public ConnectionManager {
 public:
  // `loops` is a range with one EventLoop for each worker.
  template <std::ranges::range Loops>
  explicit WorkerQueues(Loops&& loops) {
    for (EventLoop& loop : loops) queues_.emplace_back(loop);
  }

  std::size_t size() const { return queues_.size(); }
  WorkerQueue& operator[](std::size_t index) { return queues_[index]; }
  SharedTurnState& turn_state() { return turn_state_; }
  // Client IDs start at 1 and are assigned to the workers round-robin.
  std::size_t get_worker_index(ClientId id) const { return (id - 1) % size(); }

  void deliver(Notification notification) override;
  void schedule_routing(std::size_t worker_index) override;
  void reschedule_sweep(std::size_t shard) override;

  void wake_client(ClientId id) override;
  void notify_commit() override;
  void revalidate_all() override;
  void disconnect_all() override;
  void run_with_workers_paused(const std::function<void()>& work) override;

  // Makes each worker finish its batch, close its connections and stop its event loop.
  void stop_workers();

 private:
  SharedTurnState turn_state_;
  std::deque<WorkerQueue> queues_;
};

}  // namespace holdfast
