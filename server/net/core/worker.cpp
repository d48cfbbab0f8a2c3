#include "server/net/core/worker.hpp"

#include <algorithm>
#include <ranges>

namespace holdfast {

Worker::Worker(ServerState& server, WorkerQueues& queues, std::size_t index,
               std::size_t sweep_budget)
    : server_(server),
      queue_(queues[index]),
      executor_(server, index),
      scheduler_(server.store.clock(), loop(), queues.turn_state(),
                 Task::bind<&Worker::request_batch_processing>(this)),
      sweeper_(index, queues.size()),
      sweep_budget_(sweep_budget),
      sweep_timer_(loop().make_timer()) {
  queue_.attach(*this);
  queue_.schedule_sweep();
}

void Worker::accept(std::unique_ptr<Transport> transport, ClientId id, std::string address) {
  ++server_.client_count;
  server_.connections_accepted.add();
  loop().post(Task::from_closure(
      [this, transport = std::move(transport), id, address = std::move(address)]() mutable {
        const auto connection =
            std::make_shared<Connection>(*this, std::move(transport), id, std::move(address));
        connections_.emplace(id, connection);
        connection->start();
      }));
}

void Worker::remove_connection(ClientId id) {
  connections_.erase(id);
  --server_.client_count;
}

void Worker::add_to_batch(std::shared_ptr<Connection> connection) {
  request_batch_processing();
  batch_.push_back(std::move(connection));
}

void Worker::schedule_turn(std::shared_ptr<Connection> connection, const TurnRequest& turn) {
  request_batch_processing();
  scheduler_.add(std::move(connection), turn);
}

void Worker::request_batch_processing() {
  if (std::exchange(is_batch_requested_, true)) return;
  loop().post(Task::bind<&Worker::process_batch>(this));
}

// Scheduled turns come last, so that no finished reply waits for one.
void Worker::process_batch() {
  is_batch_requested_ = false;
  const std::chrono::nanoseconds ready_time = process_ready_connections();
  flush_batch();
  if (scheduler_.waiting_count() == 0) return;
  scheduler_.run_turns(std::max<std::chrono::nanoseconds>(ready_time, Turn::quantum));
  flush_batch();
}

void Worker::flush_batch() {
  server_.store.flush();
  flushed_batch_.swap(batch_);
  for (const auto& connection : flushed_batch_) connection->send_replies();
  // A socket read is attempted as soon as it is started. Starting the reads after all the writes
  // lets more of those attempts find the next request.
  for (const auto& connection : flushed_batch_) connection->start_pending_io();
  flushed_batch_.clear();
}

// Without pipelining, only the requests of different connections can overlap their cache misses.
std::chrono::nanoseconds Worker::process_ready_connections() {
  constexpr std::chrono::milliseconds overload_time{5};
  if (ready_.empty()) return {};
  if (ready_.size() > 1) {
    for (ReadyConnection& ready : ready_) {
      ready.key_hash = ready.connection->client().prefetch_next_request();
    }
    for (const ReadyConnection& ready : ready_) {
      if (ready.key_hash != 0) server_.store.prefetch_record(ready.key_hash);
    }
  }
  const std::chrono::nanoseconds start_time = server_.store.clock().elapsed();
  std::chrono::nanoseconds elapsed{};
  for (const ReadyConnection& ready : ready_) {
    scheduler_.note_input();
    ready.connection->take_turn(
        {.is_overloaded = elapsed > overload_time || scheduler_.is_overloaded()});
    elapsed = std::max(elapsed, ready.connection->client().latest_time() - start_time);
  }
  ready_.clear();
  return std::min<std::chrono::nanoseconds>(elapsed, overload_time);
}

void Worker::wait_for_commit(std::shared_ptr<Connection> connection, LogSequenceNumber lsn) {
  commit_waiters_.push_back(std::move(connection));
  // The commit may have happened just before the request. Both threads exchange the queue's flag,
  // so either the log's thread sees the request or this thread sees the commit.
  queue_.request_commit_notification();
  if (server_.store.committed_lsn() >= lsn) queue_.notify_commit();
}

void Worker::resume_commit_waiters() {
  for (const auto& connection : std::exchange(commit_waiters_, {})) connection->on_commit();
}

void Worker::sweep_expired_leases() {
  // On a standby, leases end only through records in the log.
  if (server_.node.role != Role::active) return;
  // During a backlog the budget grows with the number of keys accessed since the previous step, so
  // that clients cannot create leases faster than the sweep removes them.
  constexpr std::size_t max_key_count = 8192;
  const std::size_t key_count = std::min(executor_.take_key_count(), max_key_count);
  const std::size_t budget = sweep_budget_ + (has_sweep_backlog_ ? 4 * key_count : 0);

  Transaction& transaction = executor_.transaction();
  transaction.set_time(server_.store.clock().now());
  const Instant next_due = sweeper_.step(server_.store, transaction, budget);
  server_.store.flush();

  has_sweep_backlog_ = next_due <= transaction.now();
  if (has_sweep_backlog_) {
    queue_.schedule_sweep();
  } else if (next_due != no_deadline) {
    sweep_timer_->set(next_due, Task::bind<&Worker::sweep_expired_leases>(this));
  }
}

void Worker::for_each_connection(void (Connection::*method)()) {
  // Iterates over a copy, because `method` may remove the connection.
  for (const auto& [id, connection] : auto(connections_)) ((*connection).*method)();
}

void Worker::wake_client(ClientId id) {
  const auto found = connections_.find(id);
  if (found != connections_.end()) found->second->process_requests();
}

void Worker::revalidate_connections() {
  // A node that is not active has no renewal to delay, and must fail its deferred replies now.
  if (server_.node.role != Role::active) return for_each_connection(&Connection::process_requests);
  // A connection also revalidates before each request and notification, so this can be paced. There
  // is one task for each id, so repeated calls queue no more than one does.
  std::size_t task_count = unvalidated_ids_.size();
  unvalidated_ids_.resize(std::max(task_count, connections_.size()));
  std::ranges::copy(std::views::keys(connections_), unvalidated_ids_.rbegin());
  for (const std::size_t id_count = unvalidated_ids_.size(); task_count < id_count; ++task_count) {
    loop().run_paced(Task::bind<&Worker::revalidate_next_connection>(this));
  }
}

void Worker::revalidate_next_connection() {
  const ClientId id = unvalidated_ids_.back();
  unvalidated_ids_.pop_back();
  wake_client(id);
}

void Worker::disconnect_connections() {
  // Queued messages, such as +switch-master, are sent before the connections close.
  flush_notifications();
  for_each_connection(&Connection::disconnect);
}

void Worker::stop() {
  process_ready_connections();
  flush_batch();
  for_each_connection(&Connection::close);
  commit_waiters_.clear();
  scheduler_.clear();
  loop().stop();
}

}  // namespace holdfast
