#pragma once

#include <deque>
#include <functional>

#include "server/net/core/worker.hpp"
#include "server/store/recovery.hpp"
#include "tests/support/client_interface.hpp"
#include "tests/support/manual_clock.hpp"
#include "tests/support/manual_event_loop.hpp"
#include "tests/support/memory_transport.hpp"
#include "tests/support/server_core.hpp"

namespace holdfast::test {

class TestServer;

// A connection to a TestServer.
class TestClient final : public ClientInterface {
 public:
  TestClient(TestServer& server, std::shared_ptr<MemoryTransport> memory_transport);

  // Runs the server until it is idle, but fires no timer.
  void send_bytes(std::string_view bytes) override;
  Reply receive() override;
  std::optional<Reply> try_receive() { return transport->take_reply(); }
  // Simulates a connection reset.
  void disconnect();

  bool is_closed() const { return client.is_finished() || client.is_output_drained(); }

  const std::shared_ptr<MemoryTransport> transport;
  Client& client = transport->connection().client();
  bool& reads_replies = transport->accepts_output;
  const std::string& unread_input = transport->input;  // the bytes that the server has not read

 private:
  TestServer& server_;
};

// The server with one real Worker, on a manual clock and event loop and without sockets.
class TestServer final : private Notifier {
 public:
  struct Options {
    Settings settings{.max_memory = 2048 * limits::mib};
    Duration grace{};
    // Starts the store, for example with a log. By default it starts in memory only.
    std::function<void(TestServer&)> start;
  };

  TestServer() : TestServer(Options{}) {}
  explicit TestServer(const Options& options);

  // The default `address` is "test:ID".
  TestClient& connect(const std::string& address = {});
  // Advances the clock and calls run_until_idle(). Advancing `clock` directly fires no timer.
  void advance(Duration duration);
  // Signals a commit of the log, and runs all pending I/O, tasks and expired timers. The expiry
  // sweep's timer fires before those of the connections.
  void run_until_idle();

  ManualClock clock;
  ManualEventLoop loop{clock};
  WorkerQueues queues{std::span(&loop, 1)};
  // The store's notifications that have not been passed to the worker's queue.
  std::deque<Notification> notifications;
  bool delays_notifications = false;  // simulates a worker that is slow to read its queue
  ServerCore core;
  Store& store = core.store;
  ServerState& state = core.state;
  Worker worker{state, queues, 0};
  Executor& executor = worker.executor();

 private:
  friend class TestClient;

  void deliver(Notification notification) override {
    notifications.push_back(std::move(notification));
  }
  void schedule_routing(std::size_t /*worker_index*/) override { is_routing_requested_ = true; }
  void reschedule_sweep(std::size_t shard_index) override { queues.reschedule_sweep(shard_index); }
  void run_posted_tasks();

  bool is_routing_requested_ = false;
  std::deque<TestClient> clients_;
};

}  // namespace holdfast::test
