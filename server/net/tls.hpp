#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>

struct ssl_ctx_st;
struct ssl_st;

namespace holdfast {

struct TlsFiles {
  std::string cert;
  std::string key;
  std::string ca_cert;  // if set, clients must present a certificate signed by one of these CAs
};

// The server's TLS context. Thread-safe.
class Tls {
 public:
  using Session = std::unique_ptr<ssl_st, void (*)(ssl_st*)>;

  // Both throw, with a message for the operator, if a file is invalid. A failed reload keeps the
  // previous context, and no reload affects existing sessions.
  explicit Tls(TlsFiles files);
  void reload();

  // Returns a server session with no BIOs, or nullptr if allocation fails.
  Session make_session();
  // Logs `reason`, or else this thread's pending OpenSSL error, at most once per second.
  void report_failure(const std::string& peer);
  void report_failure(const std::string& peer, const std::string& reason);

 private:
  const TlsFiles files_;
  std::mutex mutex_;
  std::shared_ptr<ssl_ctx_st> context_;
  std::atomic<std::chrono::steady_clock::time_point> next_warning_time_{};
};

}  // namespace holdfast
