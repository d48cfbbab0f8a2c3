#pragma once

#include <string>

#include "server/dispatch/statistics.hpp"

namespace holdfast {

// Returns the body of /metrics, in Prometheus's text format.
std::string format_metrics(StatisticsSnapshot& snapshot);
// Returns the body of /api/state, which the status page reads.
std::string format_state_json(StatisticsSnapshot& snapshot);

}  // namespace holdfast
