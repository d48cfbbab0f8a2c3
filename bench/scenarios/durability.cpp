#include <csignal>
#include <fstream>
#include <thread>

#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

constexpr const char* long_ttl_ms = "1800000";

Measurements measure_durable(const BenchContext& bench, size_t pipeline_depth,
                             const Program& program) {
  Server server(program, Persistence::sync_always);
  const LockCommands commands = select_fastest_commands(server, {long_ttl_ms});
  const Workload workload{
      {commands.lock, commands.unlock}, bench.get_key_count(), IdOrder::random, pipeline_depth};
  return make_load_measurements(run_workload(server, workload, bench.duration),
                                {.min_speedup = pipeline_depth == 1 ? 1 : 2});
}

Measurement measure_restart(const BenchContext& bench, const Program& program, int signal,
                            const char* name) {
  Server server(program);
  const LockCommands commands = select_fastest_commands(server);
  run_workload(server, {{commands.lock}, bench.get_key_count(), IdOrder::sweep});
  const auto start_time = server.restart(signal);
  run_steps(server, {commands.renew}, bench.get_key_count() - 1);
  const Seconds elapsed = Clock::now() - start_time;
  // Checks that no lease was lost.
  run_workload(server, {{commands.renew}, bench.get_key_count(), IdOrder::sweep});
  return {name, elapsed.count(), Unit::time, {.bound = 1}};
}

// The preloaded library blocks every fdatasync for as long as the stall file exists.
Measurements measure_stall(const BenchContext& bench, const Program& program) {
  const TemporaryDirectory directory(program.scratch_directory);
  const fs::path stall_file = directory.path() / "stall";
  Server server(program, {},
                {make_preload_variable(), "HOLDFAST_TEST_STALL_FILE=" + stall_file.string()});

  const size_t held_count = bench.get_key_count() / 100;
  const LockCommands churn_commands = select_fastest_commands(server);
  const LockCommands short_ttl_commands =
      select_fastest_commands(server, {short_ttl_ms, "lock:few########"});
  const LockCommands long_ttl_commands =
      select_fastest_commands(server, {long_ttl_ms, "lock:old########"});
  run_workload(server,
               {{short_ttl_commands.lock, long_ttl_commands.lock}, held_count, IdOrder::sweep});

  std::ofstream(stall_file).flush();
  Connection pending(server.port());
  pending.send(encode_request(make_command(long_ttl_commands.lock, held_count)));
  std::this_thread::sleep_for(50ms);  // Allows the sync of that LOCK to begin.
  const StringList names = {"short-TTL leases locked and unlocked", "short-TTL leases renewed",
                            "long-TTL leases renewed"};
  std::vector<WorkloadResult> results = run_workloads(
      server,
      {make_light_workload({{churn_commands.lock, churn_commands.unlock}, bench.get_key_count()}),
       make_light_workload({{short_ttl_commands.renew}, held_count}),
       make_light_workload({{long_ttl_commands.renew}, held_count})},
      bench.duration);
  if (pending.has_unread_bytes()) {
    throw_error("a LOCK with a long TTL received a reply while fdatasync was stalled");
  }
  fs::remove(stall_file);
  pending.expect_reply(reply_token);

  Measurements measurements;
  for (size_t i = 0; i < names.size(); ++i) {
    const Target target{.description = "no interruption"};
    const Seconds max_latency = results[i].latencies.get_quantile(1);
    measurements.push_back(
        {names[i] + ", operations per second", results[i].get_rate(), Unit::rate});
    measurements.push_back(
        {names[i] + ", maximum latency", max_latency.count(), Unit::max_time, target});
  }
  return measurements;
}

}  // namespace

void run_durable(const BenchContext& bench) {
  for (const size_t pipeline_depth : {48, 1}) {
    const auto title = std::format(
        "durable: lock with a 30-minute TTL and unlock, Redis with appendfsync always; pipeline {}",
        pipeline_depth);
    bench.run_comparison(title, {ServerKind::holdfast, ServerKind::redis},
                         std::bind_front(measure_durable, bench, pipeline_depth));
  }
}

void run_restart(const BenchContext& bench) {
  const auto title =
      std::format("restart: from exec to a renewal, with {} leases", bench.get_key_count());
  bench.run_comparison(title, {ServerKind::holdfast}, [&](const Program& program) -> Measurements {
    return {measure_restart(bench, program, SIGKILL, "after kill -9"),
            measure_restart(bench, program, SIGTERM, "after SIGTERM")};
  });
}

void run_stall(const BenchContext& bench) {
  BenchContext single_round = bench;
  single_round.round_count = 1;
  if (!bench.quick) single_round.duration = 10s;
  single_round.run_comparison(
      std::format("stall: fdatasync blocks for {} s; one round", single_round.duration.count()),
      {ServerKind::holdfast}, std::bind_front(measure_stall, single_round));
}

}  // namespace holdfast::bench
