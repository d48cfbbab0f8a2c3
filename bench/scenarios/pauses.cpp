#include <algorithm>
#include <cmath>
#include <thread>

#include "bench/http_poller.hpp"
#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

// The maximum TTL that Holdfast does not sync by default. No lease may expire unintentionally in
// these scenarios.
constexpr const char* max_unsynced_ttl_ms = "60000";

// A server with one probe lease, which one connection renews continuously without pipelining.
class ProbedServer {
 public:
  explicit ProbedServer(const Program& program, const StringList& options = {})
      : server(program, options) {
    const LockCommands probe_commands =
        select_fastest_commands(server, {max_unsynced_ttl_ms, "probe"});
    run_steps(server, {probe_commands.lock});
    probe_ = {{probe_commands.renew}, 1, IdOrder::random, 1, 1};
  }

  Measurements measure_pauses(std::vector<Workload> workloads,
                              Seconds duration = sweep_timeout) const {
    workloads.push_back(probe_);
    std::vector<WorkloadResult> results = run_workloads(server, workloads, duration);
    Seconds max_latency{};
    for (WorkloadResult& result : results) {
      max_latency = std::max(max_latency, result.latencies.get_quantile(1));
    }
    return {
        {"maximum latency of any request", max_latency.count(), Unit::max_time, {.bound = 0.010}},
        {"probe latency, p99", results.back().latencies.get_quantile(0.99).count(), Unit::time},
        {"measurement duration", results.back().elapsed.count(), Unit::time}};
  }

  bool is_baseline() const { return server.program().kind == ServerKind::baseline; }

  void expect_lease_count(size_t count) {
    if (!is_baseline()) {
      server.control().call_and_expect({"DBSIZE"}, std::format(":{}\r\n", count + 1));
    }
  }

  Server server;
  const LockCommands commands = make_native_commands({max_unsynced_ttl_ms});

 private:
  Workload probe_;
};

Measurements measure_during_growth(size_t lease_count, const Program& program) {
  ProbedServer probed(program);
  Measurements measurements = probed.measure_pauses(
      {make_light_workload({{probed.commands.lock}, lease_count, IdOrder::sweep})});
  probed.expect_lease_count(lease_count);
  return measurements;
}

// Each batch's TTL is the time remaining until `expiry_time`, so the deadlines differ by at most a
// round trip.
Measurements measure_during_expiry(const BenchContext& bench, const Program& program) {
  ProbedServer probed(program);
  const Step lock = make_native_commands({std::string(remaining_ttl_placeholder)}).lock;
  Workload grants{{lock}, bench.get_key_count(), IdOrder::sweep};
  grants.connection_count = 8;
  const auto expiry_delay = bench.quick ? 500ms : 2000ms;
  grants.expiry_time = Clock::now() + expiry_delay;
  run_workload(probed.server, grants);
  probed.expect_lease_count(bench.get_key_count());
  Measurements measurements =
      probed.measure_pauses({}, *grants.expiry_time + expiry_delay - Clock::now());
  // A PURGE count of 0 proves that all expiry work happened during the measurement.
  if (!probed.is_baseline()) probed.server.control().call_and_expect({"PURGE"}, ":0\r\n");
  probed.expect_lease_count(0);
  return measurements;
}

Measurements measure_during_compaction(const BenchContext& bench, const Program& program) {
  ProbedServer probed(program);
  const LockCommands& commands = probed.commands;
  run_workload(probed.server, {{commands.lock}, bench.get_key_count(), IdOrder::sweep});
  Workload churn = make_light_workload(
      {{commands.lock, commands.unlock}, 3 * bench.get_key_count(), IdOrder::sweep});
  churn.first_id = bench.get_key_count();
  if (probed.is_baseline()) return probed.measure_pauses({churn});

  // The churn repeats until a compaction has finished. The sweep with the highest latency is
  // reported.
  const double before = probed.server.get_compaction_count();
  Measurements measurements;
  for (int sweep_index = 0; probed.server.get_compaction_count() == before; ++sweep_index) {
    if (sweep_index == 10) throw_error("no compaction occurred in 10 lock and unlock sweeps");
    Measurements latest = probed.measure_pauses({churn});
    if (measurements.empty() || latest[0].value > measurements[0].value) {
      measurements = std::move(latest);
    }
  }
  probed.expect_lease_count(bench.get_key_count());
  measurements.push_back(
      {"compactions", probed.server.get_compaction_count() - before, Unit::number});
  return measurements;
}

