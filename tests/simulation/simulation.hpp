#pragma once

#include <optional>

#include "tests/simulation/simulator.hpp"

namespace holdfast::simulation {

// Runs one seed: a workload with fault injection, then a fault-free phase in which the service must
// recover and reply to every command in flight, then the checks of the history. Returns the
// violation, if there is one.
std::optional<std::string> simulate(std::uint64_t seed, EventCounts& event_counts,
                                    std::string* trace = nullptr);

}  // namespace holdfast::simulation
