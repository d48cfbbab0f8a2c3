#include "bench/tls.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

namespace holdfast::bench {
namespace {

void check_tls(bool succeeded, const char* operation) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  throw_error("{} failed: {}", operation,
              reason != nullptr ? reason : "connection closed or timed out");
}

template <class Object, class Deleter>
std::unique_ptr<Object, Deleter> take_ownership(Object* object, Deleter deleter) {
  check_tls(object != nullptr, "TLS setup");
  return {object, deleter};
}

auto create_client_session(const std::string& groups) {
  static const auto context = take_ownership(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  auto ssl = take_ownership(SSL_new(context.get()), SSL_free);
  check_tls(groups.empty() || SSL_set1_groups_list(ssl.get(), groups.c_str()) == 1, "TLS setup");
  return ssl;
}

}  // namespace

void write_certificate(const fs::path& file, KeyType key_type) {
  const auto key = take_ownership(key_type == KeyType::p256
                                      ? EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")
                                      : EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", size_t{2048}),
                                  EVP_PKEY_free);
  const auto certificate = take_ownership(X509_new(), X509_free);
  X509* const x509 = certificate.get();
  X509_NAME* const name = X509_get_subject_name(x509);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("localhost"), -1, -1, 0);
  X509_set_issuer_name(x509, name);
  X509_gmtime_adj(X509_getm_notBefore(x509), 0);
  X509_gmtime_adj(X509_getm_notAfter(x509), 24h / 1s);
  X509_set_pubkey(x509, key.get());
  const auto out = take_ownership(BIO_new_file(file.c_str(), "w"), BIO_free);
  check_tls(
      X509_sign(x509, key.get(), EVP_sha256()) > 0 && PEM_write_bio_X509(out.get(), x509) == 1 &&
          PEM_write_bio_PrivateKey(out.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
              1,
      "certificate generation");
}

std::string make_client_hello(const std::string& group) {
  const auto ssl = create_client_session(group);
  SSL_set_bio(ssl.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  check_tls(SSL_get_error(ssl.get(), SSL_connect(ssl.get())) == SSL_ERROR_WANT_READ,
            "ClientHello generation");
  char* bytes = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(SSL_get_wbio(ssl.get()), &bytes));
  return {bytes, size};
}

TlsSession::TlsSession(int socket, const std::string& groups)
    : ssl_(create_client_session(groups)) {
  SSL_set_read_ahead(ssl_.get(), 1);  // Reads a record with one system call instead of two.
  check_tls(SSL_set_fd(ssl_.get(), socket) == 1 && SSL_connect(ssl_.get()) == 1, "TLS handshake");
}

void TlsSession::write(std::string_view bytes) const {
  size_t count = 0;
  check_tls(SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &count) == 1, "TLS write");
}

size_t TlsSession::read(std::span<char> buffer) const {
  size_t count = 0;
  check_tls(SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &count) == 1 ||
                SSL_get_error(ssl_.get(), 0) == SSL_ERROR_ZERO_RETURN,
            "TLS read");
  return count;
}

}  // namespace holdfast::bench
