#pragma once

#include "server/cli/config.hpp"

namespace holdfast {

// Constructs the server from `config` and runs it until SIGINT or SIGTERM. Throws if startup fails.
void serve(const Config& config);

}  // namespace holdfast
