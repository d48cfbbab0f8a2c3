#pragma once

#include "bench/scenarios/matrix_jobs.hpp"

namespace holdfast::bench {

// Throws if `server` has a command that is neither in `jobs` nor listed as skipped. Prints the
// skipped commands with their reasons.
void check_command_coverage(Server& server, const std::vector<MatrixJob>& jobs);

}  // namespace holdfast::bench
