#pragma once

#include "bench/scenarios/matrix_step_builder.hpp"

namespace holdfast::bench {

// Returns the steps that create the persistent hash, set, sorted set and list.
Steps make_persistent_objects(const StepBuilder& build);
std::vector<MatrixJob> make_object_jobs(const StepBuilder& build);

}  // namespace holdfast::bench
