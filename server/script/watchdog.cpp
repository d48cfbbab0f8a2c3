#include "server/script/watchdog.hpp"

#include <atomic>
#include <csignal>
#include <ctime>
#include <system_error>

#include <unistd.h>

#include "server/base/limits.hpp"

namespace holdfast::script {
namespace {

constexpr int max_ticks = 5;
constexpr std::chrono::nanoseconds tick_interval = limits::max_script_time / max_ticks;

// Shared only with this thread's own signal handler.
constinit thread_local std::atomic<lua_State*> watched_state = nullptr;
constinit thread_local std::atomic<int> tick_count = 0;

void on_tick(int /*signal*/, siginfo_t* info, void* /*context*/) {
  lua_State* const lua = watched_state.load(std::memory_order_relaxed);
  if (lua == nullptr || info->si_code != SI_TIMER) return;
  // Timer overruns are ignored. On a loaded machine the signal can be many ticks late, and all of
  // that time would be charged to the script that happens to be running when it arrives.
  ++tick_count;
  if (!Watchdog::is_expired()) return;
  // lua_sethook is the only Lua function that is safe to call from a signal handler.
  lua_sethook(
      lua, [](lua_State* hooked, lua_Debug*) { check_time_limit(hooked); },
      LUA_MASKCALL | LUA_MASKCOUNT, 1);
}

// The timer stays armed between scripts, which saves two system calls per script. An idle thread
// uses no CPU time, so it gets no signals.
class CpuTimer {
 public:
  CpuTimer() {
    struct sigaction action{};
    action.sa_sigaction = on_tick;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGVTALRM;
    event._sigev_un._tid = ::gettid();
    sigset_t signals{};
    sigemptyset(&signals);
    sigaddset(&signals, SIGVTALRM);
    const itimerspec period{{.tv_nsec = tick_interval.count()}, {.tv_nsec = tick_interval.count()}};
    if (::sigaction(SIGVTALRM, &action, nullptr) != 0 ||
        ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr) != 0 ||
        ::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &id_) != 0 ||
        ::timer_settime(id_, 0, &period, nullptr) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot start the script CPU timer");
    }
  }
  CpuTimer(const CpuTimer&) = delete;
  CpuTimer& operator=(const CpuTimer&) = delete;
  ~CpuTimer() { ::timer_delete(id_); }

 private:
  timer_t id_{};
};

}  // namespace

Watchdog::Watchdog(lua_State* lua) : lua_(lua) {
  thread_local const CpuTimer timer;
  watched_state.store(lua, std::memory_order_relaxed);
}

Watchdog::~Watchdog() {
  watched_state.store(nullptr, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (is_expired()) lua_sethook(lua_, nullptr, 0, 0);
}

void Watchdog::reset_budget() { tick_count.store(0, std::memory_order_relaxed); }

// The first tick can arrive immediately, so one extra tick is needed to guarantee the full budget.
bool Watchdog::is_expired() { return tick_count.load(std::memory_order_relaxed) > max_ticks; }

void check_time_limit(lua_State* lua) {
  if (!Watchdog::is_expired()) [[likely]]
    return;
  lua_pushnil(lua);
  lua_error(lua);
}

}  // namespace holdfast::script
