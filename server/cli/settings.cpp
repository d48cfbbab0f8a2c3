#include "server/cli/settings.hpp"

#include <format>

#include <sys/resource.h>

#include "server/base/escape.hpp"
#include "server/base/limits.hpp"
#include "server/base/logging.hpp"
#include "server/base/text.hpp"
#include "server/base/time.hpp"

namespace holdfast {
namespace {

// Reserves file descriptors, so that client connections cannot use up those that the journal needs.
std::size_t compute_max_clients(const Config& config) {
  const std::size_t http_descriptors =
      config.http_port ? limits::max_http_connections + 5 + config.http_bind.size() : 0;
  const std::size_t listener_count =
      config.bind.size() * (config.tls_port ? 2 : 1) + (config.unixsocket.empty() ? 0 : 1);
  const std::size_t reserved_descriptors = 24 + limits::max_pending_evictions +
                                           (config.tls_port ? 6 : 3) * config.threads +
                                           listener_count + http_descriptors;
  rlimit file_limit{};
  ::getrlimit(RLIMIT_NOFILE, &file_limit);
  file_limit.rlim_cur = std::clamp<rlim_t>(config.max_clients + reserved_descriptors,
                                           file_limit.rlim_cur, file_limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &file_limit);
  ::getrlimit(RLIMIT_NOFILE, &file_limit);
  if (file_limit.rlim_cur >= config.max_clients + reserved_descriptors) return config.max_clients;

  const std::size_t max_clients =
      std::max<std::size_t>(file_limit.rlim_cur, reserved_descriptors + 1) - reserved_descriptors;
  logging::warn("the limit of {} open files allows only {} clients; raise it with ulimit -n",
                file_limit.rlim_cur, max_clients);
  return max_clients;
}

}  // namespace

Settings make_settings(const Config& config, std::uint16_t port, std::uint16_t tls_port,
                       std::string run_id) {
  Settings settings{.default_ttl = config.default_ttl,
                    .max_ttl = config.max_ttl,
                    .max_memory = config.max_memory,
                    .max_clients = compute_max_clients(config),
                    .threads = config.threads,
                    .port = port,
                    .run_id = std::move(run_id)};
  settings.budget = config.resource_plan.budget;
  settings.threads_source = config.resource_plan.threads_source;
  settings.user_quotas = config.user_quotas;
  if (!config.etcd.urls.empty()) settings.cluster_name = config.cluster_name;
  settings.allows_no_expiry = !config.memory_only || config.grace == Duration{};
  // Without persistence, only the next run's grace period protects a lease, so it bounds the TTL.
  if (config.memory_only && config.grace > Duration{} && config.grace < config.max_ttl) {
    settings.max_ttl = *config.grace;
    settings.max_ttl_option = "--grace";
  }
  if (settings.default_ttl > settings.max_ttl) {
    logging::warn("--default-ttl {} exceeds {} {}, so every LOCK must specify a TTL",
                  format_duration(settings.default_ttl), settings.max_ttl_option,
                  format_duration(settings.max_ttl));
  }
  settings.config = {
      {"port", std::to_string(port)},
      {"bind", join(config.bind, " ")},
      {"tls-port", std::to_string(tls_port)},
      {"unixsocket", config.unixsocket},
      {"aclfile", config.acl_file},
      {"threads", std::to_string(config.threads)},
      {"default-ttl", format_duration(config.default_ttl)},
      {"max-ttl", format_duration(settings.max_ttl)},
      {"sync-above", format_duration(config.sync_above)},
      {"grace", config.grace ? format_duration(*config.grace) : ""},
      {"memory-only", config.memory_only ? "yes" : "no"},
      {"dir", config.memory_only || !config.etcd.urls.empty() ? "" : config.data_directory},
      {"cluster-name", settings.cluster_name},
      // Redis parameters that client tools query.
      {"maxclients", std::to_string(settings.max_clients)},
      {"maxmemory", std::to_string(config.max_memory)},
      {"maxmemory-policy", "noeviction"},
      {"databases", std::to_string(limits::database_count)},
      {"timeout", "0"},
      {"save", ""},
      {"appendonly", "no"}};
  return settings;
}

void log_resource_settings(const Config& config, const UserRegistry& users) {
  logging::info("{}", describe_plan(config.resource_plan));
  for (const std::string& warning : config.resource_plan.warnings) logging::warn("{}", warning);
  // Such a quota is not an error, because a reload of the ACL file can add its user.
  for (const auto& [name, quota] : config.user_quotas) {
    if (name == any_user || users.find(name) != nullptr) continue;
    logging::warn("--user-quota names {}, which is not an enabled user", quote_for_message(name));
  }
}

}  // namespace holdfast
