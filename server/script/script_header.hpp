#pragma once

#include <string_view>

#include "server/dispatch/error.hpp"

namespace holdfast::script {

// The meaning of a script's optional first line, "#!lua flags=...".
struct ScriptHeader {
  std::size_t size = 0;  // in bytes, without the newline; 0 if the script has no such line
  bool is_read_only = false;
};

Result<ScriptHeader> parse_script_header(std::string_view source);

}  // namespace holdfast::script
