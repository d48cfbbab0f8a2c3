#include "server/acl/user.hpp"

#include <algorithm>

#include <openssl/crypto.h>

namespace holdfast {

PasswordHash hash_password(std::string_view password) { return compute_sha256(password); }

User User::make_superuser(std::string name) {
  return {.name = std::move(name),
          .enabled = true,
          .commands = CommandSet::make_all(),
          .can_force = true,
          .has_all_channels = true,
          .has_all_keys = true};
}

bool User::accepts_password(const PasswordHash& password) const {
  bool is_match = needs_no_password;
  for (const PasswordHash& stored_hash : passwords) {
    is_match |= CRYPTO_memcmp(stored_hash.data(), password.data(), password.size()) == 0;
  }
  return is_match && enabled;
}

bool User::can_subscribe_to_pattern(std::string_view pattern) const {
  return has_all_channels || std::ranges::contains(channel_patterns, pattern, &Glob::pattern);
}

bool User::matches_any(const std::vector<Glob>& patterns, std::string_view text) {
  return std::ranges::any_of(patterns,
                             [text](const Glob& pattern) { return pattern.matches(text); });
}

}  // namespace holdfast
