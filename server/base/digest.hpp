#pragma once

#include <array>
#include <string_view>

// Cryptographic hashes. Each function throws std::runtime_error if OpenSSL's configuration does
// not provide its algorithm.
namespace holdfast {

using Sha1Digest = std::array<unsigned char, 20>;
using Sha256Digest = std::array<unsigned char, 32>;

Sha1Digest compute_sha1(std::string_view bytes);
Sha256Digest compute_sha256(std::string_view bytes);

}  // namespace holdfast
