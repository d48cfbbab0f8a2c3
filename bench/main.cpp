#include <algorithm>
#include <array>
#include <iostream>
#include <ranges>

#include <CLI/CLI.hpp>

#include "bench/baseline_server.hpp"
#include "bench/chart.hpp"
#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

enum class RunPolicy : uint8_t { by_default, when_named };

struct Scenario {
  const char* name;
  void (*run)(const BenchContext&);
  RunPolicy run_policy = RunPolicy::by_default;
};

constexpr auto scenarios = std::to_array<Scenario>({
    {"cycle", run_cycle},
    {"renew", run_renew},
    {"fill", run_fill},
    {"single", run_single},
    {"idle", run_idle},
    {"pauses", run_pauses},
    {"redis-benchmark", run_redis_benchmark},
    {"durable", run_durable},
    {"restart", run_restart},
    {"stall", run_stall},
    {"hotkey", run_hotkey},
    {"handoff", run_handoff},
    {"crowd", run_contention_scaling},
    {"mtouch", run_mtouch},
    {"dropin", run_dropin},
    {"reentrant", run_reentrant},
    {"sorted", run_sorted},
    {"script-renew", run_script_renew},
    {"objects", run_objects},
    {"features", run_features},
    {"guarded", run_guarded},
    {"tls", run_tls},
    {"tls-handshake", run_tls_handshake},
    {"connections", run_connections},
    {"status", run_status},
    {"cluster", run_cluster},
    {"failover", run_failover},
    {"etcd-growth", run_etcd_growth, RunPolicy::when_named},
    {"isolation", run_isolation, RunPolicy::when_named},
    {"matrix", run_matrix, RunPolicy::when_named},
    {"soak", run_soak, RunPolicy::when_named},
});

// Valkey also installs a redis-server, so an executable is accepted only if its --version output
// begins with `peer.name`.
void add_peer(BenchContext& bench, Program peer, const std::string& executable_name) {
  for (const fs::path& path : find_on_path(executable_name)) {
    const StringList version = split(run_and_capture_output({path, "--version"}, peer.cpu), " ");
    if (version.size() < 3 || version[0] != peer.name) continue;
    peer.name += ' ' + version[2].substr(std::string_view("v=").size());
    peer.path = path;
    Server server(peer);
    std::println("- {}, persistence off: {}", peer.name,
                 format_command_names(select_fastest_commands(server)));
    bench.programs.push_back(peer);
    return;
  }
  std::println("- {} is skipped: {} is not on PATH", peer.name, executable_name);
}

void add_programs(BenchContext& bench, const StringList& servers, const fs::path& holdfast,
                  const fs::path& own_executable, int cpu) {
  const auto is_selected = [&](const char* name) { return std::ranges::contains(servers, name); };
  const fs::path scratch_directory = own_executable.parent_path();
  if (is_selected("holdfast")) {
    if (!fs::exists(holdfast)) {
      throw_error("{} does not exist: build it, or pass --holdfast", holdfast.string());
    }
    bench.programs.push_back(
        {ServerKind::holdfast, "Holdfast", fs::absolute(holdfast), cpu, scratch_directory});
    std::println("- Holdfast, default settings, journal on: {}",
                 format_command_names(make_native_commands()));
  }
  if (is_selected("redis")) {
    add_peer(bench, {ServerKind::redis, "Redis", {}, cpu, scratch_directory}, "redis-server");
  }
  if (is_selected("valkey")) {
    add_peer(bench, {ServerKind::valkey, "Valkey", {}, cpu, scratch_directory}, "valkey-server");
  }
  if (is_selected("baseline") || is_selected("floor")) {
    bench.programs.push_back(
        {ServerKind::baseline, "baseline", own_executable, cpu, scratch_directory});
    std::println("- baseline: replies `:1` to each request without parsing it");
  }
}

