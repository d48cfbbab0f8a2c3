#pragma once

#include <string>

#include "server/dispatch/command_registry.hpp"

namespace holdfast {

// Returns the contents of docs/commands.md.
std::string format_command_reference(const CommandRegistry& registry);

}  // namespace holdfast
