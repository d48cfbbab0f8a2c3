#include "bench/scenarios/matrix_report.hpp"

#include <algorithm>

namespace holdfast::bench {
namespace {

constexpr size_t max_listed_rows = 10;

std::string format_time(Seconds time) { return format_value(time.count(), Unit::time); }
std::string format_ratio(double ratio) { return std::format("{:.{}f}", ratio, ratio < 2 ? 2 : 1); }

const MatrixCost* find_cost(const MatrixCosts& costs, const std::string& job,
                            std::string_view variation) {
  const auto found = std::ranges::find_if(costs, [&](const MatrixCost& cost) {
    return cost.job == job && cost.variation == variation;
  });
  return found == costs.end() ? nullptr : &*found;
}

}  // namespace

void print_speedups(const MatrixCosts& costs, const StringList& names) {
  std::println(
      "\nCPU per pass in the base variation, then the ratio of Redis's CPU to Holdfast's:\n");
  StringList columns = {"", "Holdfast", "Redis"};
  columns.append_range(names);
  print_table_header(columns);
  for (const MatrixCost& base : costs) {
    if (base.variation != names[0]) break;
    StringList cells = {base.job, format_time(base.holdfast_cpu), format_time(base.redis_cpu)};
    for (const std::string& name : names) {
      const MatrixCost* cost = find_cost(costs, base.job, name);
      cells.push_back(cost != nullptr ? format_ratio(cost->get_speedup()) : "");
    }
    print_table_row(cells);
  }
}

void print_worst_cells(MatrixCosts costs) {
  std::print(
      "\nHoldfast uses more CPU than Redis in {} of {} cells. The worst cell of the worst "
      "rows:\n\n",
      std::ranges::count_if(costs, [](const MatrixCost& cost) { return cost.get_speedup() < 1; }),
      costs.size());
  std::ranges::sort(costs, {}, &MatrixCost::get_speedup);
  print_table_header({"", "Variation", "Holdfast", "Redis", "Ratio"});
  StringList listed;
  for (const MatrixCost& cost : costs) {
    if (listed.size() == max_listed_rows || std::ranges::contains(listed, cost.job)) continue;
    listed.push_back(cost.job);
    print_table_row({cost.job, cost.variation, format_time(cost.holdfast_cpu),
                     format_time(cost.redis_cpu), format_ratio(cost.get_speedup())});
  }
}

void print_scaling(const MatrixCosts& costs) {
  MatrixCosts large = costs;
  std::erase_if(large, [](const MatrixCost& cost) { return cost.variation != "10m-leases"; });
  if (large.empty()) return;
  const auto find_base_cost = [&](const MatrixCost& cost) {
    return find_cost(costs, cost.job, "base");
  };
  std::ranges::sort(large, std::greater(), [&](const MatrixCost& cost) {
    return cost.holdfast_cpu / find_base_cost(cost)->holdfast_cpu;
  });
  large.resize(std::min(large.size(), max_listed_rows));
  std::println("\nThe costs that grow most with the lease count:\n");
  print_table_header({"", "Small keyspace", "Large keyspace", "Growth", "Redis's growth"});
  for (const MatrixCost& cost : large) {
    const MatrixCost& small = *find_base_cost(cost);
    print_table_row({cost.job, format_time(small.holdfast_cpu), format_time(cost.holdfast_cpu),
                     format_ratio(cost.holdfast_cpu / small.holdfast_cpu),
                     format_ratio(cost.redis_cpu / small.redis_cpu)});
  }
}

}  // namespace holdfast::bench
