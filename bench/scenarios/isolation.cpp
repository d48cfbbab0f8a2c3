// Measures whether one client's input delays another client's renewals. The inputs are in
// bench/isolation/.
#include <algorithm>

#include "bench/isolation/input_run.hpp"
#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

constexpr Seconds renewal_latency_target = 250ms;

isolation::Inputs make_isolation_inputs() {
  using namespace isolation;
  Inputs inputs;
  for (const auto make_inputs : {make_command_inputs, make_removal_inputs, make_pubsub_inputs,
                                 make_connection_inputs, make_memory_inputs, make_io_inputs}) {
    inputs.append_range(make_inputs());
  }
  return inputs;
}

// Makes a server's text safe for one cell of a Markdown table.
std::string format_cell_text(std::string text) {
  constexpr size_t max_length = 220;
  std::ranges::replace_if(text, [](char c) { return c == '|' || c == '\n' || c == '\r'; }, ' ');
  return text.size() <= max_length ? text : text.substr(0, max_length) + "...";
}

std::string format_outcome(const isolation::RunResult& result) {
  StringList parts;
  if (!result.failure.empty()) parts.push_back("**FAILED**: " + format_cell_text(result.failure));
  if (result.progress < 1)
    parts.push_back(std::format("stopped at {:.0f}%", result.progress * 100));
  if (!result.refusal.empty()) parts.push_back(format_cell_text(result.refusal));
  if (parts.empty()) parts.emplace_back("completed");
  for (const std::string& note : result.notes) parts.push_back(format_cell_text(note));
  return join(parts, "; ");
}

// Prints one row for each run, and keeps the totals.
class IsolationTable {
 public:
  IsolationTable() {
    print_table_header({"Input", "Threads", "Size", "Worst renewal", "Lease", "Duration",
                        "Relative to 1×", "Peak memory", "Allowance", "Outcome"});
  }

  // Runs `input` at each selected size.
  void add_rows(const BenchContext& bench, const Program& program, const isolation::Input& input,
                size_t thread_count) {
    std::optional<Seconds> base_duration;
    for (const std::string& size : bench.isolation_sizes) {
      const isolation::RunParameters parameters{
          thread_count, std::stoul(size) * (bench.quick ? 10 : 100), bench.input_duration};
      const isolation::RunResult result = run_input(program, input, parameters);
      std::string duration_ratio;
      if (result.duration && result.failure.empty()) {
        const Seconds full_duration = *result.duration / result.progress;
        if (size == "1") {
          base_duration = full_duration;
        } else if (base_duration) {
          duration_ratio = std::format("{}{:.1f}×", result.progress < 1 ? "about " : "",
                                       full_duration / *base_duration);
        }
      }
      const auto allowance = static_cast<double>(compute_memory_allowance(input, parameters));
      const bool is_slow = result.max_renewal_latency >= renewal_latency_target;
      const bool is_over_allowance = result.peak_resident_bytes > allowance;
      print_table_row(
          {input.name, std::to_string(thread_count), size + "×",
           mark_if(is_slow, format_value(result.max_renewal_latency.count(), Unit::time)),
           result.has_lost_lease ? "**lost**" : "kept",
           result.duration ? format_value(result.duration->count(), Unit::time) : "",
           duration_ratio,
           mark_if(is_over_allowance, format_value(result.peak_resident_bytes, Unit::bytes)),
           format_value(allowance, Unit::bytes), format_outcome(result)});
      ++run_count_;
      slow_count_ += is_slow ? 1 : 0;
      over_allowance_count_ += is_over_allowance ? 1 : 0;
      failure_count_ += result.has_lost_lease || !result.failure.empty() ? 1 : 0;
      max_latency_ = std::max(max_latency_, result.max_renewal_latency);
    }
  }

  void print_summary() const {
    std::println(
        "\nOf {} runs, {} failed or lost a lease, {} had a renewal of {:.0f} ms or more, and {} "
        "exceeded the memory allowance. The worst renewal took {}.",
        run_count_, failure_count_, slow_count_, renewal_latency_target / 1ms,
        over_allowance_count_, format_value(max_latency_.count(), Unit::time));
  }
  size_t failure_count() const { return failure_count_; }

 private:
  static std::string mark_if(bool is_missed, const std::string& text) {
    return is_missed ? "**" + text + "**" : text;
  }

  size_t run_count_ = 0;
  size_t slow_count_ = 0;
  size_t over_allowance_count_ = 0;
  size_t failure_count_ = 0;
  Seconds max_latency_{};
};

}  // namespace

StringList get_isolation_input_names() {
  StringList names;
  for (const isolation::Input& input : make_isolation_inputs()) names.push_back(input.name);
  return names;
}

// A reference's failures are reported, but do not fail the scenario.
void run_isolation(const BenchContext& bench) {
  isolation::Inputs inputs = make_isolation_inputs();
  std::erase_if(inputs, [&](const isolation::Input& input) {
    return !bench.isolation_inputs.empty() &&
           !std::ranges::contains(bench.isolation_inputs, input.name);
  });
  size_t failure_count = 0;
  for (const Program& program : bench.begin_scenario(
           "isolation: each input beside a holder on each worker, who renews a 1 s lease every "
           "10 ms; one round; missed targets are bold",
           {ServerKind::holdfast, ServerKind::reference})) {
    std::println("{}:\n", program.name);
    IsolationTable table;
    for (const isolation::Input& input : inputs) {
      for (const std::string& thread_count : bench.isolation_thread_counts) {
        table.add_rows(bench, program, input, std::stoul(thread_count));
      }
    }
    table.print_summary();
    std::println();
    if (program.kind == ServerKind::holdfast) failure_count = table.failure_count();
  }
  if (failure_count > 0) throw_error("{} runs failed or lost a lease", failure_count);
}

}  // namespace holdfast::bench
