#include "server/script/sandbox.hpp"

#include "server/script/environment.hpp"
#include "server/script/replies.hpp"
#include "server/script/watchdog.hpp"

namespace holdfast::script {
namespace {

// Prepended to every script's first line. Locals are faster to access than globals, and an
// assignment to one does not outlive the call.
constexpr std::string_view preamble = "local redis, KEYS, ARGV = ...;";
constexpr const char* chunk_name = "@user_script";

// Between scripts the Lua stack holds these two functions, because pushing a C function allocates.
constexpr int message_handler_index = 1;
constexpr int operation_runner_index = 2;

struct OperationReference {
  void (*invoke)(void* operation);
  void* operation;
};

// Its argument points to an OperationReference.
int run_operation(lua_State* lua) {
  check_time_limit(lua);
  const auto& reference = *static_cast<const OperationReference*>(lua_touserdata(lua, 1));
  reference.invoke(reference.operation);
  return 0;
}

struct SourceReader {
  std::string_view next_chunk;
  std::string_view rest;
};

// A lua_Reader. It returns small chunks and checks the time limit before each, because some sources
// take quadratic time to compile.
const char* read_source(lua_State* lua, void* data, std::size_t* size) {
  check_time_limit(lua);
  SourceReader& reader = *static_cast<SourceReader*>(data);
  const std::string_view chunk = std::exchange(reader.next_chunk, reader.rest.substr(0, 256));
  reader.rest.remove_prefix(reader.next_chunk.size());
  *size = chunk.size();
  return chunk.data();
}

// LuaJIT's lexer loads the FFI library for a literal such as 1LL or 1i, whose value is a C object.
bool is_ffi_loaded(lua_State* lua) {
  lua_getfield(lua, LUA_REGISTRYINDEX, "_LOADED");
  const bool is_loaded = push_field(lua, "ffi", LUA_TTABLE);
  lua_pop(lua, is_loaded ? 2 : 1);
  return is_loaded;
}

Failure make_compile_error(std::string_view message) {
  return fail("Error compiling script (new function): {}", escape_script_message(message));
}

void push_string_array(lua_State* lua, Arguments strings) {
  lua_createtable(lua, static_cast<int>(strings.size()), 0);
  int index = 0;
  for (const std::string_view string : strings) {
    push_string(lua, string);
    lua_rawseti(lua, -2, ++index);
  }
}

// Returns 0 if the script's frame is not near the top of the stack, as after a tail call.
int find_current_line(lua_State* lua) {
  constexpr int max_level = 4;
  lua_Debug frame{};
  for (int level = 1; level <= max_level && lua_getstack(lua, level, &frame) != 0; ++level) {
    lua_getinfo(lua, "Sl", &frame);
    if (std::string_view(frame.source) == chunk_name) return std::max(frame.currentline, 0);
  }
  return 0;
}

}  // namespace

Sandbox::Sandbox(RedisApi& redis_api, std::size_t max_memory_bytes)
    : redis_api_(redis_api), state_(max_memory_bytes) {
  lua_State* const lua = state_.get();
  install_environment(lua, redis_api);
  lua_getglobal(lua, "redis");
  redis_library_index_ = luaL_ref(lua, LUA_REGISTRYINDEX);
  lua_pushlightuserdata(lua, this);
  lua_pushcclosure(lua, record_script_error, 1);
  lua_pushcfunction(lua, run_operation);
}

int Sandbox::record_script_error(lua_State* lua) {
  Sandbox& sandbox = *static_cast<Sandbox*>(lua_touserdata(lua, lua_upvalueindex(1)));
  const bool has_prefix = push_field(lua, "err", LUA_TSTRING);
  const std::string_view message =
      lua_isstring(lua, -1) != 0 ? check_string(lua, -1) : "unknown error";
  sandbox.script_error_ = {(has_prefix ? "" : "ERR ") + escape_script_message(message),
                           find_current_line(lua)};
  return 1;
}

template <typename Operation>
Status Sandbox::run_protected(const Call& call, const Digest& digest, Operation operation) {
  lua_State* const lua = state_.get();
  // LuaJIT would report the exception as an error of the script, which is not rolled back.
  auto checked_operation = [&] {
    try {
      return operation();
    } catch (const BufferAllocationError&) {
      call.executor.abort_run(make_reply_allocation_error().error());
    }
  };
  OperationReference reference{
      [](void* data) { (*static_cast<decltype(checked_operation)*>(data))(); }, &checked_operation};
  int status = LUA_OK;
  {
    const Watchdog watchdog(lua);
    lua_pushvalue(lua, operation_runner_index);
    lua_pushlightuserdata(lua, &reference);
    status = lua_pcall(lua, 1, 0, message_handler_index);
  }
  if (status == LUA_OK) return {};
  lua_settop(lua, operation_runner_index);
  return convert_error(call, digest, status);
}

Failure Sandbox::convert_error(const Call& call, const Digest& digest, int status) {
  if (!state_.is_fatal_error(status)) {
    // The suffix is the same as in Redis.
    const auto [text, line_number] = std::exchange(script_error_, {});
    const std::string position = line_number > 0 ? std::format(":{}", line_number) : "";
    return Failure(Error::from_reply_text(
        std::format("{} script: {}, on {}{}.", text, digest.text(), chunk_name, position)));
  }
  if (std::optional<Failure> reason = state_.take_abort_reason()) return std::move(*reason);
  if (state_.is_out_of_memory()) {
    return refuse(
        "the script exceeded the memory limit of {} MiB, or of {} KiB for one string, table or "
        "stack",
        state_.max_bytes() / limits::mib, limits::max_script_value_bytes / limits::kib);
  }
  return refuse("the script exceeded the time limit of {} ms{}", limits::max_script_time.count(),
                call.is_nested() ? ", which the scripts of one EXEC share" : "");
}

Result<Sandbox::Function> Sandbox::compile(const Call& call, const Digest& digest,
                                           std::string_view source) {
  Result<ScriptHeader> header = parse_script_header(source);
  RETURN_IF_ERROR(header);
  lua_State* const lua = state_.get();
  Function function{.digest = digest, .header = *header};
  Status compiled = run_protected(call, digest, [&] {
    SourceReader reader{preamble, source.substr(header->size)};
    // Mode "t" rejects bytecode, which can corrupt the interpreter.
    const int status = lua_loadx(lua, read_source, &reader, chunk_name, "t");
    has_loaded_ffi_ = is_ffi_loaded(lua);
    if (status != LUA_OK && state_.is_fatal_error(status)) lua_error(lua);
    if (status != LUA_OK) state_.abort(make_compile_error(check_string(lua, -1)));
    if (has_loaded_ffi_) {
      state_.abort(make_compile_error("malformed number: the suffixes LL, ULL and i are invalid"));
    }
    function.registry_index = luaL_ref(lua, LUA_REGISTRYINDEX);
  });
  RETURN_IF_ERROR(compiled);
  return function;
}

Status Sandbox::run(const Call& call, const Function& function) {
  const bool is_read_only_command = !call.command.has(flag::writes);
  if (is_read_only_command && function.header.size > 0 && !function.header.is_read_only) {
    return fail("Can not execute a script with write flag using *_ro command.");
  }
  lua_State* const lua = state_.get();
  state_.random_generator().reset();
  redis_api_.attach(call, is_read_only_command || function.header.is_read_only);
  Status status = run_protected(call, function.digest, [&] {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, function.registry_index);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, redis_library_index_);
    push_string_array(lua, call.arguments.subspan(3, call.keys.size()));
    push_string_array(lua, call.arguments.subspan(3 + call.keys.size()));
    lua_call(lua, 3, 1);
    write_result(call.reply);
  });
  redis_api_.detach();
  table_reply_.consume(table_reply_.size());
  table_reply_.shrink(limits::reserved_buffer_bytes);
  return status;
}

void Sandbox::write_result(ReplyWriter& reply) {
  lua_State* const lua = state_.get();
  if (!lua_istable(lua, -1)) return write_reply(lua, reply, redis_api_.protocol());
  // The conversion of a table can fail midway.
  ReplyWriter table_writer(table_reply_, reply.protocol());
  write_reply(lua, table_writer, redis_api_.protocol());
  reply.buffer().append(table_reply_.view());
}

bool Sandbox::needs_replacement() {
  // After the FFI library is loaded, compile() could not detect another literal that uses it.
  if (state_.is_out_of_memory() || has_loaded_ffi_) return true;
  if (state_.used_bytes() < state_.max_bytes() / 4) return false;
  // A collection can allocate, and so raise an error.
  const lua_CFunction collect_garbage = [](lua_State* lua) {
    return lua_gc(lua, LUA_GCCOLLECT, 0);
  };
  return lua_cpcall(state_.get(), collect_garbage, nullptr) != LUA_OK ||
         state_.used_bytes() > state_.max_bytes() / 8;
}

}  // namespace holdfast::script
