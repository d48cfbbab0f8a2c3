#pragma once

#include "server/commands/string_checks.hpp"

// The rules of SET and its variants. Setting the current value is a renewal; any other value is a
// new grant.
namespace holdfast {

struct SetOptions {
  std::string_view value;
  Condition condition;
  Duration ttl = infinite_ttl;
  bool keeps_ttl = false;
  bool is_expired = false;  // the absolute expiry has passed, so the write deletes the key
  bool returns_old_value = false;
};

// Returns whether the key was set. With `returns_old_value`, it writes the reply too.
Result<bool> set_one_key(const Call& call, SetOptions& options);
// Sets all of the keys, which alternate with their values, or none. Returns which.
Result<bool> set_all_keys(const Call& call, Condition condition);

}  // namespace holdfast
