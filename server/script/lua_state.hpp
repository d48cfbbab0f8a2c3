#pragma once

#include <memory>
#include <optional>

#include "server/base/limits.hpp"
#include "server/dispatch/error.hpp"
#include "server/script/lua.hpp"
#include "server/script/lua_allocator.hpp"
#include "server/script/random.hpp"

namespace holdfast::script {

// Owns a lua_State, enforces its memory limits, and records why the running script must stop.
//
// LuaJIT runs as a plain interpreter: only luaopen_jit() enables its compiler, and nothing calls
// that. It raises errors through the C++ unwinder, so they run destructors.
class LuaState {
 public:
  // Throws std::runtime_error if LuaJIT cannot create a state.
  explicit LuaState(std::size_t max_bytes = limits::max_script_memory_bytes);
  LuaState(const LuaState&) = delete;
  LuaState& operator=(const LuaState&) = delete;
  ~LuaState() = default;

  static LuaState& from(lua_State* lua);
  lua_State* get() const { return lua_.get(); }
  std::size_t used_bytes() const { return allocator_.used_bytes(); }
  std::size_t max_bytes() const { return max_bytes_; }
  RandomGenerator& random_generator() { return random_generator_; }

  // Raises a Lua error that the script cannot catch, and that take_abort_reason() then returns.
  [[noreturn]] void abort(Failure reason);
  // `status` is the result of a protected call that failed. Returns whether the script must not
  // catch its error.
  bool is_fatal_error(int status);
  std::optional<Failure> take_abort_reason() { return std::exchange(abort_reason_, std::nullopt); }
  // Once this is true the state must only be destroyed, because LuaJIT can leave an object
  // inconsistent when an allocation fails.
  bool is_out_of_memory() const { return is_out_of_memory_; }

  // Held by each C++ function that calls back into Lua. LuaJIT does not limit the depth of such
  // calls, so they could overflow the thread's stack.
  class NestedCallGuard {
   public:
    explicit NestedCallGuard(lua_State* lua);
    NestedCallGuard(const NestedCallGuard&) = delete;
    NestedCallGuard& operator=(const NestedCallGuard&) = delete;
    ~NestedCallGuard() { --state_.nested_call_depth_; }

   private:
    LuaState& state_;
  };

 private:
  // A lua_Alloc function. `state` points to a LuaState.
  static void* reallocate(void* state, void* block, std::size_t old_size, std::size_t size);
  // Applies the memory limits to an allocation that is large or that nearly fills the heap.
  bool can_grow(bool is_new_block, std::size_t size) const;
  void prepare_memory_error();

  std::size_t max_bytes_;
  LuaAllocator allocator_;
  std::optional<Failure> abort_reason_;
  bool is_out_of_memory_ = false;
  int nested_call_depth_ = 0;
  RandomGenerator random_generator_;
  std::unique_ptr<lua_State, void (*)(lua_State*)> lua_;
};

[[noreturn]] inline void abort_script(lua_State* lua, Failure reason) {
  LuaState::from(lua).abort(std::move(reason));
}

}  // namespace holdfast::script
