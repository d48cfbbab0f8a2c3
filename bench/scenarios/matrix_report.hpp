#pragma once

#include "bench/report.hpp"

namespace holdfast::bench {

// The server CPU time per pass of one job in one variation.
struct MatrixCost {
  std::string job;
  std::string variation;
  Seconds holdfast_cpu;
  Seconds redis_cpu;

  double get_speedup() const { return redis_cpu / holdfast_cpu; }
};
using MatrixCosts = std::vector<MatrixCost>;

// `names` lists the measured variations, starting with the base.
void print_speedups(const MatrixCosts& costs, const StringList& names);
void print_worst_cells(MatrixCosts costs);
void print_scaling(const MatrixCosts& costs);

}  // namespace holdfast::bench
