#include "server/base/mutex.hpp"

#include <chrono>
#include <climits>
#include <ctime>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

// This uses a futex directly, because std::atomic::wait has no timeout and yields while it spins.
namespace holdfast {
namespace {

// Tells the CPU that this is a spin loop, which frees resources for the sibling hardware thread.
void pause_cpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elifdef __aarch64__
  asm volatile("yield");
#endif
}

}  // namespace

[[gnu::noinline, gnu::cold]] void Mutex::lock_contended() {
  constexpr timespec sleep_timeout{.tv_sec = 0, .tv_nsec = 500'000};
  constexpr int spin_count = 100;
  constexpr std::chrono::milliseconds starvation_time{1};
  const auto start_time = std::chrono::steady_clock::now();
  for (bool is_starving = false;;) {
    for (int spin = 0; spin < spin_count; ++spin) {
      if ((is_locked_.load(std::memory_order_relaxed) == 0 && try_lock()) ||
          (is_starving && is_handed_off_ && is_handed_off_.exchange(false))) {
        if (is_starving) --starving_count_;
        return;
      }
      pause_cpu();
    }
    if (!is_starving && std::chrono::steady_clock::now() - start_time > starvation_time) {
      is_starving = true;
      ++starving_count_;
    }
    has_sleepers_ = true;
    ::syscall(SYS_futex, &is_locked_, FUTEX_WAIT_PRIVATE, 1, &sleep_timeout, nullptr, 0);
  }
}

// A starving thread is counted until it holds the mutex, so one of them takes each handoff.
[[gnu::noinline, gnu::cold]] void Mutex::unlock_contended() {
  has_sleepers_ = false;
  if (starving_count_ > 0) {
    is_handed_off_ = true;
  } else {
    is_locked_.store(0, std::memory_order_release);
  }
  ::syscall(SYS_futex, &is_locked_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace holdfast
