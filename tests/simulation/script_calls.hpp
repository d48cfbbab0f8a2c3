#pragma once

#include "tests/simulation/call.hpp"

namespace holdfast::simulation {

// Returns `call` wrapped in EVAL or EVALSHA, if a script can run it.
Call wrap_in_script(Call call);
// Returns an EVAL that runs `calls`, which must all have the same keys, and replies as EXEC would.
StringList make_transaction_script(const std::vector<Call>& calls);

}  // namespace holdfast::simulation