// Adds each of `paths` as a reference, with the same CPU and scratch directory as Holdfast.
void add_references(BenchContext& bench, const StringList& paths) {
  if (paths.empty()) return;
  if (bench.programs.empty() || bench.programs[0].kind != ServerKind::holdfast) {
    throw_error("--compare requires holdfast in --servers");
  }
  for (const auto& [index, path] : std::views::enumerate(paths)) {
    Program reference = bench.programs[0];
    reference.kind = ServerKind::reference;
    reference.name = std::format("reference {}", index + 1);
    reference.path = fs::absolute(path);
    std::println("- {}: {}, with the same settings as Holdfast", reference.name, path);
    bench.programs.push_back(std::move(reference));
  }
}

void add_compare_option(CLI::App& app, StringList& reference_paths) {
  app.add_option("--compare", reference_paths,
                 "Another Holdfast executable to run in cycle, renew, fill and single, which "
                 "report the difference in server CPU per operation, and in isolation and "
                 "tls-handshake (repeatable)")
      ->type_name("PATH")
      ->allow_extra_args(false)
      ->check(CLI::ExistingFile);
}

void print_methodology(const BenchContext& bench, int server_cpu) {
  std::print(
      "\nServer on CPU {}, load on CPU {}. Medians of {} alternating rounds of {} s, each on a\n"
      "fresh server. Unless a title says otherwise: 50 connections, 16-byte keys, 36-byte owners,\n"
      "30 s TTLs. Round-trip times are for a whole pipeline. Where the load generator is nearly\n"
      "100% busy, it may be the bottleneck rather than the server.\n",
      server_cpu, bench.load_cpu, bench.round_count, bench.duration.count());
  if (bench.quick) {
    std::println("\n**A smoke test at tiny sizes: the results are not meaningful.**");
  }
}

// A failed scenario does not stop the others, but it makes the exit status 1.
int run_scenarios(const BenchContext& bench, const StringList& selected_scenarios) {
  int status = 0;
  for (const Scenario& scenario : scenarios) {
    if (!std::ranges::contains(selected_scenarios, scenario.name)) continue;
    try {
      scenario.run(bench);
    } catch (const std::exception& error) {
      throw_if_interrupted();
      std::println("**FAILED** {}: {}", scenario.name, error.what());
      status = 1;
    }
  }
  return status;
}

void add_scenario_option(CLI::App& app, StringList& selected_scenarios) {
  StringList names;
  std::string help = "Scenarios to run. By default all except:";
  for (const Scenario& scenario : scenarios) {
    names.emplace_back(scenario.name);
    if (scenario.run_policy == RunPolicy::by_default) {
      selected_scenarios.emplace_back(scenario.name);
    } else {
      help += std::format(" {}", scenario.name);
    }
  }
  app.add_option("scenarios", selected_scenarios, help)->check(CLI::IsMember(names));
}

