#pragma once

#include <array>
#include <string>
#include <string_view>

// The texts that a reply contains in place of an owner. No lease is granted to one of them.
namespace holdfast {

inline constexpr std::string_view owner_digest_prefix = "<digest:";
// The value of a key that has no known holder during a grace period.
inline constexpr std::string_view grace_placeholder = "<grace-period>";

constexpr bool is_reserved_owner(std::string_view owner) {
  return owner.starts_with('<') &&
         (owner.starts_with(owner_digest_prefix) || owner == grace_placeholder);
}

// Computes digests with a random secret, so that a guessed owner cannot be confirmed offline.
// Thread-safe.
class OwnerHasher {
 public:
  OwnerHasher();

  // Returns `owner_digest_prefix`, 32 hexadecimal digits and ">".
  std::string compute_digest(std::string_view owner) const;

 private:
  std::array<char, 32> secret_{};
};

}  // namespace holdfast
