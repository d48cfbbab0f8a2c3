#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "server/acl/user.hpp"

namespace holdfast {

inline constexpr std::string_view default_user = "default";

// The thread-safe set of the server's users. A reload replaces the whole set atomically.
class UserRegistry {
 public:
  using UserPtr = std::shared_ptr<const User>;

  // Initially contains only the default user, with all permissions and no password.
  UserRegistry();
  explicit UserRegistry(const std::vector<User>& users) { replace(users); }

  void replace(const std::vector<User>& users);
  // Incremented by each replace(), so that a connection can detect that its cached user is stale.
  std::uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

  // Returns nullptr if the user `name` is unknown or disabled, or if `password` does not match.
  UserPtr authenticate(std::string_view name, const PasswordHash& password) const;
  // Returns the user of a client that has not authenticated: the default user if it is enabled and
  // requires no password, otherwise nullptr.
  UserPtr get_anonymous_user() const;
  // Returns whether any enabled user has `password`.
  bool has_password(const PasswordHash& password) const;
  // Returns nullptr if the user `name` is unknown or disabled.
  UserPtr find(std::string_view name) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, UserPtr, std::less<>> users_;
  std::atomic<std::uint64_t> generation_ = 0;
};

}  // namespace holdfast
