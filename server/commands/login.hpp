#pragma once

#include "server/dispatch/call.hpp"

namespace holdfast {

// Authenticates the client of `call`, and on success calls `write_reply`. If the Authenticator
// requires a delay, the client is blocked until it has passed.
CommandResult log_in(const Call& call, std::string_view user_name, std::string_view password,
                     std::move_only_function<void(const Context&)> write_reply);

}  // namespace holdfast
