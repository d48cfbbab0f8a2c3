#pragma once

#include "server/acl/user_registry.hpp"
#include "server/cli/config.hpp"
#include "server/dispatch/settings.hpp"

namespace holdfast {

// Derives the settings that commands read from `config`. Raises RLIMIT_NOFILE to fit --max-clients;
// if the hard limit is too low, reduces max_clients instead.
Settings make_settings(const Config& config, std::uint16_t port, std::uint16_t tls_port,
                       std::string run_id);

// Logs the memory budget with its warnings, and each quota that names none of `users`.
void log_resource_settings(const Config& config, const UserRegistry& users);

}  // namespace holdfast
