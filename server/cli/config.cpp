#include "server/cli/config.hpp"

#include <format>
#include <iostream>
#include <ranges>
#include <span>

#include <CLI/CLI.hpp>

#include "server/base/address.hpp"
#include "server/base/escape.hpp"
#include "server/base/text.hpp"
#include "server/base/time.hpp"
#include "server/base/version.hpp"
#include "server/cli/option_reference.hpp"
#include "server/cli/option_sources.hpp"
#include "server/cli/option_table.hpp"
#include "server/commands/command_table.hpp"
#include "server/dispatch/reference.hpp"

namespace holdfast {
namespace {

void require_condition(bool condition, const std::string& message) {
  if (!condition) throw CLI::ValidationError(message);
}

// CLI11's own error prints all unrecognized arguments, which would reveal the password that follows
// a misspelled --requirepass.
void reject_extra_arguments(const std::vector<std::string>& arguments) {
  if (arguments.empty()) return;
  const std::string& argument = arguments.front();
  require_condition(
      !argument.starts_with('-'),
      "unknown option " + quote_for_message(argument.substr(0, argument.find_first_of("= "))));
  throw CLI::ValidationError(
      "unexpected positional argument; pass a configuration file with --config, and quote a value "
      "that contains spaces");
}

// Returns the arguments after the program's name, in the reverse order that CLI11 expects.
std::vector<std::string> prepare_arguments(std::span<const char* const> argv) {
  std::vector<std::string> arguments;
  bool is_in_address_list = false;
  for (std::string argument : argv | std::views::drop(1)) {
    if (argument.starts_with("--")) {
      is_in_address_list = argument == "--bind" || argument == "--http-bind";
    } else if (is_in_address_list && argument.starts_with('-') && argument != "-h") {
      // The list delimiter keeps CLI11 from parsing an optional address, -::1, as a short option.
      argument.insert(0, ",");
    }
    arguments.push_back(std::move(argument));
  }
  std::ranges::reverse(arguments);
  return arguments;
}

// Closes the plaintext port of a server with TLS, unless --port is set.
void apply_default_port(const CLI::App& app, Config& config) {
  if (!config.tls_port || app.count("--port") > 0) return;
  const std::string default_port = std::to_string(*config.port);
  const std::optional<Address> advertised = parse_address(config.advertised_address);
  require_condition(
      !advertised || advertised->port != default_port || config.tls_port == config.port,
      std::format(
          "--advertise has port {0}, which --tls-port closes; advertise the TLS port, or "
          "set --port {0} to keep it open, or --port off if it is forwarded to the TLS port",
          default_port));
  config.port.reset();
}

void apply_resource_limits(const CLI::App& app, Config& config) {
  const auto get_if_set = [&app](const char* name, std::size_t value) {
    return app.count(name) > 0 ? std::optional(value) : std::nullopt;
  };
  const bool has_etcd = !config.etcd.urls.empty();
  config.resource_plan = plan_resources(
      read_resource_limits(), {.threads = get_if_set("--threads", config.threads),
                               .max_memory = get_if_set("--max-memory", config.max_memory),
                               .max_clients = get_if_set("--max-clients", config.max_clients),
                               .has_journal = !config.memory_only && !has_etcd,
                               .has_etcd = has_etcd,
                               .has_tls = config.tls_port.has_value()});
  config.threads = config.resource_plan.threads;
  config.max_memory = config.resource_plan.max_memory;
  config.max_clients = config.resource_plan.max_clients;
}

void check_listener_options(const CLI::App& app, const Config& config) {
  require_condition(config.port || config.tls_port || !config.unixsocket.empty(),
                    "--port off requires --tls-port or --unixsocket");
  require_condition(app.count("--unixsocketperm") == 0 || !config.unixsocket.empty(),
                    "--unixsocketperm requires --unixsocket");
  require_condition(
      app.count("--http-port") > 0 || (config.http_hosts.empty() && config.http_bind.empty()),
      "--http-host and --http-bind require --http-port");
  require_condition(app.count("--http-port") > 0 || !config.http_allow_plaintext,
                    "--http-allow-plaintext requires --http-port");
  const TlsFiles& tls = config.tls;
  require_condition(!config.tls_port || (!tls.cert.empty() && !tls.key.empty()),
                    "--tls-port requires --tls-cert-file and --tls-key-file");
  require_condition(app.count("--tls-port") > 0 || (tls.cert + tls.key + tls.ca_cert).empty(),
                    "--tls-cert-file, --tls-key-file and --tls-ca-cert-file require --tls-port");
  require_condition(config.tls_auth_clients != true || !tls.ca_cert.empty(),
                    "--tls-auth-clients yes requires --tls-ca-cert-file");
  require_condition(
      config.port != 0 || config.tls_port.value_or(0) == 0,
      "--port 0 selects a free port, unlike in Redis; to accept only TLS, use --port off");
}

void check_failover_options(const CLI::App& app, const Config& config) {
  if (config.etcd.urls.empty()) {
    // Nodes that were meant to form a cluster would each grant the same keys independently.
    return require_condition(app.count("--advertise") + app.count("--cluster-name") == 0,
                             "--advertise and --cluster-name require --etcd");
  }
  require_condition(!config.memory_only && !config.recover,
                    "--etcd cannot be combined with --memory-only or --recover");
  require_condition(
      parse_address(config.advertised_address).has_value(),
      "--etcd requires --advertise HOST:PORT, the address at which clients can reach this node");
  const auto is_allowed = [](char c) { return c > ' ' && c <= '~' && c != '/'; };
  require_condition(
      !config.cluster_name.empty() && std::ranges::all_of(config.cluster_name, is_allowed),
      "--cluster-name must be non-empty printable ASCII, with no space or slash");
  require_condition(config.etcd.cert_file.empty() == config.etcd.key_file.empty(),
                    "--etcd-cert-file and --etcd-key-file must be set together");
}

void check_option_combinations(const CLI::App& app, const Config& config) {
  check_listener_options(app, config);
  check_failover_options(app, config);
  require_condition(!config.memory_only || !config.recover,
                    "--memory-only cannot be combined with --recover");
  if (config.memory_only && !config.grace) {
    throw CLI::ValidationError(
        "--memory-only requires --grace: the longest TTL that clients use, or 0 if a held lock may "
        "be granted to another owner after a restart");
  }
  if (app.count("--default-ttl") > 0 && config.default_ttl > config.max_ttl) {
    throw CLI::ValidationError(std::format("--default-ttl {} exceeds --max-ttl {}",
                                           format_duration(config.default_ttl),
                                           format_duration(config.max_ttl)));
  }
}

// Adds a flag that prints the result of `generate_text` and exits. It is valid only on the command
// line.
void add_print_flag(CLI::App& app, const std::string& name,
                    const std::function<std::string()>& generate_text,
                    const std::string& description) {
  const auto print_and_exit = [generate_text] {
    std::cout << generate_text();
    throw CLI::Success();
  };
  app.add_flag_callback(name, print_and_exit, description)->configurable(false);
}

void add_general_options(CLI::App& app, std::string& config_path) {
  app.option_defaults()->group("General");
  app.set_help_flag("-h,--help", "List the options and exit.");
  app.set_version_flag("--version", std::format("holdfast {}", version),
                       "Print the version and exit.");
  add_print_flag(
      app, "--command-reference", [] { return format_command_reference(get_command_registry()); },
      "Print the command reference as Markdown and exit.");
  add_print_flag(
      app, "--option-reference", [&app] { return format_option_reference(app); },
      "Print the option tables as Markdown and exit.");
  app.add_option(
         "--config", config_path,
         "The configuration file to read options from, in the syntax of TOML or of redis.conf.")
      ->type_name("PATH");
}

}  // namespace
std::variant<Config, int> read_config(int argc, const char* const* argv) {
  Config config;
  CLI::App app("Holdfast: a lock-lease server that speaks the Redis protocol.", "holdfast");
  app.footer(
      "Durations require a unit: 500ms, 30s, 5m, 24h. Sizes have the units of Redis: 512mb, 2gb.\n"
      "Environment variables such as HOLDFAST_MAX_TTL also set options, and override the file.\n"
      "Example: redis-cli -p 6479 LOCK doc:42 tab-1 EX 30 LABEL Alice");
  app.formatter(std::make_shared<HelpFormatter>());
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return std::format("holdfast: {} (see --help)\n", error.what());
  });
  std::string config_path;
  add_general_options(app, config_path);
  add_options(app, config);
  app.allow_extras();
  try {
    app.parse(prepare_arguments({argv, static_cast<std::size_t>(argc)}));
    reject_extra_arguments(app.remaining());
    read_environment(app);
    if (app.count("--config") > 0) read_config_file(app, config_path);
    apply_default_port(app, config);
    check_option_combinations(app, config);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (config.tls_auth_clients == false) config.tls.ca_cert.clear();
  if (config.http_bind.empty()) config.http_bind = config.bind;
  apply_resource_limits(app, config);
  return config;
}

}  // namespace holdfast
