#pragma once

#include "server/dispatch/error.hpp"

// The errors for commands that a script cannot call. Each is a refusal unless Redis gives it too,
// so a script never continues past a command that would have run in Redis.
namespace holdfast::script {

// Returns the error for a command that Holdfast does not have.
[[gnu::cold]] Failure make_unknown_command_error(std::string_view command_name);

// Returns the error for a command without flag::in_scripts.
[[gnu::cold]] Failure make_disallowed_command_error(std::string_view command_name);

}  // namespace holdfast::script
