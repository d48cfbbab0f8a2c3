#include "server/script/replies.hpp"

#include <charconv>
#include <cmath>

#include "protocol/reply_parser.hpp"
#include "server/base/escape.hpp"
#include "server/base/invariant.hpp"
#include "server/script/lua_state.hpp"
#include "server/script/watchdog.hpp"

namespace holdfast::script {
namespace {

// An out-of-range value becomes the minimum integer, as in Redis on x86.
std::int64_t truncate_to_integer(double number) {
  return std::abs(number) < 0x1p63 ? static_cast<std::int64_t>(number) : INT64_MIN;
}

// Each function writes the value on top of the stack. Only write_element() pops it.
class ValueWriter {
 public:
  ValueWriter(lua_State* lua, ReplyWriter& reply, Protocol script_protocol)
      : lua_(lua), reply_(reply), script_protocol_(script_protocol) {}

  void write_value() {
    switch (lua_type(lua_, -1)) {
      case LUA_TNUMBER:
        return reply_.write_integer(truncate_to_integer(lua_tonumber(lua_, -1)));
      case LUA_TSTRING:
        return reply_.write_bulk_string(check_string(lua_, -1));
      case LUA_TBOOLEAN:
        return write_boolean(lua_toboolean(lua_, -1) != 0);
      case LUA_TTABLE:
        return write_table();
      default:
        return reply_.write_null();
    }
  }

 private:
  void write_boolean(bool value) {
    if (script_protocol_ == Protocol::resp3) return reply_.write_boolean(value);
    value ? reply_.write_integer(1) : reply_.write_null();
  }

  [[gnu::noinline]] void write_table() {
    const int table_index = lua_gettop(lua_);
    if (!try_write_scalar_table()) {
      lua_settop(lua_, table_index);
      write_aggregate();
    }
    lua_settop(lua_, table_index);
  }

  // Leaves the fields that it has read on the stack.
  bool try_write_scalar_table() {
    if (push_field(lua_, "err", LUA_TSTRING)) {
      reply_.write_error(check_string(lua_, -1));
    } else if (push_field(lua_, "ok", LUA_TSTRING)) {
      reply_.write_simple_string(check_string(lua_, -1));
    } else if (push_field(lua_, "double", LUA_TNUMBER)) {
      reply_.write_double(lua_tonumber(lua_, -1));
    } else if (push_field(lua_, "big_number", LUA_TSTRING)) {
      reply_.write_big_number(check_string(lua_, -1));
    } else {
      return push_field(lua_, "verbatim_string", LUA_TTABLE) && try_write_verbatim_string();
    }
    return true;
  }

  bool try_write_verbatim_string() {
    if (!push_field(lua_, "format", LUA_TSTRING)) return false;
    const std::string_view format = check_string(lua_, -1);
    lua_pop(lua_, 1);
    if (!push_field(lua_, "string", LUA_TSTRING)) return false;
    reply_.write_verbatim_string(check_string(lua_, -1), format);
    return true;
  }

  void write_aggregate() {
    if (depth_ == limits::max_script_reply_depth) {
      abort_script(lua_,
                   refuse("the script's reply is nested deeper than the limit of {}", depth_));
    }
    ++depth_;
    if (push_field(lua_, "map", LUA_TTABLE)) {
      write_entries(true);
    } else if (push_field(lua_, "set", LUA_TTABLE)) {
      write_entries(false);
    } else {
      write_array();
    }
    --depth_;
  }

  // An array ends at its first nil.
  void write_array() {
    int size = 0;
    for (; lua_rawgeti(lua_, -1, size + 1), !lua_isnil(lua_, -1); ++size) lua_pop(lua_, 1);
    lua_pop(lua_, 1);
    reply_.write_array_header(static_cast<std::size_t>(size));
    for (int i = 1; i <= size; ++i) {
      lua_rawgeti(lua_, -1, i);
      write_element();
    }
  }

  // Writes a map, or else the set of the table's keys.
  void write_entries(bool is_map) {
    std::size_t entry_count = 0;
    for (lua_pushnil(lua_); lua_next(lua_, -2) != 0; lua_pop(lua_, 1)) ++entry_count;
    is_map ? reply_.write_map_header(entry_count) : reply_.write_set_header(entry_count);
    for (lua_pushnil(lua_); lua_next(lua_, -2) != 0;) {
      lua_pushvalue(lua_, -2);
      write_element();
      is_map ? write_element() : lua_pop(lua_, 1);
    }
  }

