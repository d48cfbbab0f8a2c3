#pragma once

#include "tests/simulation/call.hpp"

namespace holdfast::simulation {

Owner parse_owner(const Reply& reply);
// Returns whether the error `reply` means that its request had no effect, or an unknown one. Throws
// if a correct client cannot receive it.
Outcome classify_error(Simulator& simulator, const Reply& reply);
bool is_wrong_node_error(const Reply& reply);

// Adds `call` and its `reply`, which is null if none was sent, to `history`. Returns the result for
// the call's first key. Throws if the reply is invalid.
CallResult record_call(History& history, Simulator& simulator, const Call& call,
                       OperationInterval interval, const Reply* reply);

// Adds the replies to CommandGenerator::generate_replacement() to `history`.
void record_replacement(History& history, Simulator& simulator, KeyId key,
                        OperationInterval interval, const Reply& replies);

}  // namespace holdfast::simulation
