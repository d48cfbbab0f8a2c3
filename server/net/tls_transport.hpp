#pragma once

#include <span>

#include "protocol/buffer.hpp"
#include "server/net/asio.hpp"
#include "server/net/core/event_loop.hpp"
#include "server/net/core/transport.hpp"
#include "server/net/tls.hpp"
#include "server/net/tls_control_limiter.hpp"

namespace holdfast {

// An established TLS session on a socket. OpenSSL uses memory BIOs, so a batch takes one read and
// one write of the socket regardless of how many TLS records it has.
class TlsTransport final : public Transport {
 public:
  TlsTransport(Socket socket, EventLoop& loop, Tls& tls, Tls::Session session)
      : socket_(std::move(socket)), loop_(loop), tls_(tls), session_(std::move(session)) {}

  void start(Connection& connection) override;
  void async_read(Connection& connection) override;
  bool async_write(Connection& connection, std::string_view bytes) override;
  void shutdown() override;
  void close() override { close_socket(socket_); }

 private:
  static constexpr std::size_t min_read_size = 1024;

  void decrypt(Connection& connection, std::span<const char> ciphertext);
  void adjust_read_size(std::size_t byte_count, std::size_t record_count);
  void send_ciphertext(Connection& connection);

  Socket socket_;
  EventLoop& loop_;
  Tls& tls_;
  TlsControlLimiter control_limiter_;
  Tls::Session session_;
  Buffer read_buffer_;
  std::size_t read_size_ = min_read_size;
  Buffer write_buffer_;              // not empty exactly while a write is in progress
  std::size_t plaintext_bytes_ = 0;  // how much of the client's output `write_buffer_` encodes
  bool has_failed_ = false;
  bool is_shutdown_pending_ = false;  // shut the socket down once all ciphertext is sent
};

}  // namespace holdfast