CLI::Option* add_list_option(CLI::App& app, const char* name, StringList& list,
                             const std::string& help) {
  return app.add_option(name, list, help + ", separated by commas; all by default")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void add_isolation_options(CLI::App& app, BenchContext& bench) {
  add_list_option(app, "--inputs", bench.isolation_inputs, "Inputs for the isolation scenario")
      ->check(CLI::IsMember(get_isolation_input_names()));
  add_list_option(app, "--sizes", bench.isolation_sizes, "Multiples of each input's size")
      ->check(CLI::IsMember(bench.isolation_sizes));
  add_list_option(app, "--threads", bench.isolation_thread_counts,
                  "Server thread counts for the isolation scenario")
      ->check(CLI::IsMember(bench.isolation_thread_counts));
  app.add_option_function<double>(
         "--input-seconds", [&bench](double seconds) { bench.input_duration = Seconds(seconds); },
         "Time after which the isolation scenario stops an input that is making progress")
      ->default_str(std::format("{}", bench.input_duration.count()))
      ->check(CLI::Range(0.1, 600.0));
}

int run_command_line(int argc, char** argv) {
  const fs::path own_executable = fs::read_symlink("/proc/self/exe");
  std::string holdfast = own_executable.parent_path() / "holdfast";
  StringList servers = {"holdfast", "redis", "valkey", "baseline"};
  StringList selected_scenarios;
  StringList reference_paths;
  std::string chart;
  std::vector<ChartPanel> chart_panels;
  BenchContext bench{.chart_panels = &chart_panels};
  double seconds = bench.duration.count();
  double soak_minutes = bench.soak_duration / 1min;
  double growth_minutes = bench.growth_duration / 1min;
  int baseline_port = 0;

  CLI::App app("Measures Holdfast against the Redis and Valkey on PATH, and prints Markdown.");
  add_scenario_option(app, selected_scenarios);
  app.add_option("--holdfast", holdfast,
                 "Path of the server; by default holdfast in this program's directory");
  add_compare_option(app, reference_paths);
  add_list_option(app, "--servers", servers, "Servers to measure (floor is an alias of baseline)")
      ->check(CLI::IsMember({"holdfast", "redis", "valkey", "baseline", "floor"}));
  app.add_option("--rounds", bench.round_count, "Number of rounds; the median is reported")
      ->capture_default_str()
      ->check(CLI::Range(1, 99));
  // In a round above 20 s, leases with a 30 s TTL could expire before they are renewed.
  app.add_option("--seconds", seconds, "Duration of a timed round")
      ->capture_default_str()
      ->check(CLI::Range(0.01, 20.0));
  app.add_flag("--quick", bench.quick, "Smoke test: one short round at 1% of the size");
  app.add_option("--chart", chart,
                 "Write the throughput of cycle, renew, fill and single to this SVG file");
  add_list_option(app, "--commands", bench.matrix_commands,
                  "Commands for the matrix scenario, such as lock,get");
  add_list_option(app, "--variations", bench.matrix_variations,
                  "Variations for the matrix scenario")
      ->check(CLI::IsMember(get_matrix_variation_names()));
  add_isolation_options(app, bench);
  app.add_option("--soak-minutes", soak_minutes, "Approximate duration of the soak scenario")
      ->capture_default_str()
      ->check(CLI::Range(0.01, 1200.0));
  app.add_option("--growth-minutes", growth_minutes, "Duration of the etcd-growth scenario")
      ->capture_default_str()
      ->check(CLI::Range(0.01, 1200.0));
  app.add_option("--serve-floor", baseline_port)->group("");
  CLI11_PARSE(app, argc, argv);
  if (baseline_port != 0) run_baseline_server(baseline_port);
  if (bench.quick && app.count("--rounds") == 0) bench.round_count = 1;
  if (bench.quick && app.count("--seconds") == 0) seconds = 0.1;
  if (bench.quick && app.count("--soak-minutes") == 0) soak_minutes = 0.03;
  if (bench.quick && app.count("--growth-minutes") == 0) growth_minutes = 0.03;
  if (bench.quick && app.count("--sizes") == 0) bench.isolation_sizes = {"1"};
  if (bench.quick && app.count("--threads") == 0) bench.isolation_thread_counts = {"2"};
  bench.duration = Seconds(seconds);
  bench.soak_duration = soak_minutes * 1min;
  bench.growth_duration = growth_minutes * 1min;

  const std::vector<int>& cpus = get_allowed_cpus();
  bench.load_cpu = cpus.back();
  pin_to_cpu(bench.load_cpu);
  raise_descriptor_limit();
  install_signal_handlers();
  add_programs(bench, servers, holdfast, own_executable, cpus.front());
  add_references(bench, reference_paths);
  print_methodology(bench, cpus.front());
  const int status = run_scenarios(bench, selected_scenarios);
  if (!chart.empty()) write_chart(chart_panels, chart);
  return status;
}

}  // namespace
}  // namespace holdfast::bench

int main(int argc, char** argv) {
  try {
    return holdfast::bench::run_command_line(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "holdfast-bench: " << error.what() << '\n';
    return 1;
  }
}
