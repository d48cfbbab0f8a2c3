#include "server/net/socket_transport.hpp"

#include "server/net/core/connection.hpp"

namespace holdfast {

[[gnu::noinline]] void handle_end_of_input(EventLoop& loop,
                                           const std::shared_ptr<Connection>& connection,
                                           ErrorCode error) {
  if (!connection->is_open()) return;
  loop.run_paced(Task::from_closure([connection, error] {
    if (error != asio::error::eof || !connection->is_open()) return connection->close();
    connection->client().close_input();
    connection->on_read_complete();
  }));
}

void SocketTransport::async_read(Connection& connection) {
  const std::span<char> buffer = connection.client().reserve_input();
  socket_.async_read_some(
      asio::buffer(buffer.data(), buffer.size()),
      [this, owner = connection.shared_from_this()](ErrorCode error, std::size_t byte_count) {
        if (error) return handle_end_of_input(loop_, owner, error);
        owner->client().commit_input(byte_count);
        owner->on_read_complete();
      });
}

bool SocketTransport::async_write(Connection& connection, std::string_view bytes) {
  if (bytes.empty()) return false;
  socket_.async_write_some(
      asio::buffer(bytes.data(), bytes.size()),
      [owner = connection.shared_from_this()](ErrorCode error, std::size_t byte_count) {
        error ? owner->close() : owner->on_write_complete(byte_count);
      });
  return true;
}

}  // namespace holdfast
