#pragma once

#include "server/script/lua.hpp"

namespace holdfast::script {

class RedisApi;

// Opens the libraries, and replaces the table of globals with a read-only one.
void install_environment(lua_State* lua, RedisApi& redis_api);

}  // namespace holdfast::script
