#pragma once

#include "server/net/asio.hpp"
#include "server/net/core/event_loop.hpp"
#include "server/net/core/transport.hpp"

namespace holdfast {

// An unencrypted TCP or Unix socket. It reads and writes directly in the client's buffers.
class SocketTransport final : public Transport {
 public:
  SocketTransport(Socket socket, EventLoop& loop) : socket_(std::move(socket)), loop_(loop) {}

  void async_read(Connection& connection) override;
  bool async_write(Connection& connection, std::string_view bytes) override;
  void shutdown() override { shutdown_socket(socket_); }
  void close() override { close_socket(socket_); }

 private:
  Socket socket_;
  EventLoop& loop_;
};

// Completes a read that ended with `error`, which can be EOF. It is paced, because a process that
// exits closes all its connections at once.
void handle_end_of_input(EventLoop& loop, const std::shared_ptr<Connection>& connection,
                         ErrorCode error);

}  // namespace holdfast
