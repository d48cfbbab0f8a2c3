#include "bench/report.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace holdfast::bench {
namespace {

constexpr const char* cpu_row_name = "server CPU per operation";

// The values of one measurement, in the order of the rounds.
struct Cell {
  std::vector<double> values;

  void add(double value) { values.push_back(value); }
  double get_median() const {
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
  }
  double get_reported_value(Unit unit) const {
    return unit == Unit::max_time ? std::ranges::max(values) : get_median();
  }

  std::string format_text(Unit unit) const {
    if (values.empty()) return "";
    if (unit != Unit::max_time || values.size() == 1) {
      return format_value(get_reported_value(unit), unit);
    }
    return std::format("{} (median {})", format_value(get_reported_value(unit), unit),
                       format_value(get_median(), unit));
  }
};

struct Row {
  Measurement measurement;
  std::vector<Cell> cells;  // One per program.
};

// Holdfast's value in a row, and its ratios to the values of the other programs.
struct Comparison {
  std::optional<double> holdfast_value;
  std::optional<double> speedup;
  std::optional<double> baseline_ratio;
};

Comparison compare_row(const Row& row, const std::vector<Program>& programs) {
  const Unit unit = row.measurement.unit;
  Comparison comparison;
  for (size_t i = 0; i < programs.size(); ++i) {
    if (row.cells[i].values.empty()) continue;
    const double value = row.cells[i].get_reported_value(unit);
    if (programs[i].kind == ServerKind::holdfast) {
      comparison.holdfast_value = value;  // It is in column 0.
    }
    if (!comparison.holdfast_value || unit >= Unit::fraction) continue;
    const double ratio = unit == Unit::rate ? *comparison.holdfast_value / value
                                            : value / *comparison.holdfast_value;
    if (programs[i].is_peer()) {
      comparison.speedup = std::min(ratio, comparison.speedup.value_or(ratio));
    }
    if (programs[i].kind == ServerKind::baseline) comparison.baseline_ratio = ratio;
  }
  return comparison;
}

std::string format_target_results(const Measurement& measurement, const Comparison& comparison) {
  const auto& [holdfast_value, speedup, baseline_ratio] = comparison;
  const Target& target = measurement.target;
  std::string text = target.description;
  const auto add = [&](const std::string& goal, bool is_measured, bool is_met) {
    text += std::format("{}{}", text.empty() ? "" : "; ", goal);
    if (is_measured) text += is_met ? ": met" : ": **missed**";
  };
  if (target.min_speedup) {
    add(std::format("≥ {}×", *target.min_speedup), speedup.has_value(),
        speedup >= target.min_speedup);
  }
  if (target.bound) {
    const bool is_lower_bound = measurement.unit == Unit::rate;
    add((is_lower_bound ? "≥ " : "≤ ") + format_value(*target.bound, measurement.unit),
        holdfast_value.has_value(),
        is_lower_bound ? holdfast_value >= target.bound : holdfast_value <= target.bound);
  }
  if (target.min_baseline_ratio && baseline_ratio) {
    add(std::format("≥ {:.0f}% of the baseline, at {:.0f}%", *target.min_baseline_ratio * 100,
                    *baseline_ratio * 100),
        true, baseline_ratio >= target.min_baseline_ratio);
  }
  return text;
}

void print_table(const std::vector<Row>& rows, const std::vector<Program>& programs) {
  const bool has_speedup_column =
      programs[0].kind == ServerKind::holdfast && std::ranges::any_of(programs, &Program::is_peer);
  StringList columns = {""};
  for (const Program& program : programs) columns.push_back(program.name);
  if (has_speedup_column) columns.emplace_back("Speedup over the best peer");
  columns.emplace_back("Target");
  print_table_header(columns);
  for (const Row& row : rows) {
    const Comparison comparison = compare_row(row, programs);
    StringList cells = {row.measurement.name};
    for (const Cell& cell : row.cells) cells.push_back(cell.format_text(row.measurement.unit));
    if (has_speedup_column) {
      cells.push_back(comparison.speedup ? std::format("{:.2f}×", *comparison.speedup) : "");
    }
    cells.push_back(format_target_results(row.measurement, comparison));
    print_table_row(cells);
  }
}

// Prints Holdfast's server CPU per operation relative to each reference in `programs`. The
// percentages per round pair runs that are close in time, and their range shows the noise.
void print_reference_comparisons(const std::vector<Row>& rows,
                                 const std::vector<Program>& programs) {
  const auto cpu_row = std::ranges::find_if(
      rows, [](const Row& row) { return row.measurement.name == cpu_row_name; });
  if (cpu_row == rows.end()) return;
  const auto compute_percent_change = [](double value, double reference_value) {
    return (value / reference_value - 1) * 100;
  };
  const Cell& holdfast = cpu_row->cells[0];
  for (const auto& [program, reference] : std::views::zip(programs, cpu_row->cells)) {
    if (program.kind != ServerKind::reference) continue;
    const Cell changes{
        std::views::zip_transform(compute_percent_change, holdfast.values, reference.values) |
        std::ranges::to<std::vector>()};
    const auto [min_change, max_change] = std::ranges::minmax(changes.values);
    std::println(
        "\nServer CPU per operation, Holdfast against {}: **{:+.1f}%** "
        "(per round: median {:+.1f}%, range {:+.1f}% to {:+.1f}%).",
        program.name, compute_percent_change(holdfast.get_median(), reference.get_median()),
        changes.get_median(), min_change, max_change);
  }
  std::fflush(stdout);
}

Measurements run_trial(const Trial& trial, const Program& program) {
  try {
    return trial(program);
  } catch (const std::exception& error) {
    throw_error("{}: {}", program.name, error.what());
  }
}

}  // namespace

