#include "server/script/format.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

#include "server/script/watchdog.hpp"

namespace holdfast::script {
namespace {

struct Conversion {
  std::string_view modifiers;  // the flags, width and precision
  char letter;
};

// Consumes the text after a %. Its width and precision have at most two digits each.
Conversion consume_conversion(lua_State* lua, std::string_view& format) {
  std::size_t size = 0;
  const auto skip_characters = [&](std::string_view characters, std::size_t max_count) {
    const std::string_view candidates = format.substr(size, max_count);
    const std::size_t count = std::min(candidates.find_first_not_of(characters), candidates.size());
    size += count;
    return count;
  };
  skip_characters("-+ #0", 5);
  skip_characters("0123456789", 2);
  if (skip_characters(".", 1) > 0) skip_characters("0123456789", 2);
  if (size == format.size()) luaL_error(lua, "invalid option '%%' to 'format'");
  const Conversion conversion{format.substr(0, size), format[size]};
  format.remove_prefix(size + 1);
  return conversion;
}

template <typename Value>
void append_printed(luaL_Buffer& buffer, const Conversion& conversion,
                    std::string_view length_modifier, Value value) {
  std::string specification = "%";
  specification.append(conversion.modifiers).append(length_modifier) += conversion.letter;
  std::array<char, 512> text;  // %99.99f prints at most 410 bytes
  const int size = std::snprintf(text.data(), text.size(), specification.c_str(), value);
  append_string(buffer, {text.data(), static_cast<std::size_t>(std::max(size, 0))});
}

void append_quoted(luaL_Buffer& buffer, std::string_view text) {
  append_string(buffer, "\"");
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') append_string(buffer, "\\");
    append_string(buffer, c == '\r' ? "\\r" : c == '\0' ? "\\000" : std::string_view(&c, 1));
  }
  append_string(buffer, "\"");
}

void append_argument(lua_State* lua, luaL_Buffer& buffer, const Conversion& conversion, int index) {
  const char letter = conversion.letter;
  if (letter == 's') {
    const std::string_view text = check_string(lua, index);
    // A string of 100 bytes exceeds every width.
    const bool is_unchanged =
        conversion.modifiers.empty() || (text.size() >= 100 && !conversion.modifiers.contains('.'));
    if (is_unchanged) return append_string(buffer, text);
    return append_printed(buffer, conversion, "", lua_tostring(lua, index));
  }
  if (letter == 'q') return append_quoted(buffer, check_string(lua, index));
  if (letter == 'c') return append_printed(buffer, conversion, "", luaL_checkint(lua, index));
  if (std::string_view("eEfgG").contains(letter)) {
    return append_printed(buffer, conversion, "", luaL_checknumber(lua, index));
  }
  if (!std::string_view("diouxX").contains(letter)) {
    luaL_error(lua, "invalid option '%%%c' to 'format'", letter);
  }
  append_printed(buffer, conversion, "t", luaL_checkinteger(lua, index));
}

}  // namespace

int format_string(lua_State* lua) {
  std::string_view format = check_string(lua, 1);
  const int argument_count = lua_gettop(lua);
  luaL_Buffer buffer;
  luaL_buffinit(lua, &buffer);
  for (int index = 1; format.contains('%');) {
    check_time_limit(lua);
    const std::size_t literal_size = format.find('%');
    append_string(buffer, format.substr(0, literal_size));
    format.remove_prefix(literal_size + 1);
    if (format.starts_with('%')) {
      append_string(buffer, "%");
      format.remove_prefix(1);
      continue;
    }
    // The stack above the arguments holds the parts of `buffer`.
    if (++index > argument_count) luaL_argerror(lua, index, "no value");
    append_argument(lua, buffer, consume_conversion(lua, format), index);
  }
  append_string(buffer, format);
  luaL_pushresult(&buffer);
  return 1;
}

}  // namespace holdfast::script
