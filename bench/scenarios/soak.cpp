// Runs nine phases of mixed load, each with the same key sizes, and a peak in the lease count after
// the fourth.
#include <array>
#include <cmath>
#include <thread>

#include <unistd.h>

#include "bench/scenarios/scenarios.hpp"
#include "bench/scenarios/soak_load.hpp"

namespace holdfast::bench {
namespace {

constexpr auto key_sizes = std::to_array<size_t>({16, 700, 48, 4000, 120, 1500, 300, 24});
constexpr Seconds min_iteration_duration = 50ms;
constexpr double max_cpu_fraction = 1.0 / 3;  // Of one core, for the server and this program.
constexpr size_t retained_lease_interval = 1000;

// The maximum resource usage observed in one phase.
struct ResourceUsage {
  double resident_memory = 0;
  double open_descriptors = 0;
  double directory_bytes = 0;

  void update_max(const ResourceUsage& other) {
    resident_memory = std::max(resident_memory, other.resident_memory);
    open_descriptors = std::max(open_descriptors, other.open_descriptors);
    directory_bytes = std::max(directory_bytes, other.directory_bytes);
  }

  // Returns the highest usage that counts as stable. The directory size oscillates with compaction,
  // so its tolerance is larger.
  ResourceUsage add_tolerance() const {
    return {resident_memory * 1.05 + 2e6, open_descriptors + 8, directory_bytes * 1.25 + 4e6};
  }
};

Program remove_cpu_pinning(Program program) {
  program.cpu = all_cpus;
  return program;
}

class SoakRun {
 public:
  SoakRun(const BenchContext& bench, const Program& program)
      : bench_(bench), server_(remove_cpu_pinning(program), {"--threads", "2"}) {
    for (size_t i = 0; i < retained_lease_interval; ++i) {
      peak_commands_.push_back(
          make_native_commands({"86400000", std::format("peak:{:03}{}", i, id_placeholder)}));
    }
    print_table_header({"Maximum during", "Ended at", "Resident memory", "Descriptors", "Directory",
                        "Final lease count"});
  }

  ResourceUsage run_phase() {
    for (const size_t key_bytes : key_sizes) {
      load_.set_key_bytes(key_bytes);
      const auto deadline = Clock::now() + bench_.soak_duration / (9.5 * key_sizes.size());
      do {
        run_iteration();
      } while (Clock::now() < deadline);
    }
    return report_phase(std::format("phase {}", ++phase_count_));
  }

  // The first of every `retained_lease_interval` consecutive leases is not released.
  ResourceUsage run_peak() {
    sweep_peak(peak_commands_, &LockCommands::lock);
    ResourceUsage max_usage = report_phase("ramp-up");
    sweep_peak(std::span(peak_commands_).subspan(1), &LockCommands::unlock);
    max_usage.update_max(report_phase("ramp-down"));
    return max_usage;
  }

  void check_retained_leases() {
    run_workload(server_, {{peak_commands_[0].renew}, get_retained_count(), IdOrder::sweep});
  }

  double get_cpu_fraction() const { return get_used_cpu() / (Clock::now() - start_time_); }

 private:
  size_t get_retained_count() const {
    return 10 * bench_.get_key_count() / retained_lease_interval;
  }
  Seconds get_used_cpu() const {
    return server_.get_cpu_time() + get_process_cpu_time(getpid()) - initial_cpu_;
  }

  void sweep_peak(std::span<const LockCommands> command_sets, Step LockCommands::* step) {
    constexpr size_t ids_per_iteration = 50;
    Workload workload{{}, ids_per_iteration, IdOrder::sweep, 1000, 4};
    for (const LockCommands& commands : command_sets) workload.steps.push_back(commands.*step);
    for (; workload.first_id < get_retained_count(); workload.first_id += ids_per_iteration) {
      run_workload(server_, workload);
      run_iteration();
    }
  }

  void run_iteration() {
    load_.run_iteration();
    max_usage_.update_max({get_process_resident_bytes(server_.pid()),
                           get_process_descriptor_count(server_.pid()),
                           get_directory_size_bytes(server_.directory())});
    const Seconds used = get_used_cpu();
    const Seconds iteration_cpu = used - std::exchange(accounted_cpu_, used);
    std::this_thread::sleep_until(
        iteration_start_time_ + std::max(min_iteration_duration, iteration_cpu / max_cpu_fraction));
    iteration_start_time_ = Clock::now();
  }

