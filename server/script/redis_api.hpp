#pragma once

#include <vector>

#include "server/dispatch/call.hpp"
#include "server/script/lua.hpp"

namespace holdfast::script {

// The `redis` Lua library, through which a script executes commands.
class RedisApi {
 public:
  void push_library(lua_State* lua);

  // Between attach() and detach(), commands run in the transaction of `call`.
  void attach(const Call& call, bool is_read_only);
  void detach();

  // The protocol in which commands reply to the script, which redis.setresp selects.
  Protocol protocol() const { return protocol_; }
  void reset_budget() { command_bytes_ = 0; }

 private:
  // Implements redis.call (`raise_on_error` is true) and redis.pcall.
  int call_command(lua_State* lua, bool raise_on_error);
  int check_command_permissions(lua_State* lua);
  int set_protocol(lua_State* lua);
  int write_log_line(lua_State* lua);

  // Converts the Lua arguments to `request`, which is valid until the next call.
  Status read_request(lua_State* lua, Request& request);
  Status read_arguments(lua_State* lua);
  // Checks that this script may run `command`.
  Status check_command(const Command& command) const;

  const Call* call_ = nullptr;
  bool is_read_only_ = false;
  Protocol protocol_ = Protocol::resp2;
  std::vector<std::string_view> arguments_;
  std::vector<DoubleDigits> number_digits_;  // the text of each numeric argument, at its index
  Buffer reply_;
  std::size_t command_bytes_ = 0;
};

}  // namespace holdfast::script
