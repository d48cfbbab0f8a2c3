#include "server/script/string_functions.hpp"

#include <algorithm>
#include <cstring>

#include "server/script/lua_state.hpp"
#include "server/script/pattern.hpp"

namespace holdfast::script {
namespace {

void push_size(lua_State* lua, std::size_t size) {
  lua_pushinteger(lua, static_cast<lua_Integer>(size));
}

// Converts the third argument of string.find or string.match to an offset into `text`.
std::size_t get_start_offset(lua_State* lua, std::string_view text) {
  const lua_Integer size = std::ssize(text);
  const lua_Integer position = luaL_optinteger(lua, 3, 1);
  return static_cast<std::size_t>(
      std::clamp(position < 0 ? size + position : position - 1, lua_Integer{0}, size));
}

bool find_match(PatternMatcher& matcher, std::size_t start, std::size_t last_start) {
  for (; start <= last_start; ++start) {
    if (matcher.matches_at(start)) return true;
  }
  return false;
}

bool find_match_from_arguments(lua_State* lua, PatternMatcher& matcher) {
  const std::string_view text = check_string(lua, 1);
  const std::size_t start = get_start_offset(lua, text);
  return find_match(matcher, start, matcher.consume_anchor() ? start : text.size());
}

int push_nil(lua_State* lua) {
  lua_pushnil(lua);
  return 1;
}

int push_span(lua_State* lua, std::size_t start, std::size_t size) {
  push_size(lua, start + 1);
  push_size(lua, start + size);
  return 2;
}

// The iterator that string.gmatch returns. Its upvalues are the string, the pattern and the next
// start offset.
int iterate_matches(lua_State* lua) {
  const std::string_view text = check_string(lua, lua_upvalueindex(1));
  PatternMatcher matcher(lua, text, check_string(lua, lua_upvalueindex(2)));
  const auto start = static_cast<std::size_t>(lua_tointeger(lua, lua_upvalueindex(3)));
  if (!find_match(matcher, start, text.size())) return 0;
  push_size(lua, matcher.end() + (matcher.matched_text().empty() ? 1 : 0));
  lua_replace(lua, lua_upvalueindex(3));
  return matcher.push_captures();
}

void append_expanded_template(luaL_Buffer& buffer, const PatternMatcher& matcher,
                              std::string_view replacement) {
  for (std::size_t i = 0; i < replacement.size(); ++i) {
    const bool escaped = replacement[i] == '%' && i + 1 < replacement.size();
    const char c = replacement[escaped ? ++i : i];
    if (!escaped || c < '0' || c > '9') {
      append_string(buffer, {&c, 1});
    } else if (c == '0') {
      append_string(buffer, matcher.matched_text());
    } else {
      matcher.push_capture(static_cast<std::size_t>(c - '1'));
      luaL_addvalue(&buffer);
    }
  }
}

// Appends the replacement that string.gsub's third argument specifies for the current match.
void append_replacement(lua_State* lua, luaL_Buffer& buffer, const PatternMatcher& matcher) {
  if (lua_isstring(lua, 3) != 0)
    return append_expanded_template(buffer, matcher, check_string(lua, 3));
  if (lua_istable(lua, 3)) {
    matcher.push_capture(0);
    lua_gettable(lua, 3);
  } else {
    lua_pushvalue(lua, 3);
    lua_call(lua, matcher.push_captures(), 1);
  }
  if (lua_isstring(lua, -1) != 0) return luaL_addvalue(&buffer);
  if (lua_toboolean(lua, -1) != 0) {
    luaL_error(lua, "invalid replacement value (a %s)", luaL_typename(lua, -1));
  }
  lua_pop(lua, 1);
  append_string(buffer, matcher.matched_text());
}

}  // namespace

int string_find(lua_State* lua) {
  const std::string_view text = check_string(lua, 1);
  const std::string_view pattern = check_string(lua, 2);
  if (lua_toboolean(lua, 4) != 0 || pattern.find_first_of("^$*+?.([%-") == pattern.npos) {
    const std::string_view rest = text.substr(get_start_offset(lua, text));
    // Unlike string_view::find, this takes linear time on any input.
    const auto* found = static_cast<const char*>(
        ::memmem(rest.data(), rest.size(), pattern.data(), pattern.size()));
    if (found == nullptr) return push_nil(lua);
    return push_span(lua, static_cast<std::size_t>(found - text.data()), pattern.size());
  }
  PatternMatcher matcher(lua, text, pattern);
  if (!find_match_from_arguments(lua, matcher)) return push_nil(lua);
  push_span(lua, matcher.end() - matcher.matched_text().size(), matcher.matched_text().size());
  return 2 + (matcher.has_captures() ? matcher.push_captures() : 0);
}

int string_match(lua_State* lua) {
  PatternMatcher matcher(lua, check_string(lua, 1), check_string(lua, 2));
  return find_match_from_arguments(lua, matcher) ? matcher.push_captures() : push_nil(lua);
}

int string_gmatch(lua_State* lua) {
  luaL_checkstring(lua, 1);
  luaL_checkstring(lua, 2);
  lua_settop(lua, 2);
  push_size(lua, 0);
  lua_pushcclosure(lua, iterate_matches, 3);
  return 1;
}

int string_gsub(lua_State* lua) {
  const std::string_view text = check_string(lua, 1);
  PatternMatcher matcher(lua, text, check_string(lua, 2));
  luaL_argcheck(lua, lua_isstring(lua, 3) || lua_istable(lua, 3) || lua_isfunction(lua, 3), 3,
                "string/function/table expected");
  const lua_Integer max_count = luaL_optinteger(lua, 4, PTRDIFF_MAX);
  const std::size_t last_start = matcher.consume_anchor() ? 0 : text.size();

  const LuaState::NestedCallGuard guard(lua);
  luaL_Buffer buffer;
  luaL_buffinit(lua, &buffer);
  lua_Integer count = 0;
  std::size_t copied_size = 0;
  for (std::size_t start = 0; count < max_count && find_match(matcher, start, last_start);
       ++count) {
    append_string(buffer, text.substr(copied_size,
                                      matcher.end() - matcher.matched_text().size() - copied_size));
    append_replacement(lua, buffer, matcher);
    copied_size = matcher.end();
    start = copied_size + (matcher.matched_text().empty() ? 1 : 0);
  }
  append_string(buffer, text.substr(copied_size));
  luaL_pushresult(&buffer);
  lua_pushinteger(lua, count);
  return 2;
}

}  // namespace holdfast::script
