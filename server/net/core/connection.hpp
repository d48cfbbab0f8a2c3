#pragma once

#include <memory>

#include "server/net/core/client.hpp"
#include "server/net/core/event_loop.hpp"
#include "server/net/core/transport.hpp"

namespace holdfast {

class Worker;

// Drives a Client from a Transport. All methods run on the worker's thread.
//
// Every method that can produce output adds the connection to the worker's batch. The worker
// flushes the log once for the batch, and then calls send_replies() and start_pending_io().
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Worker& worker, std::unique_ptr<Transport> transport, ClientId id,
             std::string address);

  Client& client() { return client_; }
  bool is_open() const { return is_open_; }

  void start();
  // Executes buffered requests, and enforces the client's timeouts and limits.
  void process_requests() { take_turn({}); }
  void take_turn(const Turn& turn);
  // Releases the output written so far. The log must have been flushed.
  void send_replies();
  // Starts the read, write, timer or wait for a commit that the client's state calls for.
  void start_pending_io();
  void deliver(const Notification& notification);
  // Returns the number of bytes that it has written.
  std::size_t deliver(const Delivery& delivery);
  // The log has advanced since Worker::wait_for_commit().
  void on_commit();
  // Closes gracefully, after sending the replies that need no further commit.
  void disconnect();
  void close();

  // The transport's completion handlers. `byte_count` bytes of the client's output were written.
  void on_read_complete();
  void on_write_complete(std::size_t byte_count);

 private:
  void start_write();
  void join_batch();
  void schedule_processing();
  void on_scheduled_processing();
  void on_timer();

  Worker& worker_;
  const std::unique_ptr<Transport> transport_;
  bool is_open_ = true;
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool is_processing_scheduled_ = false;
  bool is_turn_scheduled_ = false;
  bool is_in_batch_ = false;
  bool is_waiting_for_commit_ = false;
  bool is_shut_down_ = false;
  Instant timer_deadline_ = no_deadline;
  Client client_;
  const std::unique_ptr<LoopTimer> timer_;
};

}  // namespace holdfast
