#include "server/cli/security_config.hpp"

#include <csignal>
#include <format>

#include "server/base/logging.hpp"
#include "server/base/text_file.hpp"
#include "server/cli/service_state.hpp"
#include "server/commands/command_table.hpp"
#include "server/dispatch/categories.hpp"
#include "server/net/network.hpp"

namespace holdfast {
namespace {

// Returns whether a remote host can reach a port that requires no client certificate.
bool is_exposed(const Config& config) {
  const bool is_loopback = Network::are_all_loopback(config.bind, "--bind");
  const bool is_http_loopback = Network::are_all_loopback(config.http_bind, "--http-bind");
  const bool requires_client_certs = config.tls_port && !config.tls.ca_cert.empty();
  const bool has_open_port = config.port || (config.tls_port && !requires_client_certs);
  const bool has_open_http_port =
      config.http_port && (!requires_client_certs || config.http_allow_plaintext);
  return (has_open_port && !is_loopback) || (has_open_http_port && !is_http_loopback);
}

std::vector<User> read_acl_file(const Config& config) {
  try {
    std::vector<User> users =
        parse_acl_file(read_text_file(config.acl_file), make_rule_names(get_command_registry()));
    if (!config.password.empty() && std::ranges::count(users, default_user, &User::name) > 0) {
      throw std::runtime_error(
          "the file and --requirepass both define the default user; remove one");
    }
    // This can happen if the file is read while it is being rewritten.
    if (config.password.empty() && std::ranges::none_of(users, &User::enabled)) {
      throw std::runtime_error("no user is enabled, so no client could authenticate");
    }
    return users;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::format("--aclfile {}: {}", config.acl_file, error.what()));
  }
}

template <typename Reload>
void try_reload(std::string_view resource_name, Reload reload) {
  try {
    reload();
    logging::info("reloaded the {}", resource_name);
  } catch (const std::exception& error) {
    logging::error("reload failed, keeping the previous {}: {}", resource_name, error.what());
  }
}

}  // namespace

SecurityConfig::SecurityConfig(const Config& config)
    : config_(config),
      requires_passwords_(is_exposed(config) && !config.allow_no_password),
      users_(load_users()) {
  if (config.tls_port) tls_.emplace(config.tls);
}

std::vector<User> SecurityConfig::load_users() const {
  std::vector<User> users = config_.acl_file.empty() ? std::vector<User>() : read_acl_file(config_);
  if (config_.acl_file.empty() || !config_.password.empty()) {
    User& user = users.emplace_back(User::make_superuser(std::string(default_user)));
    user.needs_no_password = config_.password.empty();
    if (!user.needs_no_password) user.passwords = {hash_password(config_.password)};
  }
  for (const User& user : users) {
    if (!requires_passwords_ || !user.enabled || !user.needs_no_password) continue;
    throw std::runtime_error(
        std::format("the server would listen on a non-loopback address while user {} needs no "
                    "password; {}, or pass --allow-no-password",
                    user.name,
                    config_.acl_file.empty() ? "set --requirepass or --aclfile"
                                             : "set its password in --aclfile"));
  }
  return users;
}

void SecurityConfig::reload(ConnectionManager& connections) {
  if (config_.acl_file.empty() && !tls_) {
    logging::info("SIGHUP: nothing to reload without --aclfile or --tls-port");
  }
  if (!config_.acl_file.empty()) {
    try_reload("users", [&] {
      users_.replace(load_users());
      connections.revalidate_all();
    });
  }
  if (tls_) try_reload("certificates", [this] { tls_->reload(); });
}

std::jthread SecurityConfig::start_reloading(ConnectionManager& connections) {
  return std::jthread([this, &connections](const std::stop_token& stop) {
    const std::stop_callback on_stop(stop,
                                     [self = ::pthread_self()] { ::pthread_kill(self, SIGHUP); });
    const sigset_t signals = get_reload_signals();
    for (int signal = 0; ::sigwait(&signals, &signal) == 0 && !stop.stop_requested();) {
      report_reloading();
      reload(connections);
      report_ready();
    }
  });
}

sigset_t get_reload_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGHUP);
  return signals;
}

}  // namespace holdfast
