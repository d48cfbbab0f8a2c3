#include "server/script/redis_api.hpp"

#include <format>

#include "server/base/text.hpp"
#include "server/dispatch/request_validation.hpp"
#include "server/script/command_errors.hpp"
#include "server/script/lua_state.hpp"
#include "server/script/redis_utilities.hpp"
#include "server/script/replies.hpp"

namespace holdfast::script {
namespace {

// noexcept, because Lua would catch a handler's exception and continue after a partial change.
void execute_command(const Request& request, const Context& context) noexcept {
  context.executor.execute_nested(request, context);
}

RedisApi& get_redis_api(lua_State* lua) {
  return *static_cast<RedisApi*>(lua_touserdata(lua, lua_upvalueindex(1)));
}

void abort_on_refusal(lua_State* lua, Status& status) {
  if (status.error().is_refusal()) abort_script(lua, Failure(std::move(status.error())));
}

}  // namespace

void RedisApi::push_library(lua_State* lua) {
  constexpr auto functions = std::to_array<luaL_Reg>({
      {"call", [](lua_State* inner) { return get_redis_api(inner).call_command(inner, true); }},
      {"pcall", [](lua_State* inner) { return get_redis_api(inner).call_command(inner, false); }},
      {"acl_check_cmd",
       [](lua_State* inner) { return get_redis_api(inner).check_command_permissions(inner); }},
      {"setresp", [](lua_State* inner) { return get_redis_api(inner).set_protocol(inner); }},
      {"log", [](lua_State* inner) { return get_redis_api(inner).write_log_line(inner); }},
      {nullptr, nullptr},
  });
  lua_newtable(lua);
  lua_pushlightuserdata(lua, this);
  luaL_setfuncs(lua, functions.data(), 1);
  add_redis_utilities(lua);
}

void RedisApi::attach(const Call& call, bool is_read_only) {
  call_ = &call;
  is_read_only_ = is_read_only;
  protocol_ = Protocol::resp2;
  call.executor.set_script_arguments(call.arguments.subspan(3 + call.keys.size()));
}

void RedisApi::detach() {
  call_->executor.set_script_arguments({});
  call_ = nullptr;
  reply_.consume(reply_.size());
  reply_.shrink(limits::reserved_buffer_bytes);
}

int RedisApi::call_command(lua_State* lua, bool raise_on_error) {
  reply_.consume(reply_.size());
  ReplyWriter writer(reply_, protocol_);
  Request request;
  Status status = read_request(lua, request);
  if (status) status = check_command(*request.command);
  if (status) [[likely]] {
    execute_command(request, {call_->executor, call_->client, writer, CallOrigin::script});
    // run_atomically() discards this error, and reports the refusal or repeats the script.
    if (call_->executor.is_aborted()) abort_script(lua, refuse("the script was aborted"));
  } else {
    abort_on_refusal(lua, status);
    call_->executor.write_error(writer, status.error());
  }
  std::string_view bytes = reply_.view();
  const bool failed = bytes[0] == '-';
  push_reply(lua, bytes, protocol_);
  return failed && raise_on_error ? lua_error(lua) : 1;
}

int RedisApi::check_command_permissions(lua_State* lua) {
  Request request;
  if (Status status = read_request(lua, request); !status) {
    abort_on_refusal(lua, status);
    push_single_field_table(lua, "err", status.error().text());
    return lua_error(lua);
  }
  lua_pushboolean(lua, check_permissions(call_->client, request) ? 1 : 0);
  return 1;
}

int RedisApi::set_protocol(lua_State* lua) {
  if (lua_gettop(lua) != 1) return luaL_error(lua, "redis.setresp() requires one argument.");
  const lua_Integer number = lua_tointeger(lua, 1);
  if (number != 2 && number != 3) return luaL_error(lua, "RESP version must be 2 or 3.");
  protocol_ = static_cast<Protocol>(number);
  return 0;
}

int RedisApi::write_log_line(lua_State* lua) {
  const int argument_count = lua_gettop(lua);
  if (argument_count < 2) return luaL_error(lua, "redis.log() requires two arguments or more.");
  if (lua_isnumber(lua, 1) == 0) {
    return luaL_error(lua, "First argument must be a number (log level).");
  }
  const lua_Integer level = lua_tointeger(lua, 1);
  if (level < 0 || std::cmp_greater(level, std::to_underlying(LogLevel::warning))) {
    return luaL_error(lua, "Invalid log level.");
  }
  // Redis's default threshold.
  if (std::cmp_less(level, std::to_underlying(LogLevel::notice))) return 0;
  std::string text;
  for (int i = 2; i <= argument_count && text.size() <= max_script_message_bytes; ++i) {
    if (lua_isstring(lua, i) == 0) continue;
    if (!text.empty()) text += ' ';
    text += check_string(lua, i).substr(0, max_script_message_bytes + 1);
  }
  call_->executor.log_throttled_warning(std::format("script of client {} at {}: {}",
                                                    call_->client.id, call_->client.address,
                                                    escape_script_message(text)));
  return 0;
}

Status RedisApi::read_request(lua_State* lua, Request& request) {
  RETURN_IF_ERROR(read_arguments(lua));
  request.arguments = arguments_;
  request.command = call_->server().commands.find(arguments_);
  if (request.command == nullptr) return make_unknown_command_error(arguments_[0]);
  if (request.command->accepts(arguments_.size())) return {};
  return fail("Wrong number of args calling Redis command from script: {}",
              to_upper(request.command->name));
}

Status RedisApi::read_arguments(lua_State* lua) {
  const auto count = static_cast<std::size_t>(lua_gettop(lua));
  if (count == 0) return fail("Please specify at least one argument for this redis lib call");
  if (count > limits::max_request_arguments) {
    return refuse("too many arguments: the limit is {}", limits::max_request_arguments);
  }
  arguments_.clear();
  if (number_digits_.size() < count) number_digits_.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    const int index = static_cast<int>(i) + 1;
    const int type = lua_type(lua, index);
    if (type != LUA_TSTRING && type != LUA_TNUMBER) {
      return fail("Lua redis lib command arguments must be strings or integers");
    }
    // Lua's own conversion keeps only 14 digits. Adding 0 turns -0 into 0, as in Redis.
    const std::string_view text =
        type == LUA_TSTRING ? check_string(lua, index)
                            : format_double(number_digits_[i], lua_tonumber(lua, index) + 0.0);
    arguments_.push_back(text);
    command_bytes_ += text.size() + sizeof(std::string_view);
  }
  if (command_bytes_ > limits::max_script_command_bytes) {
    // Their changes accumulate in the transaction, like those of the commands queued by MULTI.
    return refuse("the script's commands exceed the limit of {} MiB",
                  limits::max_script_command_bytes / limits::mib);
  }
  return {};
}

Status RedisApi::check_command(const Command& command) const {
  if (!command.has(flag::in_scripts)) return make_disallowed_command_error(command.name);
  if (is_read_only_ && (command.has(flag::writes) || command.group == Group::pubsub)) {
    return fail("Write commands are not allowed from read-only scripts.");
  }
  return {};
}

}  // namespace holdfast::script
