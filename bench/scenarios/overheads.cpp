// Measures the overhead that other enabled features add to exclusive leases.
#include <fstream>

#include "bench/http_poller.hpp"
#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

struct NamedWorkload {
  std::string name;
  std::function<Workload(Server&)> prepare;
};

NamedWorkload make_cycle_load(const BenchContext& bench, std::string name, size_t pipeline_depth) {
  return {std::move(name), [&bench, pipeline_depth](Server& server) {
            return Workload{select_fastest_commands(server).make_cycle(), bench.get_key_count(),
                            IdOrder::random, pipeline_depth};
          }};
}

using RunFunction = WorkloadResult (*)(const BenchContext&, const Program&, const NamedWorkload&);

WorkloadResult run_with_defaults(const BenchContext& bench, const Program& program,
                                 const NamedWorkload& load) {
  Server server(program);
  return run_workload(server, load.prepare(server), bench.duration);
}

WorkloadResult run_with_access_control(const BenchContext& bench, const Program& program,
                                       const NamedWorkload& load) {
  const std::string password = "only-for-the-benchmark";
  const TemporaryDirectory directory(program.scratch_directory);
  const fs::path acl_file = directory.path() / "users.acl";
  std::ofstream(acl_file) << std::format(
      "user default off\nuser app on >{0} ~job:* ~lock:* +@lease +@connection +info\n"
      "user monitor on >{0} +info\n",
      password);
  const int port = find_unused_port();
  Server server(program, {"--aclfile", acl_file, "--http-port", std::to_string(port)}, {},
                {"AUTH", "app", password});
  server.control().call_and_expect({"LOCK", "other", "owner"}, "-NOPERM<any>");
  const Workload workload = load.prepare(server);
  HttpPoller scraper({port, "monitor:" + password}, {{"", "/metrics", "holdfast_leases"}}, 1s);
  WorkloadResult result = run_workload(server, workload, bench.duration);
  scraper.finish();
  return result;
}

WorkloadResult run_with_features(const BenchContext& bench, const Program& program,
                                 const NamedWorkload& load) {
  Server server(program);
  const Step shared_lock =
      append_arguments(make_native_commands({"60000", "read:########"}).lock, {"SHARED"});
  run_workload(server, {{shared_lock}, 1000, IdOrder::sweep});
  run_steps(server, make_scripted_commands(server).make_cycle());
  const Step lock = make_native_commands({"60000", "queued"}).lock;
  run_steps(server, {lock});
  std::vector<Connection> idle_clients;
  for (size_t id = 1; id <= 100; ++id) {
    idle_clients.emplace_back(server.endpoint())
        .send(encode_request(make_command(make_blocking(lock), id)));
  }
  wait_for_waiter_count(server, "queued", idle_clients.size());
  idle_clients.emplace_back(server.endpoint())
      .call_and_expect({"SUBSCRIBE", "__keyspace@0__:queued"}, "<any>subscribe<any>:1\r\n");
  return run_workload(server, load.prepare(server), bench.duration);
}

// The two runs of a round are consecutive, and their order alternates between rounds.
void compare_with_defaults(const BenchContext& bench, std::string_view title,
                           const std::vector<NamedWorkload>& loads, RunFunction run_variant,
                           double max_loss) {
  bool is_defaults_first = false;
  bench.run_comparison(title, {ServerKind::holdfast}, [&](const Program& program) {
    is_defaults_first = !is_defaults_first;
    Measurements measurements;
    for (const NamedWorkload& load : loads) {
      WorkloadResult defaults =
          is_defaults_first ? run_with_defaults(bench, program, load) : WorkloadResult{};
      const WorkloadResult variant = run_variant(bench, program, load);
      if (!is_defaults_first) defaults = run_with_defaults(bench, program, load);
      const double loss = 1 - variant.get_rate() / defaults.get_rate();
      const double added_cpu =
          variant.get_cpu_per_operation() / defaults.get_cpu_per_operation() - 1;
      measurements.push_back(
          {load.name + ": operations per second without", defaults.get_rate(), Unit::rate});
      measurements.push_back(
          {load.name + ": operations per second with", variant.get_rate(), Unit::rate});
      measurements.push_back(
          {load.name + ": throughput loss", loss, Unit::fraction, {.bound = max_loss}});
      measurements.push_back({load.name + ": added server CPU", added_cpu, Unit::fraction});
    }
    return measurements;
  });
}

}  // namespace

void run_features(const BenchContext& bench) {
  compare_with_defaults(
      bench,
      "features: exclusive leases with shared leases, waiters, a subscriber and scripts on "
      "other keys",
      {make_cycle_load(bench, "cycle, pipeline 48", 48)}, run_with_features, 0.03);
}

void run_guarded(const BenchContext& bench) {
  const NamedWorkload renewals{"renew, pipeline 48",
                               std::bind_front(prepare_renewal_workload, std::cref(bench))};
  compare_with_defaults(bench, "guarded: with a password, key patterns and a scrape every second",
                        {make_cycle_load(bench, "cycle, pipeline 48", 48), renewals,
                         make_cycle_load(bench, "cycle, no pipeline", 1)},
                        run_with_access_control, 0.05);
}

}  // namespace holdfast::bench
