#pragma once

#include <csignal>
#include <optional>
#include <thread>

#include "server/acl/user_registry.hpp"
#include "server/cli/config.hpp"
#include "server/dispatch/connection_manager.hpp"

namespace holdfast {

// Loads the users and TLS certificates that the options specify, and reloads them on SIGHUP.
class SecurityConfig {
 public:
  // Throws, with a message for the operator, if a file is invalid or if remote clients could
  // connect without authentication.
  explicit SecurityConfig(const Config& config);

  // Returns nullptr if --tls-port is not set.
  Tls* tls() { return tls_ ? &*tls_ : nullptr; }
  UserRegistry& users() { return users_; }

  // Reloads on each SIGHUP until the returned thread is destroyed.
  // Every thread must block the signals in get_reload_signals().
  [[nodiscard]] std::jthread start_reloading(ConnectionManager& connections);

 private:
  std::vector<User> load_users() const;
  void reload(ConnectionManager& connections);

  const Config& config_;
  bool requires_passwords_;
  UserRegistry users_;
  std::optional<Tls> tls_;
};

sigset_t get_reload_signals();

}  // namespace holdfast
