#include "server/script/redis_utilities.hpp"

#include <array>
#include <format>
#include <ranges>

#include "server/base/text.hpp"
#include "server/base/version.hpp"
#include "server/script/digest.hpp"

namespace holdfast::script {
namespace {

constexpr lua_Integer all_replication_flags = 3;

bool has_one_string_argument(lua_State* lua) {
  return lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING;
}

int push_argument_error(lua_State* lua) {
  push_single_field_table(lua, "err", "ERR wrong number or type of arguments");
  return 1;
}

int status_reply(lua_State* lua) {
  if (!has_one_string_argument(lua)) return push_argument_error(lua);
  wrap_in_table(lua, "ok");
  return 1;
}

// A message with no space has no error prefix, so it gets ERR.
int error_reply(lua_State* lua) {
  if (!has_one_string_argument(lua)) return push_argument_error(lua);
  std::string_view text = check_string(lua, 1);
  if (text.starts_with('-')) text.remove_prefix(1);
  push_single_field_table(lua, "err", std::format("{}{}", text.contains(' ') ? "" : "ERR ", text));
  return 1;
}

// As in Redis, a value that is neither a string nor a number counts as an empty string.
int sha1hex(lua_State* lua) {
  if (lua_gettop(lua) != 1) return luaL_error(lua, "wrong number of arguments");
  push_string(lua, Digest::compute(lua_isstring(lua, 1) != 0 ? check_string(lua, 1) : "").text());
  return 1;
}

// The log always records all effects of a script, so these two change nothing.
int replicate_commands(lua_State* lua) {
  lua_pushboolean(lua, 1);
  return 1;
}

int set_repl(lua_State* lua) {
  if (lua_gettop(lua) != 1) return luaL_error(lua, "redis.set_repl() requires one argument.");
  if ((lua_tointeger(lua, 1) & ~all_replication_flags) == 0) return 0;
  return luaL_error(
      lua, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
}

// Returns redis_version with one byte for each component.
lua_Integer encode_redis_version() {
  lua_Integer number = 0;
  for (const auto component : redis_version | std::views::split('.')) {
    number = number * 256 + *parse_integer(std::string_view(component));
  }
  return number;
}

}  // namespace

void add_redis_utilities(lua_State* lua) {
  constexpr auto functions = std::to_array<luaL_Reg>({
      {"status_reply", status_reply},
      {"error_reply", error_reply},
      {"sha1hex", sha1hex},
      {"replicate_commands", replicate_commands},
      {"set_repl", set_repl},
      // These two return the same as in Redis outside its debugger.
      {"breakpoint",
       [](lua_State* inner) {
         lua_pushboolean(inner, 0);
         return 1;
       }},
      {"debug", [](lua_State*) { return 0; }},
      {nullptr, nullptr},
  });
  luaL_setfuncs(lua, functions.data(), 0);
  const auto constants = std::to_array<std::pair<const char*, lua_Integer>>({
      {"LOG_DEBUG", std::to_underlying(LogLevel::debug)},
      {"LOG_VERBOSE", std::to_underlying(LogLevel::verbose)},
      {"LOG_NOTICE", std::to_underlying(LogLevel::notice)},
      {"LOG_WARNING", std::to_underlying(LogLevel::warning)},
      {"REPL_NONE", 0},
      {"REPL_AOF", 1},
      {"REPL_SLAVE", 2},
      {"REPL_REPLICA", 2},
      {"REPL_ALL", all_replication_flags},
      {"REDIS_VERSION_NUM", encode_redis_version()},
  });
  for (const auto& [name, value] : constants) {
    lua_pushinteger(lua, value);
    lua_setfield(lua, -2, name);
  }
  push_string(lua, redis_version);
  lua_setfield(lua, -2, "REDIS_VERSION");
  push_string(lua, "holdfast");
  lua_setfield(lua, -2, "SERVER_NAME");
}

}  // namespace holdfast::script