  ResourceUsage report_phase(const std::string& phase) {
    print_table_row({phase, std::format("{:.0f} s", Seconds(Clock::now() - start_time_).count()),
                     format_value(max_usage_.resident_memory, Unit::bytes),
                     format_value(max_usage_.open_descriptors, Unit::number),
                     format_value(max_usage_.directory_bytes, Unit::bytes),
                     format_value(server_.get_lease_count(), Unit::number)});
    return std::exchange(max_usage_, {});
  }

  const BenchContext& bench_;
  Server server_;
  MixedLoad load_{server_};
  std::vector<LockCommands> peak_commands_;
  ResourceUsage max_usage_;
  int phase_count_ = 0;
  Clock::time_point start_time_ = Clock::now();
  Clock::time_point iteration_start_time_ = start_time_;
  Seconds initial_cpu_ = get_process_cpu_time(getpid());
  Seconds accounted_cpu_{};
};

// Prints a row for each resource, and returns whether all of `usage` is within `limits`.
bool check_limits(const std::string& check_name, const ResourceUsage& usage,
                  const ResourceUsage& limits) {
  bool all_met = true;
  const auto check_limit = [&](const char* name, double ResourceUsage::* member, Unit unit) {
    const bool is_met = usage.*member <= limits.*member;
    print_table_row({std::format("{}: {}", check_name, name), format_value(usage.*member, unit),
                     format_value(limits.*member, unit), is_met ? "met" : "**missed**"});
    all_met = all_met && is_met;
  };
  check_limit("resident memory", &ResourceUsage::resident_memory, Unit::bytes);
  check_limit("descriptors", &ResourceUsage::open_descriptors, Unit::number);
  check_limit("directory", &ResourceUsage::directory_bytes, Unit::bytes);
  return all_met;
}

// The server must return 90% of the memory and disk space that the peak added.
ResourceUsage compute_limits_after_peak(const ResourceUsage& steady_state,
                                        const ResourceUsage& peak) {
  ResourceUsage limits = steady_state.add_tolerance();
  limits.update_max({std::lerp(steady_state.resident_memory, peak.resident_memory, 0.1), 0,
                     std::lerp(steady_state.directory_bytes, peak.directory_bytes, 0.1)});
  return limits;
}

}  // namespace

void run_soak(const BenchContext& bench) {
  const std::vector<Program> programs = bench.begin_scenario(
      std::format("soak: mixed load, and a peak of {} leases of which one in {} is retained",
                  format_count(10 * bench.get_key_count()), retained_lease_interval),
      {ServerKind::holdfast});
  if (programs.empty()) return;
  SoakRun soak(bench, programs[0]);
  const std::array before_peak{soak.run_phase(), soak.run_phase(), soak.run_phase(),
                               soak.run_phase()};
  const ResourceUsage peak = soak.run_peak();
  const std::array after_peak{soak.run_phase(), soak.run_phase(), soak.run_phase(),
                              soak.run_phase(), soak.run_phase()};
  soak.check_retained_leases();
  std::println("\nThe server and its load used {} of a core.\n",
               format_value(soak.get_cpu_fraction(), Unit::fraction));

  print_table_header({"", "Measured", "Limit", "Result"});
  const std::array results{check_limits("phase 4 is stable relative to phase 2", before_peak[3],
                                        before_peak[1].add_tolerance()),
                           check_limits("phase 9 is stable relative to phase 7", after_peak[4],
                                        after_peak[2].add_tolerance()),
                           check_limits("phase 9 has released the peak's resources", after_peak[4],
                                        compute_limits_after_peak(before_peak[3], peak))};
  if (bench.quick && bench.soak_duration < 1min) {
    std::println(
        "\nA smoke test is too short to reach a steady state, so a missed limit does not fail it.");
  } else if (std::ranges::contains(results, false)) {
    throw_error("resource usage exceeded a limit");
  }
}

}  // namespace holdfast::bench
