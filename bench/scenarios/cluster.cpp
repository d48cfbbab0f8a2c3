#include <algorithm>
#include <csignal>
#include <thread>

#include "bench/scenarios/cluster_etcd.hpp"
#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

// A new cluster of three Holdfast nodes.
class HoldfastCluster {
 public:
  HoldfastCluster(const Program& program, const EtcdCluster& etcd) {
    const auto name = std::format("bench-{}", Clock::now().time_since_epoch().count());
    for (int i = 1; i <= 3; ++i) {
      // No client connects to the advertised address, so it only has to be unique.
      servers_.emplace_back(program,
                            StringList{"--etcd", etcd.get_client_urls(), "--cluster-name", name,
                                       "--advertise", std::format("node{}:6479", i)});
      running_servers_.push_back(&servers_.back());
    }
  }

  // Polls the nodes and returns the first whose reply to `command` equals `expected`.
  Server& wait_for_active_node(const StringList& command = {"ISLOCKED", "none"},
                               std::string_view expected = ":0\r\n") {
    for (const auto deadline = Clock::now() + reply_timeout; Clock::now() < deadline;) {
      for (Server* server : running_servers_) {
        if (server->control().call(command) == expected) return *server;
      }
      std::this_thread::sleep_for(1ms);
    }
    throw_error("timed out: no node replied to {} with {:?}", command[0], expected);
  }

  void stop_node(Server& server, int signal) {
    std::erase(running_servers_, &server);
    check_syscall(kill(server.pid(), signal), "signal the server");
  }

  Seconds get_cpu_time() const {
    Seconds total{};
    for (const Server* server : running_servers_) total += server->get_cpu_time();
    return total;
  }

 private:
  std::deque<Server> servers_;
  std::vector<Server*> running_servers_;
};

Workload make_locking_workload(const BenchContext& bench, size_t connection_count,
                               size_t pipeline_depth) {
  const LockCommands commands = make_native_commands();
  return {{commands.lock, commands.unlock},
          bench.get_key_count(),
          IdOrder::random,
          pipeline_depth,
          connection_count};
}

WorkloadResult run_cluster_workload(const BenchContext& bench, const Program& program,
                                    const EtcdCluster& etcd, size_t in_flight) {
  HoldfastCluster cluster(program, etcd);
  const Server& active = cluster.wait_for_active_node();
  const size_t connection_count = std::min<size_t>(in_flight, 50);
  const Seconds cpu_before = cluster.get_cpu_time() + etcd.get_cpu_time();
  WorkloadResult result = run_workload(
      active, make_locking_workload(bench, connection_count, in_flight / connection_count),
      bench.duration);
  result.server_cpu = cluster.get_cpu_time() + etcd.get_cpu_time() - cpu_before;
  return result;
}

Measurements measure_cluster_throughput(const BenchContext& bench, const EtcdCluster& etcd,
                                        size_t in_flight, const Program& program) {
  const bool is_etcd = program.kind == ServerKind::etcd;
  const WorkloadResult result =
      is_etcd ? etcd.run_workload(EtcdLockMode::lease_per_lock, in_flight, bench.duration)
              : run_cluster_workload(bench, program, etcd, in_flight);
  const double shared_rate =
      is_etcd ? etcd.run_workload(EtcdLockMode::shared_lease, in_flight, bench.duration).get_rate()
              : result.get_rate();
  return {{"operations per second",
           result.get_rate(),
           Unit::rate,
           {.min_speedup = in_flight == 1 ? 1 : 20}},
          {"CPU of all servers per operation", result.get_cpu_per_operation().count(), Unit::time},
          {"load generator busy", result.generator_cpu / result.elapsed, Unit::fraction},
          {"operations per second, with one shared etcd lease", shared_rate, Unit::rate}};
}

