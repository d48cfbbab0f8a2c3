#pragma once

#include "server/script/lua.hpp"

// The pattern-matching functions of Lua's string library, implemented on the interruptible
// PatternMatcher.
namespace holdfast::script {

int string_find(lua_State* lua);
int string_match(lua_State* lua);
int string_gmatch(lua_State* lua);
int string_gsub(lua_State* lua);

}  // namespace holdfast::script
