#pragma once

#include <optional>
#include <string>

#include "server/net/core/worker.hpp"
#include "tests/support/manual_event_loop.hpp"
#include "tests/support/reply.hpp"

namespace holdfast::test {

// A transport whose peer is the test.
class MemoryTransport final : public Transport {
 public:
  // Opens a connection on `worker`, which runs on `loop`. The result keeps the connection alive.
  static std::shared_ptr<MemoryTransport> connect(Worker& worker, ManualEventLoop& loop,
                                                  ClientId id, const std::string& address = {});

  explicit MemoryTransport(EventLoop& loop) : loop_(loop) {}

  Connection& connection() { return *connection_; }
  // Posts the completion of each pending operation that the public fields now allow.
  void poll();
  // Consumes the next complete reply that the server has written.
  std::optional<Reply> take_reply();
  // Consumes all the bytes that the server has written.
  std::string take_output();

  void start(Connection& connection) override { connection_ = &connection; }
  void async_read(Connection& connection) override;
  bool async_write(Connection& connection, std::string_view bytes) override;
  void shutdown() override {}
  void close() override;

  std::string input;  // sent by the test and not yet read by the server
  bool is_input_closed = false;
  bool accepts_output = true;  // while false, a write stays pending

 private:
  std::shared_ptr<MemoryTransport> share() { return {connection_->shared_from_this(), this}; }
  void complete_read();
  void complete_write() { connection_->on_write_complete(written_bytes_); }

  EventLoop& loop_;
  Connection* connection_ = nullptr;
  bool is_read_pending_ = false;
  std::string_view pending_write_;
  std::size_t written_bytes_ = 0;
  std::string output_;
  std::size_t output_offset_ = 0;  // of the first byte that take_reply() has not consumed
};

}  // namespace holdfast::test
