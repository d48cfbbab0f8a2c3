#include "server/script/watchdog.hpp"

#include <csignal>
#include <ctime>
#include <memory>

#include <gtest/gtest.h>

#include "server/base/limits.hpp"

namespace holdfast::script {
namespace {

TEST(Watchdog, DoesNotChargeScriptForEarlierTimerOverruns) {
  const std::unique_ptr<lua_State, decltype(&lua_close)> lua(luaL_newstate(), lua_close);
  {
    const Watchdog timer_starter(lua.get());
  }
  sigset_t timer_signal{};
  sigemptyset(&timer_signal);
  sigaddset(&timer_signal, SIGVTALRM);
  ::pthread_sigmask(SIG_BLOCK, &timer_signal, nullptr);
  const std::clock_t end_time =
      std::clock() + 2 * limits::max_script_time.count() * CLOCKS_PER_SEC / 1000;
  while (std::clock() < end_time) {
  }

  Watchdog::reset_budget();
  const Watchdog watchdog(lua.get());
  ::pthread_sigmask(SIG_UNBLOCK, &timer_signal, nullptr);
  EXPECT_FALSE(Watchdog::is_expired());
}

}  // namespace
}  // namespace holdfast::script
