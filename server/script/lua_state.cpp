#include "server/script/lua_state.hpp"

#include <bit>
#include <stdexcept>

#include "server/base/limits.hpp"
#include "server/script/watchdog.hpp"

namespace holdfast::script {
namespace {

// The same limit as in Lua 5.1.
constexpr int max_nested_call_depth = 200;

// A collection is forced once less than this remains, which suffices for any one Lua operation.
constexpr std::size_t forced_collection_margin_bytes = 4 * limits::max_script_value_bytes;

}  // namespace

LuaState::LuaState(std::size_t max_bytes) : max_bytes_(max_bytes), lua_(nullptr, lua_close) {
  lua_.reset(lua_newstate(reallocate, this));
  if (lua_ == nullptr) throw std::runtime_error("cannot create a Lua state");
  // The live heap is so small that the default pause would start a collection every few dozen
  // scripts. With a much longer one, the garbage would outgrow the processor's L2 cache.
  lua_gc(get(), LUA_GCSETPAUSE, 300);
  // Each step is a whole collection, which can_grow() relies on.
  lua_gc(get(), LUA_GCSETSTEPMUL, 0);
}

LuaState& LuaState::from(lua_State* lua) {
  void* state = nullptr;
  lua_getallocf(lua, &state);
  return *static_cast<LuaState*>(state);
}

void LuaState::abort(Failure reason) {
  abort_reason_ = std::move(reason);
  lua_pushnil(get());
  lua_error(get());
  std::unreachable();
}

bool LuaState::is_fatal_error(int status) {
  // LuaJIT rejects a request for more than 2 GiB without calling the allocator.
  if (status == LUA_ERRMEM) is_out_of_memory_ = true;
  return is_out_of_memory_ || abort_reason_ || Watchdog::is_expired();
}

void* LuaState::reallocate(void* state, void* block, std::size_t old_size, std::size_t size) {
  LuaState& self = *static_cast<LuaState*>(state);
  if (size == 0) {
    if (block != nullptr) self.allocator_.deallocate(block, old_size);
    return nullptr;
  }
  const bool is_near_limit =
      size > limits::max_script_value_bytes ||
      self.used_bytes() + size + forced_collection_margin_bytes > self.max_bytes_;
  if (!is_near_limit || size <= old_size || self.can_grow(block == nullptr, size)) [[likely]] {
    if (void* const resized = self.allocator_.reallocate(block, old_size, size)) return resized;
  }
  self.prepare_memory_error();
  return nullptr;
}

[[gnu::noinline]] bool LuaState::can_grow(bool is_new_block, std::size_t size) const {
  // LuaJIT does not collect garbage when an allocation fails. This call only sets the threshold, so
  // that the collection runs at the next safe point.
  lua_gc(get(), LUA_GCRESTART, 0);
  // The table of interned strings is exempt from the limit on one value: its size, a power of two,
  // depends on garbage and on other scripts.
  const bool may_be_string_table = is_new_block && std::has_single_bit(size);
  return (size <= limits::max_script_value_bytes || may_be_string_table) &&
         used_bytes() + size <= max_bytes_;
}

// LuaJIT pushes its memory error at the stack top, which the interpreter does not update when one
// Lua function calls another. A version without the fix for CVE-2024-25178 would overwrite a
// caller's frame. Index 0 denotes the slot at the top, so each push only advances the top.
[[gnu::noinline]] void LuaState::prepare_memory_error() {
  is_out_of_memory_ = true;
  while (lua_ != nullptr && lua_gettop(get()) < 0) lua_pushvalue(get(), 0);
}

LuaState::NestedCallGuard::NestedCallGuard(lua_State* lua) : state_(from(lua)) {
  if (state_.nested_call_depth_ == max_nested_call_depth) luaL_error(lua, "C stack overflow");
  ++state_.nested_call_depth_;
}

}  // namespace holdfast::script
