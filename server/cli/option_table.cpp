#include "server/cli/option_table.hpp"

#include <functional>

#include "server/cli/option_values.hpp"

namespace holdfast {
namespace {

// Adds an option that assigns `parse_value(text)` to `target`. `names` may end in an alias.
template <typename Text = std::string, typename Target, typename Parser>
CLI::Option* add_parsed_option(CLI::App& app, const std::string& names, Target& target,
                               Parser parse_value, const std::string& description) {
  const std::string name = names.substr(0, names.find(','));
  const auto assign_value = [name, &target, parse_value](const Text& text) {
    try {
      target = parse_value(text);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return app.add_option_function<Text>(names, assign_value, description);
}

template <typename Target>
CLI::Option* add_duration_option(CLI::App& app, const std::string& name, Target& target,
                                 Duration min_duration, const std::string& description) {
  CLI::Option* option = add_parsed_option(
      app, name, target, std::bind_back(parse_duration, min_duration), description);
  if (const std::optional<Duration> default_value = target) {
    option->default_str(format_duration(*default_value));
  }
  return option->type_name("DURATION");
}

std::string reject_empty_value(const std::string& text) {
  return text.empty() ? "the value is empty" : "";
}

void add_path_option(CLI::App& app, const std::string& name, std::string& path,
                     const std::string& description) {
  app.add_option(name, path, description)->type_name("PATH")->check(reject_empty_value);
}

CLI::Option* add_list_option(CLI::App& app, const std::string& name, std::vector<std::string>& list,
                             const std::string& description) {
  return app.add_option(name, list, description)
      ->default_str("")
      ->delimiter(',')
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

CLI::Option* add_address_option(CLI::App& app, const std::string& name,
                                std::vector<std::string>& addresses,
                                const std::string& description) {
  return add_parsed_option<std::vector<std::string>>(app, name, addresses, parse_bind_addresses,
                                                     description)
      ->type_name("IP")
      ->delimiter(',')
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_port_option(CLI::App& app, const std::string& name, std::optional<std::uint16_t>& port,
                     const std::string& description) {
  add_parsed_option(app, name, port, parse_port, description)
      ->type_name("PORT")
      ->default_str(port ? std::to_string(*port) : "off");
}

void add_serving_options(CLI::App& app, Config& config) {
  app.option_defaults()->group("Serving");
  add_port_option(app, "--port", config.port,
                  "The TCP port for connections without TLS. 0 selects a free port, and off "
                  "disables it. With --tls-port, the default is off.");
  add_address_option(app, "--bind", config.bind,
                     "The list of IPv4 and IPv6 addresses to listen on.")
      ->default_str(config.bind.front());
  add_path_option(app, "--unixsocket", config.unixsocket,
                  "The path of a Unix socket to listen on as well.");
  add_parsed_option(app, "--unixsocketperm", config.unixsocket_mode, parse_socket_mode,
                    "The permissions of the Unix socket, in octal.")
      ->type_name("MODE")
      ->default_str("600");
  add_parsed_option(
      app, "--threads,--io-threads", config.threads, std::bind_back(parse_count, max_thread_count),
      "The number of threads that serve clients, up to 256. The default follows the CPU affinity "
      "and the cgroup's CPU quota, with at most one thread per 128 MiB of the memory limit.")
      ->type_name("N")
      ->default_str("one per CPU");
  add_parsed_option(
      app, "--max-clients,--maxclients", config.max_clients,
      std::bind_back(parse_count, limits::max_client_count),
      "The maximum number of connections. The server rejects any more, unless it can close an "
      "unauthenticated one instead. The default is lower under a low memory limit.")
      ->type_name("N")
      ->default_str(std::to_string(config.max_clients));
}

void add_access_options(CLI::App& app, Config& config) {
  app.option_defaults()->group("Access");
  app.add_option("--requirepass", config.password,
                 "The password of the default user, who has all permissions. Set it through "
                 "HOLDFAST_REQUIREPASS to hide it from the process list.")
      ->type_name("PASSWORD")
      ->check(reject_empty_value)
      ->check([&app](const std::string& text) -> std::string {
        // An unset shell variable, as in --requirepass $PASSWORD --recover, has this effect.
        const bool is_option_name = text.starts_with("--") && app.get_option_no_throw(text.substr(
                                                                  0, text.find('='))) != nullptr;
        return is_option_name ? "the value is missing, or is the name of an option" : "";
      });
  add_path_option(
      app, "--aclfile", config.acl_file,
      "A file that defines users and their permissions in Redis ACL syntax. SIGHUP reloads it.");
  app.add_flag("--allow-no-password", config.allow_no_password,
               "Allow listening on non-loopback addresses even though a user needs no password.");
  add_parsed_option<std::vector<std::string>>(
      app, "--user-quota", config.user_quotas, parse_user_quotas,
      "One user's limits, as NAME:memory=SIZE,clients=N. It can be repeated. The name * sets each "
      "limit for every user who has none by name.")
      ->type_name("QUOTA")
      ->default_str("")
      ->delimiter(',')
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  add_port_option(app, "--tls-port", config.tls_port,
                  "The TCP port for TLS connections, on the --bind addresses. It also enables TLS "
                  "on --http-port.");
  add_path_option(app, "--tls-cert-file", config.tls.cert,
                  "A PEM file with the server's certificate, followed by any intermediate "
                  "certificates. SIGHUP reloads it.");
  add_path_option(app, "--tls-key-file", config.tls.key,
                  "A PEM file with the server's private key, which must have no passphrase.");
  add_path_option(app, "--tls-ca-cert-file", config.tls.ca_cert,
                  "A file of CA certificates. Each TLS client must present a certificate that one "
                  "of them issued.");
  add_parsed_option(
      app, "--tls-auth-clients", config.tls_auth_clients, parse_boolean,
      "With no, the server ignores --tls-ca-cert-file. With yes, it requires that option.")
      ->type_name("BOOLEAN");
}

void add_monitoring_options(CLI::App& app, Config& config) {
  app.option_defaults()->group("Monitoring");
  add_port_option(app, "--http-port", config.http_port,
                  "The HTTP port for the status page, /metrics, /healthz and /readyz.");
  add_address_option(app, "--http-bind", config.http_bind,
                     "The list of addresses on which the HTTP port listens.")
      ->default_str("same as --bind");
  add_list_option(app, "--http-host", config.http_hosts,
                  "The list of host names that the HTTP port accepts, in addition to localhost and "
                  "IP addresses.")
      ->type_name("NAME");
  app.add_flag("--http-allow-plaintext", config.http_allow_plaintext,
               "Serve every HTTP path, and accept passwords, without TLS or a client certificate.");
}

void add_lease_options(CLI::App& app, Config& config) {
  app.option_defaults()->group("Leases");
  add_duration_option(app, "--default-ttl", config.default_ttl, Duration{1},
                      "The TTL of a lease that is requested without EX or PX.");
  add_duration_option(app, "--max-ttl", config.max_ttl, Duration{1},
                      "The longest TTL that LOCK or TOUCH may request. It does not limit the "
                      "expiry of a string key, except with --memory-only and a nonzero --grace.");
  add_parsed_option(app, "--max-memory,--maxmemory", config.max_memory, parse_memory_limit,
                    "The memory limit of the keyspace. At the limit, new grants fail with OOM and "
                    "nothing is evicted. The default is at most half of the memory that the "
                    "machine, the cgroup and the resource limits allow.")
      ->type_name("SIZE")
      ->default_str("2gb");
}

std::uint64_t parse_store_id(const std::string& text) {
  if (text.size() != 16 || text.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    throw CLI::ValidationError(
        "--replace-store", quote_for_message(text) + " is not a store ID of 16 hexadecimal digits");
  }
  return std::stoull(text, nullptr, 16);
}

void add_restart_options(CLI::App& app, Config& config) {
  app.option_defaults()->group("Restarts");
  add_path_option(app, "--dir", config.data_directory,
                  "The directory for the journal. The server creates it if it is missing.");
  add_path_option(app, "--witness-dir", config.crash_marker_directory,
                  "A tmpfs directory for the endpoint record and for the crash marker, which "
                  "distinguishes a crash from a power loss.");
  add_duration_option(app, "--sync-above", config.sync_above, Duration{},
                      "Leases with a TTL above this value are synced to disk before the reply. A "
                      "value of 0 syncs all leases.");
  add_duration_option(app, "--grace", config.grace, Duration{},
                      "The time after startup during which the server grants no leases. It never "
                      "shortens a grace period that the server requires.");
  app.add_flag("--recover", config.recover,
               "If the store is corrupt, rename its files and start with an empty store. The grace "
               "period is the recorded bound on its leases; without one, --grace or --max-ttl.");
  app.add_option_function<std::string>(
         "--replace-store",
         [&config](const std::string& text) { config.replaced_store_id = parse_store_id(text); },
         "Start without waiting for the leases of this store, which a refusal names. Use it only "
         "if "
         "no client holds them.")
      ->type_name("ID");
  app.add_flag("--no-endpoint-record", config.no_endpoint_record,
               "For test servers: do not detect a wrong, lost, restored or copied store.");
  app.add_flag(
      "--memory-only", config.memory_only,
      "Keep no journal. This requires --grace, which is then also the maximum TTL unless it is 0.");
}

void add_failover_options(CLI::App& app, Config& config) {
  app.option_defaults()->group("Failover");
  add_list_option(app, "--etcd", config.etcd.urls,
                  "The list of etcd member URLs. The server joins a cluster that keeps its journal "
                  "in this etcd, not in --dir.")
      ->type_name("URL,URL");
  app.add_option("--cluster-name", config.cluster_name,
                 "The cluster's name in etcd, which is also the master name for Sentinel clients.")
      ->type_name("NAME");
  app.add_option("--advertise", config.advertised_address,
                 "The address at which clients can reach this node. It is required with --etcd.")
      ->type_name("HOST:PORT");
  add_path_option(
      app, "--etcd-ca-cert-file", config.etcd.ca_cert_file,
      "A file of CA certificates to trust for https etcd URLs, instead of the system's.");
  add_path_option(app, "--etcd-cert-file", config.etcd.cert_file,
                  "The client certificate to present to etcd.");
  add_path_option(app, "--etcd-key-file", config.etcd.key_file,
                  "The private key of the etcd client certificate.");
}

}  // namespace

void add_options(CLI::App& app, Config& config) {
  app.option_defaults()->always_capture_default()->take_last();
  add_serving_options(app, config);
  add_lease_options(app, config);
  add_restart_options(app, config);
  add_access_options(app, config);
  add_monitoring_options(app, config);
  add_failover_options(app, config);
}

}  // namespace holdfast
