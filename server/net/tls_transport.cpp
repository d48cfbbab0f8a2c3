#include "server/net/tls_transport.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "server/net/core/connection.hpp"
#include "server/net/socket_transport.hpp"

namespace holdfast {
namespace {

constexpr std::size_t max_transfer_bytes = 32 * limits::kib;

}  // namespace

void TlsTransport::start(Connection& connection) {
  SSL* session = session_.get();
  SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (SSL_get_rbio(session) == nullptr || SSL_get_wbio(session) == nullptr) {
    return connection.close();
  }
  control_limiter_.attach(session);
}

void TlsTransport::async_read(Connection& connection) {
  const std::span<char> buffer = read_buffer_.reserve(read_size_).first(read_size_);
  socket_.async_read_some(asio::buffer(buffer.data(), buffer.size()),
                          [this, owner = connection.shared_from_this(), buffer](
                              ErrorCode error, std::size_t byte_count) {
                            // Requests are self-delimiting, so EOF without close_notify cannot
                            // truncate one undetected.
                            if (error) return handle_end_of_input(loop_, owner, error);
                            if (!owner->is_open()) return;
                            has_failed_ ? owner->on_read_complete()
                                        : decrypt(*owner, buffer.first(byte_count));
                          });
}

// Decryption takes time per record, so a peer that sends small records gets small reads.
void TlsTransport::adjust_read_size(std::size_t byte_count, std::size_t record_count) {
  constexpr std::size_t max_records_per_read = 128;
  constexpr std::size_t growth_factor = 4;
  if (record_count > max_records_per_read) {
    read_size_ = min_read_size;
  } else if (byte_count == read_size_ && growth_factor * record_count <= max_records_per_read) {
    read_size_ = std::min(growth_factor * read_size_, max_transfer_bytes);
  }
}

// Decrypts every complete record, so that further input can come only from the socket, and
// completes the read.
void TlsTransport::decrypt(Connection& connection, std::span<const char> ciphertext) {
  Client& client = connection.client();
  SSL* session = session_.get();
  BIO* input = SSL_get_rbio(session);
  if (BIO_write(input, ciphertext.data(), static_cast<int>(ciphertext.size())) <= 0) {
    return connection.close();
  }
  ERR_clear_error();
  int result = 1;
  std::size_t record_count = 0;
  for (; result == 1 && (BIO_ctrl_pending(input) > 0 || SSL_pending(session) > 0); ++record_count) {
    const std::span<char> buffer = client.reserve_input();
    std::size_t byte_count = 0;
    result = SSL_read_ex(session, buffer.data(), buffer.size(), &byte_count);
    if (result == 1) client.commit_input(byte_count);
  }
  adjust_read_size(ciphertext.size(), record_count);
  if (control_limiter_.is_exceeded()) {
    tls_.report_failure(client.address(), TlsControlLimiter::describe_limit());
    return connection.close();
  }
  // The peer keeps sending TLS messages that require a response, and does not read the responses.
  if (!write_buffer_.empty() && BIO_ctrl_pending(SSL_get_wbio(session)) > max_transfer_bytes) {
    return connection.close();
  }

  const int error = result == 1 ? SSL_ERROR_NONE : SSL_get_error(session, result);
  if (error == SSL_ERROR_ZERO_RETURN) {
    return handle_end_of_input(loop_, connection.shared_from_this(), asio::error::eof);
  }
  if (error != SSL_ERROR_NONE && error != SSL_ERROR_WANT_READ) {
    tls_.report_failure(client.address());
    has_failed_ = true;
    // The close is graceful, so that the peer receives the alert with the reason.
    connection.disconnect();
  }
  connection.on_read_complete();
}

bool TlsTransport::async_write(Connection& connection, std::string_view bytes) {
  const std::string_view plaintext = bytes.substr(0, max_transfer_bytes);
  if (!plaintext.empty()) {
    if (has_failed_ ||
        SSL_write_ex(session_.get(), plaintext.data(), plaintext.size(), &plaintext_bytes_) != 1) {
      asio::post(socket_.get_executor(),
                 [owner = connection.shared_from_this()] { owner->close(); });
      return false;
    }
  }
  BIO* output = SSL_get_wbio(session_.get());
  const std::size_t size = BIO_ctrl_pending(output);
  if (size == 0) {
    if (std::exchange(is_shutdown_pending_, false)) shutdown_socket(socket_);
    return false;
  }
  BIO_read(output, write_buffer_.reserve(size).data(), static_cast<int>(size));
  write_buffer_.commit(size);
  send_ciphertext(connection);
  return true;
}

void TlsTransport::send_ciphertext(Connection& connection) {
  socket_.async_write_some(
      asio::buffer(write_buffer_.view()),
      [this, owner = connection.shared_from_this()](ErrorCode error, std::size_t byte_count) {
        if (error) return owner->close();
        write_buffer_.consume(byte_count);
        if (!write_buffer_.empty()) return send_ciphertext(*owner);
        owner->on_write_complete(std::exchange(plaintext_bytes_, 0));
      });
}

void TlsTransport::shutdown() {
  if (!has_failed_) SSL_shutdown(session_.get());
  is_shutdown_pending_ = true;
}

}  // namespace holdfast
