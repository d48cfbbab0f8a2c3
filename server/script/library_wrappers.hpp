#pragma once

#include "server/script/lua.hpp"

// Replacements for the standard functions that could otherwise defeat a limit of the sandbox. The
// first upvalue of each is the function that it replaces.
namespace holdfast::script {

int base_pcall(lua_State* lua);
int base_xpcall(lua_State* lua);
int string_format(lua_State* lua);
int table_insert(lua_State* lua);
int table_sort(lua_State* lua);
// For a function that takes any number of numeric arguments and returns one value.
int call_with_numbers(lua_State* lua);

int raise_read_only_error(lua_State* lua);

}  // namespace holdfast::script