// Polls the status page continuously while a light workload acquires and releases other locks.
Measurements measure_during_http_polling(const BenchContext& bench, const Program& program) {
  const int port = find_unused_port();
  ProbedServer probed(program, {"--http-port", std::to_string(port)});
  const LockCommands& commands = probed.commands;
  run_workload(probed.server, {{commands.lock}, bench.get_key_count(), IdOrder::sweep});
  Workload churn = make_light_workload({{commands.lock, commands.unlock}, bench.get_key_count()});
  churn.first_id = bench.get_key_count();
  churn.pipeline_depth = 1;

  const std::string search_key = make_command(commands.lock, bench.get_key_count() / 2)[1];
  const std::vector<HttpResource> resources = {
      {"status page", "/", "</html>"},
      {"/api/state", "/api/state", R"("leases":)"},
      {"list of the oldest leases", "/api/leases?q=", R"("complete":true)"},
      {"search for one key", "/api/leases?q=" + search_key, R"("matches":1,"complete":true)"},
      {"/metrics", "/metrics", "holdfast_leases"}};
  HttpPoller poller({port}, resources, 0s);
  Measurements measurements = probed.measure_pauses({churn}, 2 * bench.duration);
  std::vector<Latencies> latencies = poller.finish();
  for (size_t i = 0; i < resources.size(); ++i) {
    measurements.push_back(
        {resources[i].name + ", p50", latencies[i].get_quantile(0.5).count(), Unit::time});
  }
  return measurements;
}

// Each connection runs one cycle first, so that the server has allocated its buffers.
Measurements measure_idle_connections(size_t count, const Program& program) {
  Server server(program, program.make_max_clients_options(count));
  const Batch cycle(select_fastest_commands(server).make_cycle());
  const double before = get_process_resident_bytes(server.pid());
  std::vector<Connection> connections;
  for (size_t id = 0; id < count; ++id) {
    cycle.send(connections.emplace_back(server.endpoint()), {&id, 1});
    cycle.expect_replies(connections.back(), 1);
  }
  // Redis trims the buffers of a connection that has been idle for 2 s.
  if (count > 1000) std::this_thread::sleep_for(3500ms);
  const double resident = get_process_resident_bytes(server.pid());
  for (Connection& connection : connections) connection.call_and_expect({"PING"}, "+PONG\r\n");
  const double bytes_per_connection = std::round((resident - before) / static_cast<double>(count));
  return {{"resident memory", resident, Unit::bytes, {.bound = 40e6}},
          {"per connection", bytes_per_connection, Unit::bytes}};
}

}  // namespace

void run_idle(const BenchContext& bench) {
  bench.run_comparison("idle: an empty server", {ServerKind::holdfast},
                       [&](const Program& program) -> Measurements {
                         const Server server(program);
                         std::this_thread::sleep_for(100ms);  // Allows startup to finish.
                         const Seconds before = server.get_cpu_time();
                         std::this_thread::sleep_for(bench.duration);
                         return {{"resident memory",
                                  get_process_resident_bytes(server.pid()),
                                  Unit::bytes,
                                  {.bound = 15e6}},
                                 {"CPU",
                                  (server.get_cpu_time() - before) / bench.duration,
                                  Unit::fraction,
                                  {.description = "near 0"}}};
                       });
}

void run_pauses(const BenchContext& bench) {
  const auto kinds = {ServerKind::holdfast, ServerKind::baseline};
  const size_t max_lease_count = 10 * bench.get_key_count();
  bench.run_comparison(
      std::format("pauses: the keyspace grows to {} leases", max_lease_count), kinds,
      [&](const Program& program) { return measure_during_growth(max_lease_count, program); });
  bench.run_comparison(std::format("pauses: {} leases expire at once", bench.get_key_count()),
                       kinds, std::bind_front(measure_during_expiry, bench));
  bench.run_comparison(
      std::format("pauses: the journal of {} leases compacts", bench.get_key_count()), kinds,
      std::bind_front(measure_during_compaction, bench));
}

void run_connections(const BenchContext& bench) {
  BenchContext single_round = bench;
  single_round.round_count = 1;
  const size_t count = bench.scale_count(10'000);
  single_round.run_comparison(std::format("connections: {} idle connections; one round", count),
                              {ServerKind::holdfast, ServerKind::redis, ServerKind::valkey},
                              std::bind_front(measure_idle_connections, count));
}

void run_status(const BenchContext& bench) {
  bench.run_comparison(std::format("status: the status page is polled continuously, with {} leases",
                                   bench.get_key_count()),
                       {ServerKind::holdfast}, std::bind_front(measure_during_http_polling, bench));
}

}  // namespace holdfast::bench
