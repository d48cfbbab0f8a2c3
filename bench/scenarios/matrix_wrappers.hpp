#pragma once

#include "bench/lock_commands.hpp"

namespace holdfast::bench {

// Returns steps that run `steps` between MULTI and EXEC.
Steps wrap_in_multi(const Steps& steps);

// Loads a script that runs `steps` into `server`, and returns the step that calls it. Keys and the
// owner are passed as script arguments, and all other arguments are literals in the script.
Steps wrap_in_script(const Steps& steps, Server& server);

}  // namespace holdfast::bench
