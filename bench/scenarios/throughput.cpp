#include <cmath>
#include <thread>

#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

constexpr size_t keys_per_request = 100;

// One MGET was measured to be faster than a GET or a SET IFEQ for each key.
constexpr const char* renew_batch_script = R"(
local call, owner, ttl = redis.call, ARGV[1], ARGV[2]
local renewed = call('mget', unpack(KEYS))
for i, key in ipairs(KEYS) do
  renewed[i] = renewed[i] == owner and call('pexpire', key, ttl) or 0
end
return renewed)";

Step make_batch_renewal(Server& server, const StringList& keys) {
  const std::string count = std::to_string(keys.size());
  Step step{{"MTOUCH", owner_pattern, "PX", short_ttl_ms, "KEYS", count},
            make_array_reply(keys.size(), reply_one)};
  if (!server.program().is_peer()) return append_arguments(step, keys);

  step.command = {"EVALSHA", load_script(server, renew_batch_script), count};
  return append_arguments(append_arguments(step, keys), {owner_pattern, short_ttl_ms});
}

}  // namespace

// Keeps the file writes of earlier grants from being attributed to the renewals that follow.
void wait_for_file_writes(const Server& server) {
  double written = -1;
  for (int attempt = 0; attempt < 20 && written != get_process_written_bytes(server.pid());
       ++attempt) {
    written = get_process_written_bytes(server.pid());
    std::this_thread::sleep_for(100ms);
  }
}

Workload prepare_renewal_workload(const BenchContext& bench, Server& server) {
  const LockCommands commands = select_fastest_commands(server);
  run_workload(server, {{commands.lock}, bench.get_key_count(), IdOrder::sweep});
  wait_for_file_writes(server);
  return {{commands.renew}, bench.get_key_count()};
}

void run_cycle(const BenchContext& bench) {
  const auto trial = [&](const Program& program) {
    Server server(program);
    const Workload workload{select_fastest_commands(server).make_cycle(), bench.get_key_count()};
    Measurements measurements =
        make_load_measurements(run_workload(server, workload, bench.duration), {.min_speedup = 4});
    if (program.is_holdfast_build()) {
      measurements.push_back(
          {"compactions during the round", server.get_compaction_count(), Unit::number});
    }
    return measurements;
  };
  bench.run_comparison("cycle: lock, renew, unlock; pipeline 48", all_kinds, trial,
                       "Lock, renew, unlock; pipeline 48");
}

void run_renew(const BenchContext& bench) {
  const auto title =
      std::format("renew: at random among {} leases; pipeline 48", bench.get_key_count());
  const auto trial = [&](const Program& program) {
    Server server(program);
    const Workload workload = prepare_renewal_workload(bench, server);
    const double written_before = get_process_written_bytes(server.pid());
    const double size_before = get_directory_size_bytes(server.directory());
    Measurements measurements =
        make_load_measurements(run_workload(server, workload, bench.duration), {.min_speedup = 5});
    if (program.is_holdfast_build()) {
      const double written = get_process_written_bytes(server.pid()) - written_before;
      const double directory_growth = get_directory_size_bytes(server.directory()) - size_before;
      measurements.push_back({"written to files", written, Unit::bytes, {.bound = 0}});
      measurements.push_back(
          {"data directory growth", directory_growth, Unit::bytes, {.bound = 0}});
    }
    return measurements;
  };
  bench.run_comparison(
      title, all_kinds, trial,
      std::format("Renew among {} leases; pipeline 48", format_count(bench.get_key_count())));
}

void run_fill(const BenchContext& bench) {
  const auto title = std::format("fill: acquire {} new locks; pipeline 48", bench.get_key_count());
  const auto trial = [&](const Program& program) {
    Server server(program);
    const Workload workload{
        {select_fastest_commands(server).lock}, bench.get_key_count(), IdOrder::sweep};
    const double resident_before = get_process_resident_bytes(server.pid());
    Measurements measurements =
        make_load_measurements(run_workload(server, workload), {.min_speedup = 4});
    if (program.kind == ServerKind::baseline) return measurements;
    server.control().call_and_expect({"DBSIZE"}, std::format(":{}\r\n", workload.id_count));
    // Allow each server to finish rehashing and to release unused memory.
    if (!bench.quick) std::this_thread::sleep_for(1s);
    const double bytes_per_lease =
        (get_process_resident_bytes(server.pid()) - resident_before) / server.get_lease_count();
    measurements.push_back({"resident memory per lease",
                            std::ceil(bytes_per_lease * 10) / 10,
                            Unit::bytes,
                            {.bound = 105}});
    return measurements;
  };
  bench.run_comparison(
      title, all_kinds, trial,
      std::format("Acquire {} new locks; pipeline 48", format_count(bench.get_key_count())));
}

void run_single(const BenchContext& bench) {
  const auto title =
      std::format("single: renew among {} leases; no pipeline", bench.get_key_count());
  const auto trial = [&](const Program& program) {
    Server server(program);
    Workload workload = prepare_renewal_workload(bench, server);
    workload.pipeline_depth = 1;
    return make_load_measurements(run_workload(server, workload, bench.duration),
                                  {.min_speedup = 1.15, .min_baseline_ratio = 0.9},
                                  {.min_speedup = 1});
  };
  bench.run_comparison(title, all_kinds, trial, "Renew; no pipeline");
}

void run_tls(const BenchContext& bench) {
  const auto trial = [&](const Program& program) {
    const TlsPort tls;
    Server server(program, tls.make_options(program));
    Workload workload{select_fastest_commands(server).make_cycle(), bench.get_key_count()};
    workload.endpoint = tls.endpoint();
    return make_load_measurements(run_workload(server, workload, bench.duration),
                                  {.min_speedup = 3});
  };
  bench.run_comparison("tls: lock, renew, unlock over TLS; pipeline 48",
                       {ServerKind::holdfast, ServerKind::redis}, trial);
}

void run_mtouch(const BenchContext& bench) {
  const auto title =
      std::format("mtouch: renew {} of {} leases per request, with a script on Redis; no pipeline",
                  keys_per_request, bench.get_key_count());
  bench.run_comparison(
      title, {ServerKind::holdfast, ServerKind::redis},
      [&](const Program& program) -> Measurements {
        Server server(program);
        const LockCommands commands = select_fastest_commands(server);
        StringList keys;
        Workload grants{{}, bench.get_key_count() / keys_per_request, IdOrder::sweep};
        for (size_t i = 0; i < keys_per_request; ++i) {
          keys.push_back(std::format("lock:{:02}:{}", i, id_placeholder));
          grants.steps.emplace_back(commands.lock).command[1] = keys.back();
        }
        run_workload(server, grants);
        const Workload workload{
            {make_batch_renewal(server, keys)}, grants.id_count, IdOrder::random, 1};
        const WorkloadResult result = run_workload(server, workload, bench.duration);
        const double per_cpu_second = keys_per_request / result.get_cpu_per_operation().count();
        return {{"leases per second", result.get_rate() * keys_per_request, Unit::rate},
                {"leases per second of server CPU", per_cpu_second, Unit::rate, {5, 3e6}}};
      });
}

}  // namespace holdfast::bench
