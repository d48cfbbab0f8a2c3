#include "server/net/tls_control_limiter.hpp"

#include <format>

#include <openssl/ssl.h>

#include "server/base/limits.hpp"

namespace holdfast {

void TlsControlLimiter::attach(SSL* session) {
  SSL_set_msg_callback_arg(session, this);
  SSL_set_msg_callback(
      session, [](int is_sent, int /*version*/, int content_type, const void* /*bytes*/,
                  std::size_t /*size*/, SSL* source, void* limiter) {
        // A renegotiation request is reported only through the alert that refuses it.
        if (content_type == SSL3_RT_ALERT || (content_type == SSL3_RT_HANDSHAKE && is_sent == 0)) {
          static_cast<TlsControlLimiter*>(limiter)->count_message(source);
        }
      });
}

void TlsControlLimiter::count_message(SSL* session) {
  if (const auto now = std::chrono::steady_clock::now(); now >= interval_end_ && !is_exceeded()) {
    interval_end_ = now + limits::tls_control_message_interval;
    message_count_ = 0;
  }
  ++message_count_;
  // OpenSSL then returns from the current read, and discards all later records.
  if (is_exceeded()) SSL_set_shutdown(session, SSL_get_shutdown(session) | SSL_RECEIVED_SHUTDOWN);
}

bool TlsControlLimiter::is_exceeded() const {
  return message_count_ > limits::max_tls_control_messages;
}

std::string TlsControlLimiter::describe_limit() {
  return std::format("more than {} key updates, renegotiation requests or alerts in {} s",
                     limits::max_tls_control_messages,
                     limits::tls_control_message_interval.count());
}

}  // namespace holdfast
