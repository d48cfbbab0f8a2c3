#include "server/store/xx_hasher.hpp"

#include <xxhash.h>

namespace holdfast {

XxHasher::XxHasher(std::string_view entropy) {
  XXH3_generateSecret(secret_.data(), secret_.size(), entropy.data(), entropy.size());
}

std::uint64_t XxHasher::operator()(std::string_view name) const {
  return XXH3_64bits_withSecret(name.data(), name.size(), secret_.data(), secret_.size());
}

}  // namespace holdfast
