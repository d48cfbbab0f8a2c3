#pragma once

#include <functional>
#include <optional>
#include <string>

#include <boost/asio/ssl/stream.hpp>

#include "server/net/asio.hpp"
#include "server/net/tls.hpp"
#include "server/net/tls_control_limiter.hpp"

namespace holdfast {

// The byte stream of one HTTP connection, which uses TLS if the client begins with a handshake.
// It meets Asio's AsyncReadStream and AsyncWriteStream requirements. The handler of each operation
// must keep the stream alive.
class HttpStream {
 public:
  using executor_type = IoExecutor;
  // Type-erased, so that Asio's TLS operations are instantiated once.
  using Handler = std::move_only_function<void(ErrorCode, std::size_t)>;

  // `tls` is nullptr if no TLS is configured.
  HttpStream(Socket socket, Tls* tls, std::string peer)
      : socket_(std::move(socket)), tls_(tls), peer_(std::move(peer)) {}
  HttpStream(const HttpStream&) = delete;
  HttpStream& operator=(const HttpStream&) = delete;

  Socket& socket() { return socket_; }
  executor_type get_executor() { return socket_.get_executor(); }
  const std::string& peer() const { return peer_; }
  bool is_encrypted() const { return tls_stream_.has_value(); }

  // Detects TLS and completes its handshake. It must precede the other operations.
  void async_start(Handler handler);
  // Ends the output stream. Any remaining input must then be read from socket().
  void async_shutdown(Handler handler);

  void async_read_some(asio::mutable_buffer buffer, Handler handler);

  // Beast passes a response's header as many small buffers, and each write is a packet.
  template <typename Buffers>
  void async_write_some(const Buffers& buffers, Handler handler) {
    output_.resize(asio::buffer_size(buffers));
    asio::buffer_copy(asio::buffer(output_), buffers);
    write_output(std::move(handler));
  }

 private:
  void start_handshake(Handler handler);
  void write_output(Handler handler);

  Socket socket_;
  Tls* tls_;
  std::string peer_;
  TlsControlLimiter control_limiter_;
  std::optional<asio::ssl::stream<Socket&>> tls_stream_;
  char first_byte_ = 0;
  std::string output_;
};

}  // namespace holdfast
