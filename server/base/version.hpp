#pragma once

#include <string_view>

namespace holdfast {

inline constexpr std::string_view version = HOLDFAST_VERSION;

// The Redis version reported to clients, which use it to select commands. It is the first version
// with SET IFEQ and DELEX.
inline constexpr std::string_view redis_version = "8.4.0";

}  // namespace holdfast
