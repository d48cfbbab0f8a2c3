#include "server/base/memory_reserve.hpp"

#include <chrono>
#include <mutex>
#include <thread>

#include <sys/mman.h>

#include "server/base/limits.hpp"

namespace holdfast {
namespace {

std::mutex reserve_mutex;
void* reserve_address = nullptr;

}  // namespace

void MemoryReserve::install() {
  released = true;
  try_restore();
  std::set_new_handler(release);
}

void MemoryReserve::release() {
  // Another thread's failure may have released the reserve after this thread's allocation failed,
  // and jemalloc unmaps free memory after a delay. So a thread retries for a while before it
  // throws.
  using SteadyClock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds retry_timeout{500};
  thread_local SteadyClock::time_point first_failure_time;
  const SteadyClock::time_point now = SteadyClock::now();
  if (now - first_failure_time > 2 * retry_timeout) first_failure_time = now;
  {
    const std::scoped_lock lock(reserve_mutex);
    if (reserve_address != nullptr) {
      ::munmap(reserve_address, limits::memory_reserve_bytes);
      reserve_address = nullptr;
      ++release_count;
      released = true;
      return;
    }
  }
  if (now - first_failure_time > retry_timeout) throw OutOfMemoryError();
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

bool MemoryReserve::try_restore() {
  if (!is_released()) return true;
  const std::scoped_lock lock(reserve_mutex);
  if (!is_released()) return true;
  // The margin keeps the next allocation from releasing the reserve again.
  constexpr std::size_t size = limits::memory_reserve_bytes;
  constexpr std::size_t margin = size / 4;
  void* const address =
      ::mmap(nullptr, size + margin, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return false;
  ::munmap(static_cast<char*>(address) + size, margin);
  reserve_address = address;
  released = false;
  return true;
}

}  // namespace holdfast
