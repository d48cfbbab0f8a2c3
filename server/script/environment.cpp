// The globals that a script can access. A function is included only if it cannot carry state from
// one script to the next, and either runs in bounded time or can be interrupted. In particular, the
// metatable functions are excluded: they would expose the tables behind the read-only proxies, and
// Lua runs finalizers with the watchdog's hook disabled.
#include "server/script/environment.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "server/script/library_wrappers.hpp"
#include "server/script/lua_state.hpp"
#include "server/script/redis_api.hpp"
#include "server/script/string_functions.hpp"

namespace holdfast::script {
namespace {

// The globals that exist only in Redis. KEYS and ARGV are local variables here.
constexpr auto redis_only_globals = std::to_array<std::string_view>(
    {"ARGV", "KEYS", "arg", "cjson", "cmsgpack", "collectgarbage", "coroutine", "gcinfo",
     "getmetatable", "load", "loadstring", "os", "rawset", "setmetatable", "struct"});

// Pushes a table that has the `allowed` fields of a standard library, and the `replaced` functions.
void push_restricted_library(lua_State* lua, lua_CFunction open,
                             std::initializer_list<const char*> allowed,
                             std::initializer_list<luaL_Reg> replaced) {
  lua_pushcfunction(lua, open);
  lua_call(lua, 0, 1);
  lua_newtable(lua);
  for (const char* name : allowed) {
    lua_getfield(lua, -2, name);
    lua_setfield(lua, -2, name);
  }
  for (const auto& [name, function] : replaced) {
    lua_getfield(lua, -2, name);
    lua_pushcclosure(lua, function, 1);
    lua_setfield(lua, -2, name);
  }
  lua_remove(lua, -2);
}

void add_alias(lua_State* lua, const char* alias, const char* name) {
  lua_getfield(lua, -1, name);
  lua_setfield(lua, -2, alias);
}

// Replaces the table on top of the stack with a read-only proxy for it.
void make_read_only(lua_State* lua) {
  wrap_in_table(lua, "__index");
  lua_pushcfunction(lua, raise_read_only_error);
  lua_setfield(lua, -2, "__newindex");
  lua_newtable(lua);
  lua_insert(lua, -2);
  lua_setmetatable(lua, -2);
}

void add_library(lua_State* lua, const char* name) {
  make_read_only(lua);
  lua_setfield(lua, -2, name);
}

void add_string_library(lua_State* lua) {
  push_restricted_library(lua, luaopen_string,
                          {"byte", "len", "lower", "rep", "reverse", "sub", "upper"},
                          {{"char", call_with_numbers},
                           {"find", string_find},
                           {"format", string_format},
                           {"gmatch", string_gmatch},
                           {"gsub", string_gsub},
                           {"match", string_match}});
  add_alias(lua, "gfind", "gmatch");
  // String methods resolve through the string metatable, which must use the restricted library too.
  lua_pushliteral(lua, "");
  lua_getmetatable(lua, -1);
  lua_pushvalue(lua, -3);
  lua_setfield(lua, -2, "__index");
  lua_pop(lua, 2);
  add_library(lua, "string");
}

void add_numeric_libraries(lua_State* lua) {
  push_restricted_library(
      lua, luaopen_math, {"abs", "acos",  "asin", "atan",  "atan2", "ceil",  "cos", "cosh",  "deg",
                          "exp", "floor", "fmod", "frexp", "huge",  "ldexp", "log", "log10", "modf",
                          "pi",  "pow",   "rad",  "sin",   "sinh",  "sqrt",  "tan", "tanh"},
      {{"max", call_with_numbers},
       {"min", call_with_numbers},
       {"random", math_random},
       {"randomseed", math_randomseed}});
  add_alias(lua, "mod", "fmod");
  add_library(lua, "math");
  push_restricted_library(
      lua, luaopen_bit,
      {"arshift", "bnot", "bswap", "lshift", "rol", "ror", "rshift", "tobit", "tohex"},
      {{"band", call_with_numbers}, {"bor", call_with_numbers}, {"bxor", call_with_numbers}});
  add_library(lua, "bit");
}

int raise_missing_global(lua_State* lua) {
  const char* name = lua_isstring(lua, 2) != 0 ? lua_tostring(lua, 2) : luaL_typename(lua, 2);
  // A script that is correct in Redis does not expect this error, so it must not continue.
  if (std::ranges::contains(redis_only_globals, std::string_view(name))) {
    abort_script(lua, refuse("Script attempted to access nonexistent global variable '{}', which "
                             "Redis has but Holdfast does not support",
                             name));
  }
  return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'", name);
}

}  // namespace

void install_environment(lua_State* lua, RedisApi& redis_api) {
  push_restricted_library(lua, luaopen_base,
                          {"_VERSION", "assert", "error", "ipairs", "next", "pairs", "rawequal",
                           "rawget", "select", "tonumber", "tostring", "type", "unpack"},
                          {{"pcall", base_pcall}, {"xpcall", base_xpcall}});
  add_string_library(lua);
  // foreach, foreachi and remove are Lua functions, so they can be interrupted.
  push_restricted_library(lua, luaopen_table,
                          {"concat", "foreach", "foreachi", "getn", "maxn", "remove"},
                          {{"insert", table_insert}, {"sort", table_sort}});
  add_library(lua, "table");
  add_numeric_libraries(lua);
  redis_api.push_library(lua);
  add_library(lua, "redis");
  add_alias(lua, "server", "redis");

  lua_pushcfunction(lua, raise_missing_global);
  wrap_in_table(lua, "__index");
  lua_setmetatable(lua, -2);
  lua_pushvalue(lua, -1);
  make_read_only(lua);
  lua_pushvalue(lua, -1);
  lua_setfield(lua, -3, "_G");
  lua_replace(lua, LUA_GLOBALSINDEX);
  lua_pop(lua, 1);
}

}  // namespace holdfast::script
