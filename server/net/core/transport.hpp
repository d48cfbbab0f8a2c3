#pragma once

#include <string_view>

namespace holdfast {

class Connection;

// The byte stream of one Connection, which owns it. At most one read and one write are in progress.
// An operation completes in a later task of the event loop, never inline, and the transport keeps
// the connection alive for that task. An operation that fails calls Connection::close().
class Transport {
 public:
  virtual ~Transport() = default;

  // Called once, on the worker's thread, before any other method.
  virtual void start(Connection& /*connection*/) {}

  // Waits for input or the end of the stream, passes it to connection.client(), and then calls
  // Connection::on_read_complete().
  virtual void async_read(Connection& connection) = 0;
  // Starts writing a prefix of `bytes`, which stay valid until the transport calls
  // Connection::on_write_complete(). Returns false if it started no write. It is also called with
  // empty `bytes`, so that a transport can send data of its own, such as a TLS handshake.
  virtual bool async_write(Connection& connection, std::string_view bytes) = 0;

  // Ends the output stream. A call of async_write() follows.
  virtual void shutdown() = 0;
  virtual void close() = 0;
};

}  // namespace holdfast
