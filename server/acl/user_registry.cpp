#include "server/acl/user_registry.hpp"

#include <algorithm>

namespace holdfast {

UserRegistry::UserRegistry() {
  User user = User::make_superuser(std::string(default_user));
  user.needs_no_password = true;
  replace({user});
}

void UserRegistry::replace(const std::vector<User>& users) {
  // Workers need the mutex for each new connection, so no user is copied or freed under it.
  decltype(users_) replacement;
  for (const User& user : users) {
    if (user.enabled) replacement.emplace(user.name, std::make_shared<const User>(user));
  }
  const std::scoped_lock lock(mutex_);
  users_.swap(replacement);
  ++generation_;
}

UserRegistry::UserPtr UserRegistry::find(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = users_.find(name);
  return entry == users_.end() ? nullptr : entry->second;
}

UserRegistry::UserPtr UserRegistry::authenticate(std::string_view name,
                                                 const PasswordHash& password) const {
  UserPtr user = find(name);
  return user != nullptr && user->accepts_password(password) ? user : nullptr;
}

UserRegistry::UserPtr UserRegistry::get_anonymous_user() const {
  UserPtr user = find(default_user);
  return user != nullptr && user->needs_no_password ? user : nullptr;
}

bool UserRegistry::has_password(const PasswordHash& password) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(users_, [&](const auto& entry) {
    return !entry.second->needs_no_password && entry.second->accepts_password(password);
  });
}

}  // namespace holdfast
