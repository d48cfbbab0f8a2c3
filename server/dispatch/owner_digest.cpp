#include "server/dispatch/owner_digest.hpp"

#include <iterator>

#include <boost/algorithm/hex.hpp>
#include <unistd.h>

#include "server/base/digest.hpp"
#include "server/base/file_descriptor.hpp"

namespace holdfast {

OwnerHasher::OwnerHasher() {
  check_syscall(::getentropy(secret_.data(), secret_.size()), "read", "random bytes");
}

// One reply can need a digest for each of a key's holders while its shard is locked, so this hashes
// once, where HMAC hashes twice. Omitting half of the hash prevents length extension.
std::string OwnerHasher::compute_digest(std::string_view owner) const {
  const Sha256Digest hash =
      compute_sha256(std::string(secret_.data(), secret_.size()).append(owner));
  std::string digest(owner_digest_prefix);
  boost::algorithm::hex_lower(hash.begin(), hash.begin() + hash.size() / 2,
                              std::back_inserter(digest));
  digest += '>';
  return digest;
}

}  // namespace holdfast
