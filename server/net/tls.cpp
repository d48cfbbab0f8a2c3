#include "server/net/tls.hpp"

#include <format>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "server/base/logging.hpp"
#include "server/net/tls_groups.hpp"

namespace holdfast {
namespace {

// The first error in the queue is the cause; the others only record its propagation.
std::string take_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

void check_load_result(int result, std::string_view option, const std::string& path,
                       std::string_view expected_content) {
  if (result == 1) return;
  throw std::runtime_error(
      std::format("{} {}: {}; it must be {}", option, path, take_tls_error(), expected_content));
}

// If the certificate file has no chain, OpenSSL would build and verify one in every handshake.
void build_certificate_chain(SSL_CTX* context) {
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(context, static_cast<void*>(&chain));
  if (chain == nullptr) SSL_CTX_build_cert_chain(context, SSL_BUILD_CHAIN_FLAG_IGNORE_ERROR);
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
}

std::shared_ptr<SSL_CTX> load_context(const TlsFiles& files) {
  std::shared_ptr<SSL_CTX> owned(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = owned.get();
  if (context == nullptr) throw std::runtime_error("cannot set up TLS: " + take_tls_error());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // Connections are long-lived, so sessions are not resumed and each handshake verifies the
  // certificate.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  // OpenSSL would otherwise wait for a passphrase from the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });

  constexpr std::string_view expected_key = "the certificate's key, in PEM and with no passphrase";
  check_load_result(SSL_CTX_use_certificate_chain_file(context, files.cert.c_str()),
                    "--tls-cert-file", files.cert, "a certificate in PEM");
  check_load_result(SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM),
                    "--tls-key-file", files.key, expected_key);
  check_load_result(SSL_CTX_check_private_key(context), "--tls-key-file", files.key, expected_key);
  if (!files.ca_cert.empty()) {
    check_load_result(SSL_CTX_load_verify_file(context, files.ca_cert.c_str()),
                      "--tls-ca-cert-file", files.ca_cert, "one or more certificates in PEM");
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(files.ca_cert.c_str()));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  build_certificate_chain(context);
  prefer_fast_groups(context);
  ERR_clear_error();
  return owned;
}

}  // namespace

Tls::Tls(TlsFiles files) : files_(std::move(files)), context_(load_context(files_)) {}

void Tls::reload() {
  std::shared_ptr<SSL_CTX> loaded = load_context(files_);
  const std::scoped_lock lock(mutex_);
  context_.swap(loaded);
}

Tls::Session Tls::make_session() {
  std::unique_lock lock(mutex_);
  Session session(SSL_new(context_.get()), SSL_free);
  lock.unlock();
  if (session != nullptr) SSL_set_accept_state(session.get());
  return session;
}

void Tls::report_failure(const std::string& peer) { report_failure(peer, take_tls_error()); }

void Tls::report_failure(const std::string& peer, const std::string& reason) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_warning_time_.load()) return;
  next_warning_time_ = now + std::chrono::seconds(1);
  logging::warn("TLS with {} failed: {}", peer, reason);
}

}  // namespace holdfast
