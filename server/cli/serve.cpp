#include "server/cli/serve.hpp"

#include <array>
#include <format>

#include <boost/algorithm/hex.hpp>
#include <sys/random.h>

#include "server/base/file_descriptor.hpp"
#include "server/base/logging.hpp"
#include "server/base/version.hpp"
#include "server/cli/endpoint_config.hpp"
#include "server/cli/security_config.hpp"
#include "server/cli/service_state.hpp"
#include "server/cli/settings.hpp"
#include "server/cli/startup_messages.hpp"
#include "server/commands/command_table.hpp"
#include "server/http/web_server.hpp"
#include "server/journal/posix_disk.hpp"
#include "server/net/network.hpp"
#include "server/persistence/endpoint_guard.hpp"
#include "server/persistence/journal_threads.hpp"
#include "server/replication/node.hpp"
#include "server/script/engine.hpp"

namespace holdfast {
namespace {

// The components that accept clients. They are constructed first, so that an invalid file or a port
// in use aborts the startup before the store is opened.
struct Frontend {
  Frontend(const Config& config, const SystemClock& clock)
      : security(config),
        network({.addresses = config.bind,
                 .port = config.port,
                 .tls_port = config.tls_port,
                 .tls = security.tls(),
                 .socket_path = config.unixsocket,
                 .socket_mode = config.unixsocket_mode,
                 .threads = config.threads},
                clock),
        web({config.http_bind, config.http_port, config.http_hosts, security.tls(),
             config.http_allow_plaintext}) {}

