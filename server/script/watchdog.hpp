#pragma once

#include "server/script/lua.hpp"

// Aborts a script that exceeds limits::max_script_time.
//
// Counting Lua instructions would slow every script without bounding its run time, because one
// instruction can compare two long strings. Instead, a per-thread CPU timer sends a periodic
// signal. Each signal is charged to the running script, and at the limit the handler installs a
// hook that raises an error. The timer measures CPU time so that a script is never aborted midway
// merely because its thread was descheduled.
namespace holdfast::script {

// During the lifetime of a Watchdog, the thread's CPU time is charged to its time budget.
class Watchdog {
 public:
  explicit Watchdog(lua_State* lua);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  static void reset_budget();
  static bool is_expired();

 private:
  lua_State* lua_;
};

// Raises a Lua error if the time budget is exhausted. C++ loops must call this, because they never
// trigger the hook.
void check_time_limit(lua_State* lua);

}  // namespace holdfast::script