std::string format_value(double value, Unit unit) {
  switch (unit) {
    case Unit::rate:
      if (value >= 1e6) return std::format("{:.2f}M", value / 1e6);
      return value >= 1e3 ? std::format("{:.1f}k", value / 1e3) : std::format("{:.0f}", value);
    case Unit::time:
    case Unit::max_time:
      if (value >= 1) return std::format("{:.2f} s", value);
      if (value >= 1e-3) return std::format("{:.2f} ms", value * 1e3);
      if (value >= 1e-6) return std::format("{:.2f} µs", value * 1e6);
      return std::format("{:.0f} ns", value * 1e9);
    case Unit::bytes:
      return value >= 1e6 ? std::format("{:.1f} MB", value / 1e6) : std::format("{:.6g} B", value);
    case Unit::fraction:
      return std::format("{:.1f}%", value * 100);
    case Unit::number:
      break;
  }
  return std::abs(value) < 1000 ? std::format("{:.3g}", value) : std::format("{:.0f}", value);
}

std::string format_count(size_t count) {
  if (count % 1'000'000 == 0) return std::format("{}M", count / 1'000'000);
  return count % 1000 == 0 ? std::format("{}k", count / 1000) : std::to_string(count);
}

void print_table_row(const StringList& cells) {
  for (const std::string& cell : cells) std::print("| {} ", cell);
  std::println("|");
  std::fflush(stdout);
}

void print_table_header(const StringList& columns) {
  print_table_row(columns);
  StringList separator(columns.size(), "--:");
  separator[0] = "---";
  if (columns.back() == "Target" || columns.back() == "Outcome") separator.back() = "---";
  print_table_row(separator);
}

std::vector<Program> BenchContext::begin_scenario(std::string_view title,
                                                  std::initializer_list<ServerKind> kinds) const {
  std::println("\n### {}\n", title);
  std::vector<Program> participants = programs;
  std::erase_if(participants, [&](const Program& candidate) {
    return !std::ranges::contains(kinds, candidate.kind);
  });
  if (participants.empty()) std::println("Skipped: none of this scenario's servers is selected.");
  std::fflush(stdout);
  return participants;
}

void BenchContext::run_comparison(std::string_view title, std::initializer_list<ServerKind> kinds,
                                  const Trial& trial, std::string_view chart_title) const {
  const std::vector<Program> participants = begin_scenario(title, kinds);
  if (participants.empty()) return;

  std::vector<Row> rows;
  for (int round = 0; round < round_count; ++round) {
    for (size_t index = 0; index < participants.size(); ++index) {
      // The order rotates, so that no program runs first in every round.
      const size_t column = (index + round) % participants.size();
      for (const Measurement& measurement : run_trial(trial, participants[column])) {
        auto row = std::ranges::find(rows, measurement.name,
                                     [](Row& candidate) { return candidate.measurement.name; });
        if (row == rows.end()) {
          row = rows.insert(row, {measurement, std::vector<Cell>(participants.size())});
        }
        row->cells[column].add(measurement.value);
      }
    }
  }
  print_table(rows, participants);
  print_reference_comparisons(rows, participants);
  if (chart_title.empty()) return;
  ChartPanel& panel = chart_panels->emplace_back(ChartPanel{std::string(chart_title)});
  for (size_t i = 0; i < participants.size(); ++i) {
    panel.bars.push_back({participants[i], rows[0].cells[i].get_median()});
  }
}

Measurements make_load_measurements(WorkloadResult result, const Target& rate_target,
                                    const Target& p99_target) {
  return {{"operations per second", result.get_rate(), Unit::rate, rate_target},
          {"round trip, p50", result.latencies.get_quantile(0.5).count(), Unit::time},
          {"round trip, p99", result.latencies.get_quantile(0.99).count(), Unit::time, p99_target},
          {cpu_row_name, result.get_cpu_per_operation().count(), Unit::time},
          {"load generator busy", result.generator_cpu / result.elapsed, Unit::fraction}};
}

}  // namespace holdfast::bench
