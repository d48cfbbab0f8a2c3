#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "bench/load_generator.hpp"

namespace holdfast::bench {

enum class Unit : uint8_t {
  rate,      // Per second. The only unit in which higher is better.
  time,      // Seconds.
  max_time,  // Seconds. The maximum of all rounds is reported, not the median.
  bytes,
  fraction,  // A fraction of 1. This unit and the next are not compared with the peers.
  number,    // A count or a ratio.
};

struct Target {
  std::optional<double> min_speedup;  // Relative to the best peer.
  std::optional<double> bound;        // On Holdfast's value: a minimum for a rate, else a maximum.
  std::string description;            // For a target that is not numeric.
  std::optional<double> min_baseline_ratio;
};

struct Measurement {
  std::string name;
  double value;
  Unit unit;
  Target target;
};
using Measurements = std::vector<Measurement>;

// Runs one round on one program. Measurements are matched across programs by name.
using Trial = std::function<Measurements(const Program&)>;

// The first row of a table, as drawn in the chart.
struct ChartPanel {
  struct Bar {
    Program program;
    double rate;
  };
  std::string title;
  std::vector<Bar> bars;
};

struct BenchContext {
  std::vector<Program> programs;
  int load_cpu = 0;
  int round_count = 3;
  Seconds duration = 1.5s;
  bool quick = false;
  StringList matrix_commands;  // Empty selects all commands.
  StringList matrix_variations;
  StringList isolation_inputs;  // Empty selects all inputs.
  StringList isolation_sizes = {"1", "10"};
  StringList isolation_thread_counts = {"1", "2"};
  Seconds input_duration = 4s;  // The time after which an input that makes progress is stopped.
  Seconds soak_duration = 20min;
  Seconds growth_duration = 10min;
  std::vector<ChartPanel>* chart_panels = nullptr;

  size_t scale_count(size_t count) const { return quick ? count / 100 : count; }
  size_t get_key_count() const { return scale_count(1'000'000); }

  // Runs `trial` on the programs of the given `kinds` in alternating rounds, and prints a table. If
  // `chart_title` is not empty, the table's first row is also added to the chart.
  void run_comparison(std::string_view title, std::initializer_list<ServerKind> kinds,
                      const Trial& trial, std::string_view chart_title = {}) const;

  // Prints `title` and returns the programs of the given `kinds`. Prints a notice if there are
  // none.
  std::vector<Program> begin_scenario(std::string_view title,
                                      std::initializer_list<ServerKind> kinds) const;
};

std::string format_value(double value, Unit unit);
std::string format_count(size_t count);  // For example 10, 10k or 10M.
// Prints the header and separator lines of a Markdown table. Numeric columns are right-aligned.
void print_table_header(const StringList& columns);
void print_table_row(const StringList& cells);

// Returns the throughput, latency and CPU rows that most tables share.
Measurements make_load_measurements(WorkloadResult result, const Target& rate_target,
                                    const Target& p99_target = {});

}  // namespace holdfast::bench
