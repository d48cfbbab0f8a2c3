#pragma once

#include "server/script/lua.hpp"

namespace holdfast::script {

// Lua 5.1's string.format. LuaJIT's differs in ways that change a key or a deadline: its %s accepts
// nil and false, and its %f rounds a tie away from zero rather than to even.
int format_string(lua_State* lua);

}  // namespace holdfast::script
