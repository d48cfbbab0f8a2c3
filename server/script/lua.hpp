#pragma once

#include <string_view>

#include <lua.hpp>

// std::string_view helpers for Lua's C API.
namespace holdfast::script {

inline void push_string(lua_State* lua, std::string_view text) {
  lua_pushlstring(lua, text.data(), text.size());
}

inline void append_string(luaL_Buffer& buffer, std::string_view text) {
  luaL_addlstring(&buffer, text.data(), text.size());
}

// Raises a Lua error unless the value at `index` is a string or a number.
inline std::string_view check_string(lua_State* lua, int index) {
  std::size_t size = 0;
  const char* text = luaL_checklstring(lua, index, &size);
  return {text, size};
}

// If the value on top of the stack is a table whose `field_name` has the Lua type `type`, pushes
// that field and returns true.
inline bool push_field(lua_State* lua, std::string_view field_name, int type) {
  if (!lua_istable(lua, -1)) return false;
  push_string(lua, field_name);
  lua_rawget(lua, -2);
  if (lua_type(lua, -1) == type) return true;
  lua_pop(lua, 1);
  return false;
}

// Replaces the value on top of the stack with {field_name = value}, which is how scripts represent
// the reply types that Lua lacks.
inline void wrap_in_table(lua_State* lua, const char* field_name) {
  lua_createtable(lua, 0, 1);
  lua_insert(lua, -2);
  lua_setfield(lua, -2, field_name);
}

// Pushes {field_name = text}.
inline void push_single_field_table(lua_State* lua, const char* field_name, std::string_view text) {
  push_string(lua, text);
  wrap_in_table(lua, field_name);
}

}  // namespace holdfast::script
