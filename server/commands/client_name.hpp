#pragma once

#include <algorithm>

#include "server/base/limits.hpp"
#include "server/dispatch/common_errors.hpp"

namespace holdfast {

// Checks a value that CLIENT LIST prints in its space-separated lines.
inline Status check_client_name(std::string_view name) {
  RETURN_IF_ERROR(check_max_size("name", name, limits::max_client_name_bytes));
  if (std::ranges::all_of(name, [](char c) { return c > ' ' && c <= '~'; })) return {};
  return fail("Client names cannot contain spaces, newlines or special characters.");
}

}  // namespace holdfast
