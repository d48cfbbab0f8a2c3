#include "tests/support/test_server.hpp"

#include <stdexcept>

namespace holdfast::test {

TestClient::TestClient(TestServer& server, std::shared_ptr<MemoryTransport> memory_transport)
    : transport(std::move(memory_transport)), server_(server) {}

void TestClient::send_bytes(std::string_view bytes) {
  transport->input += bytes;
  transport->poll();
  server_.run_posted_tasks();
}

Reply TestClient::receive() {
  std::optional<Reply> reply = try_receive();
  if (!reply) throw std::runtime_error("no reply has been received");
  return *std::move(reply);
}

void TestClient::disconnect() {
  transport->connection().close();
  server_.run_until_idle();
}

TestServer::TestServer(const Options& options)
    : core(clock, *this, queues, options.settings, "the same hashes in every run") {
  if (options.start) {
    options.start(*this);
  } else {
    Recovery(store).start({.grace = options.grace});
  }
}

TestClient& TestServer::connect(const std::string& address) {
  return clients_.emplace_back(
      *this, MemoryTransport::connect(worker, loop, clients_.size() + 1, address));
}

void TestServer::advance(Duration duration) {
  clock.advance(duration);
  run_until_idle();
}

void TestServer::run_until_idle() {
  queues.notify_commit();
  for (TestClient& client : clients_) client.transport->poll();
  do {
    run_posted_tasks();
  } while (loop.run_expired_timer());
}

void TestServer::run_posted_tasks() {
  do {
    for (; !delays_notifications && !notifications.empty(); notifications.pop_front()) {
      queues.deliver(std::move(notifications.front()));
    }
    if (!delays_notifications && std::exchange(is_routing_requested_, false)) {
      queues.schedule_routing(0);
    }
    loop.run_posted_tasks();
  } while (!delays_notifications && (!notifications.empty() || is_routing_requested_));
}

}  // namespace holdfast::test
