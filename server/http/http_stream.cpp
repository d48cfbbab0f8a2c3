#include "server/http/http_stream.hpp"

#include <boost/asio/write.hpp>

namespace holdfast {

void HttpStream::async_start(Handler handler) {
  if (tls_ == nullptr) return handler({}, 0);
  socket_.async_receive(
      asio::buffer(&first_byte_, 1), Socket::message_peek,
      [this, handler = std::move(handler)](ErrorCode error, std::size_t /*byte_count*/) mutable {
        // The content type of a handshake record is a control character, so no method has it.
        if (error || first_byte_ != SSL3_RT_HANDSHAKE) return handler(error, 0);
        start_handshake(std::move(handler));
      });
}

void HttpStream::start_handshake(Handler handler) {
  Tls::Session session = tls_->make_session();
  if (session == nullptr) return handler(asio::error::no_memory, 0);
  tls_stream_.emplace(socket_, session.release());
  tls_stream_->async_handshake(asio::ssl::stream_base::server,
                               [this, handler = std::move(handler)](ErrorCode error) mutable {
                                 if (error.category() == asio::error::get_ssl_category()) {
                                   tls_->report_failure(peer_, error.message());
                                 }
                                 if (!error) control_limiter_.attach(tls_stream_->native_handle());
                                 handler(error, 0);
                               });
}

void HttpStream::async_shutdown(Handler handler) {
  auto finish_shutdown = [this, handler = std::move(handler)](ErrorCode /*error*/) mutable {
    shutdown_socket(socket_);
    handler({}, 0);
  };
  if (!tls_stream_) return finish_shutdown({});
  tls_stream_->async_shutdown(std::move(finish_shutdown));
}

void HttpStream::async_read_some(asio::mutable_buffer buffer, Handler handler) {
  if (!tls_stream_) return socket_.async_read_some(buffer, std::move(handler));
  tls_stream_->async_read_some(buffer, std::move(handler));
}

void HttpStream::write_output(Handler handler) {
  if (!tls_stream_) return asio::async_write(socket_, asio::buffer(output_), std::move(handler));
  asio::async_write(*tls_stream_, asio::buffer(output_), std::move(handler));
}

}  // namespace holdfast
