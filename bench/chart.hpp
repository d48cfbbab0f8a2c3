#pragma once

#include "bench/report.hpp"

namespace holdfast::bench {

// Writes an SVG bar chart to `file`, with one group of bars for each element of `panels`.
void write_chart(const std::vector<ChartPanel>& panels, const fs::path& file);

}  // namespace holdfast::bench
