#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <openssl/ssl.h>

#include "bench/process.hpp"

namespace holdfast::bench {

enum class KeyType : uint8_t { p256, rsa2048 };

// Writes a new key and its self-signed certificate to `file`.
void write_certificate(const fs::path& file, KeyType key_type);

// Returns the first message of a client that supports only the key exchange `group`.
std::string make_client_hello(const std::string& group);

// A TLS client on a blocking socket. It never resumes a session. It does not verify the
// certificate, because the server is a child of this process.
class TlsSession {
 public:
  // `groups` lists the key exchange groups. If it is empty, the system's defaults apply.
  TlsSession(int socket, const std::string& groups);

  void write(std::string_view bytes) const;
  size_t read(std::span<char> buffer) const;  // Reads one record; returns 0 at end of stream.
  bool has_buffered_bytes() const { return SSL_has_pending(ssl_.get()) == 1; }

 private:
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
};

}  // namespace holdfast::bench
