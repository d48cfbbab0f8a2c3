#include "server/script/library_wrappers.hpp"

#include <algorithm>

#include "server/base/limits.hpp"
#include "server/script/format.hpp"
#include "server/script/lua_state.hpp"
#include "server/script/watchdog.hpp"

namespace holdfast::script {
namespace {

// Calls the function that follows the first `skipped_count` stack values. A fatal error is
// rethrown, so that a script cannot catch it.
bool call_protected(lua_State* lua, int skipped_count) {
  luaL_checkany(lua, skipped_count + 1);
  const LuaState::NestedCallGuard guard(lua);
  const int status = lua_pcall(lua, lua_gettop(lua) - skipped_count - 1, LUA_MULTRET, 0);
  if (status != LUA_OK && LuaState::from(lua).is_fatal_error(status)) lua_error(lua);
  return status == LUA_OK;
}

int return_with_status(lua_State* lua, bool succeeded) {
  lua_pushboolean(lua, succeeded ? 1 : 0);
  lua_insert(lua, 1);
  return lua_gettop(lua);
}

// For functions that scan every argument in full. The total size needs a limit, because one long
// string can be passed thousands of times.
void check_total_argument_size(lua_State* lua) {
  std::size_t total_bytes = 0;
  for (int i = lua_gettop(lua); i > 0; --i) {
    if (lua_type(lua, i) == LUA_TSTRING) total_bytes += lua_objlen(lua, i);
  }
  if (total_bytes <= limits::max_script_value_bytes) return;
  abort_script(lua, refuse("the total size of a Lua function's string arguments exceeds the limit "
                           "of {} KiB",
                           limits::max_script_value_bytes / limits::kib));
}

}  // namespace

int base_pcall(lua_State* lua) {
  const bool succeeded = call_protected(lua, 0);
  // As in Redis, pcall returns a command's error as a string rather than a table.
  if (!succeeded && push_field(lua, "err", LUA_TSTRING)) lua_remove(lua, 1);
  return return_with_status(lua, succeeded);
}

// The message handler runs after the stack is unwound. Standard xpcall would run it inside the
// watchdog's hook, where hooks are disabled and it could not be interrupted.
int base_xpcall(lua_State* lua) {
  luaL_checktype(lua, 2, LUA_TFUNCTION);
  lua_pushvalue(lua, 2);
  lua_remove(lua, 2);
  lua_insert(lua, 1);
  const bool succeeded = call_protected(lua, 1);
  succeeded ? lua_remove(lua, 1) : static_cast<void>(call_protected(lua, 0));
  return return_with_status(lua, succeeded);
}

int string_format(lua_State* lua) {
  check_total_argument_size(lua);
  return format_string(lua);
}

// The standard function would write to a read-only table, and cannot be interrupted although it may
// shift billions of elements of a sparse table.
int table_insert(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  // Only the read-only tables have a metatable.
  if (lua_getmetatable(lua, 1) != 0) return raise_read_only_error(lua);
  const int argument_count = lua_gettop(lua);
  if (argument_count != 2 && argument_count != 3) {
    return luaL_error(lua, "wrong number of arguments to 'insert'");
  }
  const int end_index =
      static_cast<int>(std::min<std::size_t>(lua_objlen(lua, 1), INT32_MAX - 1)) + 1;
  const int insertion_index = argument_count == 3 ? luaL_checkint(lua, 2) : end_index;
  for (int index = end_index; index > insertion_index; --index) {
    check_time_limit(lua);
    lua_rawgeti(lua, 1, index - 1);
    lua_rawseti(lua, 1, index);
  }
  lua_rawseti(lua, 1, insertion_index);
  return 0;
}

// Always passes a comparison function, because each call of it lets the watchdog's hook run.
int table_sort(lua_State* lua) {
  if (lua_isnoneornil(lua, 2)) {
    lua_settop(lua, 1);
    lua_pushcfunction(lua, [](lua_State* inner) {
      lua_pushboolean(inner, lua_lessthan(inner, 1, 2));
      return 1;
    });
  }
  const LuaState::NestedCallGuard guard(lua);
  // Running it in this frame lets its errors name the function and the script's line.
  return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

int call_with_numbers(lua_State* lua) {
  check_total_argument_size(lua);
  const int argument_count = lua_gettop(lua);
  // An error that the replaced function raised would name neither it nor the script's line.
  for (int i = 1; i <= argument_count; ++i) luaL_checknumber(lua, i);
  lua_pushvalue(lua, lua_upvalueindex(1));
  lua_insert(lua, 1);
  lua_call(lua, argument_count, 1);
  return 1;
}

int raise_read_only_error(lua_State* lua) {
  return luaL_error(lua, "Attempt to modify a readonly table");
}

}  // namespace holdfast::script
