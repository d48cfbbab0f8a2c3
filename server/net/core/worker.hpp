#pragma once

#include <unordered_map>
#include <vector>

#include "server/net/core/connection.hpp"
#include "server/net/core/worker_queue.hpp"
#include "server/store/scans.hpp"

namespace holdfast {

// Schedules one event loop's share of the server: its connections, and the expiry sweep of every
// nth shard. Methods run on that loop's thread unless stated otherwise; other threads reach the
// worker through its WorkerQueue.
class Worker {
 public:
  static constexpr std::size_t default_sweep_budget = 2048;

  // Attaches itself to the queue at `index`, whose loop must not run before the worker is
  // constructed or after it is destroyed. `sweep_budget` is the number of leases that one step of
  // the sweep examines when there is no backlog.
  Worker(ServerState& server, WorkerQueues& queues, std::size_t index,
         std::size_t sweep_budget = default_sweep_budget);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // Counts a new connection and starts serving it. Called on the thread that accepts connections.
  // WorkerQueues::get_worker_index() must map `id` to this worker.
  void accept(std::unique_ptr<Transport> transport, ClientId id, std::string address);

  EventLoop& loop() { return queue_.loop(); }
  Executor& executor() { return executor_; }
  RequestBatch& request_batch() { return request_batch_; }
  TurnScheduler& scheduler() { return scheduler_; }

  // The replies of `connection` are released after the tasks already queued on the loop have run,
  // so that one flush of the log serves all the connections that were ready.
  void add_to_batch(std::shared_ptr<Connection> connection);
  // Processes the new input of `connection`, which must be in the batch, just before that flush.
  void add_ready_connection(Connection& connection) { ready_.push_back({&connection}); }
  // Calls Connection::take_turn() after a batch.
  void schedule_turn(std::shared_ptr<Connection> connection, const TurnRequest& turn);
  // Calls Connection::on_commit() no later than when the log has committed `lsn`.
  void wait_for_commit(std::shared_ptr<Connection> connection, LogSequenceNumber lsn);
  void remove_connection(ClientId id);

 private:
  friend class WorkerQueue;

  using ConnectionList = std::vector<std::shared_ptr<Connection>>;
  struct ReadyConnection {
    Connection* connection;  // kept alive by `batch_`
    std::uint64_t key_hash = 0;
  };

  void request_batch_processing();
  void process_batch();
  void flush_batch();
  // Returns the time that it took.
  std::chrono::nanoseconds process_ready_connections();
  void for_each_connection(void (Connection::*method)());
  void revalidate_next_connection();
  void deliver_wakeup(const Notification& notification);
  bool route_messages_until(std::chrono::nanoseconds end_time, std::size_t max_batch_size);
  // Delivers every wakeup, and as many messages as the longest slice can.
  void flush_notifications();

  // The handlers of WorkerQueue's events.
  void dispatch_wakeups();
  void route_messages();
  void resume_commit_waiters();
  void sweep_expired_leases();
  void wake_client(ClientId id);
  void revalidate_connections();
  void disconnect_connections();
  void stop();

  ServerState& server_;
  WorkerQueue& queue_;
  Executor executor_;
  RequestBatch request_batch_;
  std::unordered_map<ClientId, std::shared_ptr<Connection>> connections_;
  std::vector<ReadyConnection> ready_;
  ConnectionList batch_;
  ConnectionList flushed_batch_;  // a member only so that its capacity is reused
  ConnectionList commit_waiters_;
  bool is_batch_requested_ = false;
  TurnScheduler scheduler_;
  std::vector<ClientId> unvalidated_ids_;
  // When the previous slice of each kind ended, if it left work.
  std::optional<std::chrono::nanoseconds> wakeup_yield_time_;
  std::optional<std::chrono::nanoseconds> routing_yield_time_;
  ExpirySweeper sweeper_;
  const std::size_t sweep_budget_;
  const std::unique_ptr<LoopTimer> sweep_timer_;
  bool has_sweep_backlog_ = false;
};

}  // namespace holdfast
