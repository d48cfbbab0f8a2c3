#pragma once

#include <cstdint>

#include "server/script/lua.hpp"

namespace holdfast::script {

// The first argument of redis.log.
enum class LogLevel : std::uint8_t { debug, verbose, notice, warning };

// Adds the constants and the stateless functions of the `redis` library to the table on top of the
// stack.
void add_redis_utilities(lua_State* lua);

}  // namespace holdfast::script