  void write_element() {
    write_value();
    lua_pop(lua_, 1);
    // A small value can produce a huge reply by referencing one table many times.
    check_time_limit(lua_);
    const std::size_t max_bytes = LuaState::from(lua_).max_bytes();
    if (reply_.buffer().size() <= max_bytes) return;
    abort_script(lua_,
                 refuse("the script's reply exceeds the limit of {} MiB", max_bytes / limits::mib));
  }

  lua_State* lua_;
  ReplyWriter& reply_;
  Protocol script_protocol_;
  std::size_t depth_ = 0;
};

[[gnu::noinline]] void push_array(lua_State* lua, int size, std::string_view& bytes,
                                  Protocol script_protocol) {
  lua_createtable(lua, size, 0);
  for (int i = 1; i <= size; ++i) {
    push_reply(lua, bytes, script_protocol);
    lua_rawseti(lua, -2, i);
  }
}

// Pushes {map = {key = value, ...}} or {set = {member = true, ...}}.
void push_entries(lua_State* lua, const ReplyElement& header, std::string_view& bytes) {
  const bool is_map = header.type == ReplyType::map;
  lua_newtable(lua);
  for (std::size_t i = 0; i < header.child_count; i += is_map ? 2 : 1) {
    push_reply(lua, bytes, Protocol::resp3);
    is_map ? push_reply(lua, bytes, Protocol::resp3) : lua_pushboolean(lua, 1);
    lua_rawset(lua, -3);
  }
  wrap_in_table(lua, is_map ? "map" : "set");
}

// For the types that only RESP3 has.
[[gnu::noinline]] void push_resp3_value(lua_State* lua, const ReplyElement& element,
                                        std::string_view& bytes) {
  switch (element.type) {
    case ReplyType::boolean:
      return lua_pushboolean(lua, static_cast<int>(element.integer));
    case ReplyType::floating_point: {
      double number = 0;
      std::from_chars(element.text.data(), element.text.data() + element.text.size(), number);
      lua_pushnumber(lua, number);
      return wrap_in_table(lua, "double");
    }
    case ReplyType::big_number:
      return push_single_field_table(lua, "big_number", element.text);
    case ReplyType::verbatim_string:
      push_single_field_table(lua, "format", element.text.substr(0, 3));
      push_string(lua, element.text.substr(4));
      lua_setfield(lua, -2, "string");
      return wrap_in_table(lua, "verbatim_string");
    default:
      check_invariant(element.type == ReplyType::map || element.type == ReplyType::set,
                      "a command called by a script writes no push, attribute or bulk error");
      return push_entries(lua, element, bytes);
  }
}

}  // namespace

// Inlining the parser keeps the element in registers and merges the two switches on its type.
[[gnu::flatten]] void push_reply(lua_State* lua, std::string_view& bytes,
                                 Protocol script_protocol) {
  const auto element = parse_reply_element(bytes);
  check_invariant(element.has_value(), "a command called by a script wrote a complete reply");
  switch (element->type) {
    case ReplyType::simple_string:
      return push_single_field_table(lua, "ok", element->text);
    case ReplyType::error:
      return push_single_field_table(lua, "err", element->text);
    case ReplyType::integer:
      return lua_pushnumber(lua, static_cast<double>(element->integer));
    case ReplyType::bulk_string:
      return push_string(lua, element->text);
    case ReplyType::array:
      return push_array(lua, static_cast<int>(element->child_count), bytes, script_protocol);
    case ReplyType::null:
      return script_protocol == Protocol::resp3 ? lua_pushnil(lua) : lua_pushboolean(lua, 0);
    default:
      return push_resp3_value(lua, *element, bytes);
  }
}

void write_reply(lua_State* lua, ReplyWriter& reply, Protocol script_protocol) {
  ValueWriter(lua, reply, script_protocol).write_value();
}

std::string escape_script_message(std::string_view text) {
  return escape_bytes(text,
                      {.max_input_bytes = max_script_message_bytes, .truncation_suffix = "..."});
}

}  // namespace holdfast::script
