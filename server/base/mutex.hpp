#pragma once

#include <atomic>
#include <cstdint>

namespace holdfast {

// A mutex for critical sections of tens of nanoseconds. Uncontended, it executes one atomic
// instruction where std::mutex executes two, which saves about 4% of the server's CPU time in the
// `cycle` and `renew` benchmarks. Contended, it spins briefly and then sleeps. A thread that has
// waited for a millisecond is handed the mutex, so that one which relocks it cannot starve others.
class Mutex {
 public:
  bool try_lock() { return is_locked_.exchange(1, std::memory_order_acquire) == 0; }
  void lock() {
    if (!try_lock()) [[unlikely]] {
      lock_contended();
    }
  }
  // This can miss a thread that is about to sleep, which then wakes at its timeout. Mutual
  // exclusion does not depend on the wake-up.
  void unlock() {
    if (has_sleepers_.load(std::memory_order_relaxed)) [[unlikely]] {
      return unlock_contended();
    }
    is_locked_.store(0, std::memory_order_release);
  }

 private:
  void lock_contended();
  void unlock_contended();

  std::atomic<int> is_locked_ = 0;  // an int, because it is the futex word
  std::atomic<bool> has_sleepers_ = false;
  std::atomic<bool> is_handed_off_ = false;  // still locked, for any starving thread to take
  std::atomic<std::uint16_t> starving_count_ = 0;
};

}  // namespace holdfast
