#pragma once

#include <string>

#include "protocol/reply_writer.hpp"
#include "server/base/limits.hpp"
#include "server/script/lua.hpp"

// Conversion between RESP replies and Lua values, following Redis's rules. `script_protocol` is the
// protocol that the script has selected, which determines how it represents nulls and booleans.
namespace holdfast::script {

// Consumes one complete reply from the front of `bytes` and pushes its Lua value.
void push_reply(lua_State* lua, std::string_view& bytes, Protocol script_protocol);

// Writes the value on top of the stack. Only a table can raise a Lua error, after which `reply` may
// hold partial output.
void write_reply(lua_State* lua, ReplyWriter& reply, Protocol script_protocol);

inline constexpr std::size_t max_script_message_bytes = 8 * limits::max_quoted_bytes;

// Escapes and truncates a script's error or log message, which can contain arbitrary client bytes.
std::string escape_script_message(std::string_view text);

}  // namespace holdfast::script