Measurements measure_failover(size_t lease_count, const Program& program) {
  const EtcdCluster etcd(program.scratch_directory);
  HoldfastCluster cluster(program, etcd);
  // A long TTL maximizes the work of a leadership transfer.
  const LockCommands commands = make_native_commands({"1800000"});
  run_workload(cluster.wait_for_active_node(), {{commands.lock}, lease_count, IdOrder::sweep});

  const auto measure_outage = [&](int signal) {
    Server& former_active = cluster.wait_for_active_node();
    const auto start_time = Clock::now();
    cluster.stop_node(former_active, signal);
    const Server& next_active =
        cluster.wait_for_active_node(make_command(commands.renew, lease_count - 1), reply_one);
    const Seconds elapsed = Clock::now() - start_time;
    // Checks that no lease was lost.
    run_workload(next_active, {{commands.renew}, lease_count, IdOrder::sweep});
    return elapsed.count();
  };
  return {{"after kill -9", measure_outage(SIGKILL), Unit::max_time, {.bound = 2}},
          {"after SIGTERM", measure_outage(SIGTERM), Unit::max_time, {.bound = 0.3}}};
}

Measurements measure_etcd_growth(const BenchContext& bench, const Program& program) {
  constexpr int sample_count = 10;
  // docs/failover.md recommends this --snapshot-count. With the default, etcd would keep all writes
  // of the run in memory.
  const EtcdCluster etcd(program.scratch_directory, 2000);
  HoldfastCluster cluster(program, etcd);
  const Server& active = cluster.wait_for_active_node();
  Measurements measurements;
  double operation_count = 0;
  Seconds elapsed{};
  for (int sample = 1; sample <= sample_count; ++sample) {
    const WorkloadResult result =
        run_workload(active, make_locking_workload(bench, 50, 48), bench.duration / sample_count);
    operation_count += result.operation_count;
    elapsed += result.elapsed;
    measurements.push_back(
        {std::format("database after {:g} s", bench.duration.count() * sample / sample_count),
         etcd.get_database_bytes(), Unit::bytes});
  }
  const double growth = measurements.back().value / measurements[sample_count / 2 - 1].value - 1;
  measurements.push_back({"growth in the second half", growth, Unit::fraction, {.bound = 0.1}});
  measurements.push_back(
      {"final resident memory of the largest etcd member", etcd.get_resident_bytes(), Unit::bytes});
  measurements.push_back({"operations per second", operation_count / elapsed.count(), Unit::rate});
  return measurements;
}

}  // namespace

void run_cluster(const BenchContext& bench) {
  const auto holdfast = std::ranges::find(bench.programs, ServerKind::holdfast, &Program::kind);
  if (holdfast == bench.programs.end()) throw_error("--servers must include holdfast");
  const EtcdCluster etcd(holdfast->scratch_directory);
  BenchContext with_etcd = bench;
  with_etcd.programs = {*holdfast,
                        {ServerKind::etcd, "etcd", {}, holdfast->cpu, holdfast->scratch_directory}};
  for (const size_t in_flight : {1000, 1}) {
    const auto title = std::format(
        "cluster: lock and unlock with {} in flight; three nodes on three etcd members, against "
        "etcd's native LeaseGrant, Txn and LeaseRevoke over gRPC",
        in_flight);
    with_etcd.run_comparison(title, {ServerKind::holdfast, ServerKind::etcd},
                             [&](const Program& program) {
                               return measure_cluster_throughput(bench, etcd, in_flight, program);
                             });
  }
}

void run_failover(const BenchContext& bench) {
  for (const size_t lease_count : {size_t{1}, bench.get_key_count()}) {
    const auto title = std::format(
        "failover: from the signal to a renewal at another node; leases held: {}", lease_count);
    bench.run_comparison(title, {ServerKind::holdfast},
                         std::bind_front(measure_failover, lease_count));
  }
}

void run_etcd_growth(const BenchContext& bench) {
  BenchContext single_round = bench;
  single_round.round_count = 1;
  single_round.duration = bench.growth_duration;
  single_round.run_comparison(
      "etcd-growth: lock and unlock in a cluster at full load; pipeline 48; one round",
      {ServerKind::holdfast}, std::bind_front(measure_etcd_growth, single_round));
}

}  // namespace holdfast::bench