  SecurityConfig security;
  Network network;
  WebServer web;
};

template <typename Value>
Value make_random_value() {
  Value value{};
  check_syscall(::getentropy(&value, sizeof value), "read", "random bytes");
  return value;
}

CommitListener make_commit_listener(ServerState& server) {
  return [&server] { server.connections.notify_commit(); };
}

// The store must be ready for clients, unless its role is not active.
void serve_clients(const Config& config, ServerState& server, Frontend& frontend) {
  log_resource_settings(config, server.users);
  if (Log* const log = server.store.log()) {
    log->set_max_backlog_bytes(server.settings.budget.log_backlog_bytes);
  }
  Network& network = frontend.network;
  const std::jthread web_thread = frontend.web.start(server);
  logging::info("Holdfast {} is ready on {} with {} thread{}", version, network.format_addresses(),
                server.settings.threads, server.settings.threads == 1 ? "" : "s");
  report_ready();
  {
    // Each reload reports readiness again, so this thread must end before report_stopping().
    const std::jthread reload_thread = frontend.security.start_reloading(server.connections);
    network.run(server);
  }
  report_stopping();
}

void serve_with_journal(const Config& config, ServerState& server, Frontend& frontend) {
  const std::unique_ptr<CrashMarker> crash_marker =
      open_crash_marker(config.crash_marker_directory);
  const std::unique_ptr<Disk> disk = open_directory(config.data_directory);
  check_store_is_persistent(config, *disk);
  const EndpointConfig endpoint(config);
  DurableStore::Options options{.run_id = make_random_value<std::uint64_t>(),
                                .entropy = make_random_value<std::uint64_t>(),
                                .sync_above = config.sync_above,
                                .max_ttl = server.settings.max_ttl,
                                .grace = config.grace.value_or(Duration{}),
                                .replaced_store_id = config.replaced_store_id,
                                .endpoint = endpoint.options(),
                                .on_commit = make_commit_listener(server)};
  if (config.recover) options.recovery_grace = config.grace.value_or(config.max_ttl);
  DurableStore durable(server.store, *disk, *crash_marker, options);
  for (const std::string& warning : durable.warnings()) logging::warn("{}", warning);

  {
    const JournalThreads journal_threads(durable);
    log_startup(server.store.get_start_report(), disk->path());
    serve_clients(config, server, frontend);
  }
  durable.close();
}

void serve_in_cluster(const Config& config, ServerState& server, Frontend& frontend,
                      EndpointGuard* guard) {
  const std::unique_ptr<Etcd> etcd = connect_to_etcd(config.etcd);
  Node node(*etcd, server.store, server.channels, server.node, server.connections,
            {.cluster_name = config.cluster_name,
             .advertised_address = config.advertised_address,
             .grace = config.grace.value_or(Duration{}),
             .max_ttl = server.settings.max_ttl,
             .long_ttl_threshold = config.sync_above,
             .min_token = guard != nullptr ? guard->decision().min_token : Token::none,
             .generate_random = make_random_value<std::uint64_t>,
             .on_bounds =
                 [guard](const LeaseBounds& bounds) {
                   if (guard != nullptr) guard->update_store_bounds(bounds);
                 },
             .on_commit = make_commit_listener(server)});
  const std::jthread etcd_thread([&node](const std::stop_token& stop) { node.run(stop); });
  serve_clients(config, server, frontend);
}

// `guard` is null with --no-endpoint-record.
void serve_without_journal(const Config& config, ServerState& server, Frontend& frontend,
                           EndpointGuard* guard) {
  if (!config.memory_only) return serve_in_cluster(config, server, frontend, guard);
  const StartDecision decision = guard != nullptr ? guard->decision() : StartDecision{};
  if (decision.wait > *config.grace) logging::warn("{}", *decision.lost_store);
  log_startup(Recovery(server.store)
                  .start({.grace = *config.grace,
                          .lost_store_wait = decision.wait,
                          .min_token = decision.min_token}),
              {});
  serve_clients(config, server, frontend);
}

void serve_with_endpoint_guard(const Config& config, ServerState& server, Frontend& frontend) {
  const EndpointConfig endpoint(config);
  EndpointGuard guard(
      server.store.clock(),
      {.kind = config.memory_only ? StoreKind::memory : StoreKind::etcd,
       .cluster_name = config.memory_only ? "" : config.cluster_name,
       .data_directory = resolve_path(config.data_directory),
       .run_id = make_random_value<std::uint64_t>(),
       .longest_ttl = config.memory_only ? std::min(*config.grace, config.max_ttl) : config.max_ttl,
       .endpoint = endpoint.options(),
       .policy = {.max_wait = std::max(config.max_ttl, config.grace.value_or(Duration{})),
                  .replaced_store_id = config.replaced_store_id}});
  {
    const std::jthread maintenance_thread(
        [&guard](const std::stop_token& stop) { guard.run_maintenance_loop(stop); });
    serve_without_journal(config, server, frontend, &guard);
  }
  guard.close();
}

}  // namespace

void serve(const Config& config) {
  MemoryReserve::install();
  const SystemClock clock;
  Frontend frontend(config, clock);
  Network& network = frontend.network;
  const auto secret = make_random_value<std::array<char, 64>>();
  WorkerQueues& queues = network.worker_queues();
  ChannelStore channels(queues);
  Store store(clock, queues, channels, config.max_memory, {secret.data(), secret.size()});
  const auto run_id = make_random_value<std::array<char, 20>>();
  Settings settings =
      make_settings(config, network.port(), network.tls_port(),
                    boost::algorithm::hex_lower(std::string(run_id.data(), run_id.size())));
  const std::unique_ptr<ScriptEngine> scripts = make_script_engine(settings.threads);
  NodeStatus node_status;
  ServerState server(std::move(settings), {.commands = get_command_registry(),
                                           .store = store,
                                           .channels = channels,
                                           .users = frontend.security.users(),
                                           .scripts = *scripts,
                                           .connections = queues,
                                           .node = node_status});

  if (!config.memory_only && config.etcd.urls.empty()) {
    serve_with_journal(config, server, frontend);
  } else if (config.no_endpoint_record) {
    serve_without_journal(config, server, frontend, nullptr);
  } else {
    serve_with_endpoint_guard(config, server, frontend);
  }
  logging::info("stopped");
}

}  // namespace holdfast
