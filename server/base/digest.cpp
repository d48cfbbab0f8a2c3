#include "server/base/digest.hpp"

#include <format>
#include <stdexcept>

#include <openssl/evp.h>

namespace holdfast {
namespace {

// Each Digest type must always be used with the same `algorithm_name`: the algorithm is cached per
// instantiation, because fetching it costs more than hashing a short input.
template <typename Digest>
Digest compute_digest(const char* algorithm_name, std::string_view bytes) {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, algorithm_name, nullptr);
  Digest digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, algorithm, nullptr) != 1) {
    throw std::runtime_error(std::format("OpenSSL does not provide {}", algorithm_name));
  }
  return digest;
}

}  // namespace

Sha1Digest compute_sha1(std::string_view bytes) {
  return compute_digest<Sha1Digest>("SHA-1", bytes);
}

Sha256Digest compute_sha256(std::string_view bytes) {
  return compute_digest<Sha256Digest>("SHA-256", bytes);
}

}  // namespace holdfast
