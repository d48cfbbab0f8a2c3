#pragma once

#include <string>

#include "server/script/digest.hpp"
#include "server/script/lua_state.hpp"
#include "server/script/redis_api.hpp"
#include "server/script/script_header.hpp"

namespace holdfast::script {

// One thread's Lua state, reused across scripts. No change made by a script outlives it: the
// globals are read-only, and KEYS and ARGV are created for each call.
class Sandbox {
 public:
  // A compiled script, valid for the lifetime of its sandbox.
  struct Function {
    int registry_index = LUA_NOREF;
    Digest digest;
    ScriptHeader header;
  };

  Sandbox(RedisApi& redis_api, std::size_t max_memory_bytes);

  Result<Function> compile(const Call& call, const Digest& digest, std::string_view source);
  // `call` is an EVAL or EVALSHA request, or a read-only form. Writes the reply on success.
  Status run(const Call& call, const Function& function);

  // Returns whether the sandbox must not run another script: it is damaged, or too much memory is
  // in use after a full collection.
  bool needs_replacement();

 private:
  // A Lua error that the script did not catch.
  struct ScriptError {
    std::string reply_text = "ERR unknown error";
    int line_number = 0;  // 0 if unknown
  };

  // The message handler of run_protected(), which sets `script_error_`.
  static int record_script_error(lua_State* lua);
  // Runs `operation` in protected mode under the watchdog. Fails if it raises a Lua error.
  template <typename Operation>
  Status run_protected(const Call& call, const Digest& digest, Operation operation);
  // `status` is the result of lua_pcall().
  [[gnu::cold]] Failure convert_error(const Call& call, const Digest& digest, int status);
  void write_result(ReplyWriter& reply);

  RedisApi& redis_api_;
  LuaState state_;
  int redis_library_index_ = LUA_NOREF;  // in the registry
  bool has_loaded_ffi_ = false;
  ScriptError script_error_;
  Buffer table_reply_;
};

}  // namespace holdfast::script
