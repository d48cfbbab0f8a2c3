#pragma once

#include <chrono>
#include <string>

struct ssl_st;

namespace holdfast {

// Ends the input of an established session whose peer sends key updates, renegotiation requests or
// alerts too often. OpenSSL handles any number of them within one read, and a key update of 27
// bytes costs as much as hundreds of requests.
class TlsControlLimiter {
 public:
  TlsControlLimiter() = default;
  TlsControlLimiter(const TlsControlLimiter&) = delete;
  TlsControlLimiter& operator=(const TlsControlLimiter&) = delete;

  // `session` must have completed its handshake, and must not be used after this is destroyed.
  void attach(ssl_st* session);
  bool is_exceeded() const;
  static std::string describe_limit();

 private:
  void count_message(ssl_st* session);

  std::chrono::steady_clock::time_point interval_end_;
  int message_count_ = 0;
};

}  // namespace holdfast
