#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

// redis-benchmark cannot pair a key with its owner, and counts nil as a success. The scenario
// therefore only locks, uses a key range large enough that nearly all keys are new, and checks the
// lease count afterwards.
Measurements measure_with_redis_benchmark(const fs::path& tool, int cpu, size_t pipeline_depth,
                                          size_t request_count, const Program& program) {
  Server server(program);
  StringList arguments =
      split(std::format("-h 127.0.0.1 -p {} -c 50 -n {} -P {} -r 2000000000 --csv", server.port(),
                        request_count, pipeline_depth),
            " ");
  arguments.insert(arguments.begin(), tool);
  const StringList lock =
      make_command(select_fastest_commands(server, {.key = "doc:__rand_int__"}).lock, 0);
  arguments.append_range(lock);
  const std::string output = run_and_capture_output(arguments, cpu);
  if (server.get_lease_count() < 0.99 * static_cast<double>(request_count)) {
    throw_error("fewer than 99% of {} requests acquired a lock", request_count);
  }

  // The fields are test, rps, and then in milliseconds average, minimum, p50, p95, p99, maximum.
  const StringList fields = split(split(output, "\n").back(), "\",\"");
  if (fields.size() < 8) throw_error("unexpected output from redis-benchmark: {:?}", output);
  return {{"requests per second", std::stod(fields[1]), Unit::rate},
          {"latency, p50", std::stod(fields[4]) / 1000, Unit::time},
          {"latency, p99", std::stod(fields[6]) / 1000, Unit::time}};
}

}  // namespace

void run_redis_benchmark(const BenchContext& bench) {
  const std::vector<fs::path> tools = find_on_path("redis-benchmark");
  if (tools.empty()) {
    std::println("\nSkipped redis-benchmark: it is not on PATH.");
    return;
  }
  const std::string version =
      split(run_and_capture_output({tools[0], "--version"}, bench.load_cpu), "\n").at(0);
  for (const size_t pipeline_depth : {48, 1}) {
    const size_t request_count = bench.scale_count(pipeline_depth == 1 ? 100'000 : 480'000);
    bench.run_comparison(
        std::format("{}: LOCK against SET NX PX; pipeline {}", version, pipeline_depth),
        {ServerKind::holdfast, ServerKind::redis, ServerKind::valkey},
        std::bind_front(measure_with_redis_benchmark, tools[0], bench.load_cpu, pipeline_depth,
                        request_count));
  }
}

}  // namespace holdfast::bench
