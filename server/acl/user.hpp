#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/acl/command_set.hpp"
#include "server/base/digest.hpp"
#include "server/base/glob.hpp"

namespace holdfast {

using PasswordHash = Sha256Digest;
PasswordHash hash_password(std::string_view password);

// Allows a command only with a given first argument, as +select|0 does.
struct FirstArgumentRule {
  std::size_t command_index;
  std::string argument;  // in lower case
};

// A user's credentials and permissions. By default a user is disabled and has no permissions.
struct User {
  std::string name;
  bool enabled = false;
  bool needs_no_password = false;
  std::vector<PasswordHash> passwords;
  CommandSet commands;
  bool can_force = false;  // may release a lease or reduce its TTL without specifying the owner
  bool is_flush_denied = false;  // a rule names FLUSHALL or FLUSHDB, so it denies PURGE ... FORCE
  bool has_all_channels = false;
  bool has_all_keys = false;
  std::vector<Glob> key_patterns;
  std::vector<Glob> read_patterns;   // %R~
  std::vector<Glob> write_patterns;  // %W~
  std::vector<Glob> channel_patterns;
  std::vector<FirstArgumentRule> first_argument_rules;

  static User make_superuser(std::string name);

  // Whether the user may both read and write `key`.
  bool can_access_key(std::string_view key) const {
    return has_all_keys || matches_any(key_patterns, key);
  }
  bool can_read_key(std::string_view key) const {
    return can_access_key(key) || matches_any(read_patterns, key);
  }
  bool can_write_key(std::string_view key) const {
    return can_access_key(key) || matches_any(write_patterns, key);
  }
  bool can_access_channel(std::string_view channel) const {
    return has_all_channels || matches_any(channel_patterns, channel);
  }
  // As in Redis, the `pattern` of PSUBSCRIBE must equal one of the user's channel patterns.
  bool can_subscribe_to_pattern(std::string_view pattern) const;
  // Runs in constant time: it compares `password` with every byte of every stored hash.
  bool accepts_password(const PasswordHash& password) const;

 private:
  static bool matches_any(const std::vector<Glob>& patterns, std::string_view text);
};

}  // namespace holdfast
