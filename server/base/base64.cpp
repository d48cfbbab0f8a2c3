#include "server/base/base64.hpp"

#include <openssl/evp.h>

namespace holdfast {

std::string encode_base64(std::string_view bytes) {
  // OpenSSL also writes a terminating NUL, for which std::string always has space.
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> decode_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  // `size` is -1 on error, and otherwise includes one byte for each padding character.
  const int padding_size = text.ends_with("==") ? 2 : (text.ends_with('=') ? 1 : 0);
  if (size < padding_size) return std::nullopt;
  bytes.resize(static_cast<std::size_t>(size - padding_size));
  return bytes;
}

}  // namespace holdfast
