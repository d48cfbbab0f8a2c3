// Address space that the process gives up when an allocation fails, so that the allocation succeeds
// when it is repeated. A change to a shard cannot be interrupted halfway, so it completes, and the
// failure instead refuses later requests until the reserve has been restored.
//
// Allocations fail under RLIMIT_AS, RLIMIT_DATA and strict overcommit. The reserve is never
// touched, and so is not resident.
#pragma once

#include <atomic>
#include <cstdint>
#include <new>

namespace holdfast {

// An allocation has failed although the reserve was released. A shard may be inconsistent, so the
// process must exit.
struct OutOfMemoryError : std::bad_alloc {
  const char* what() const noexcept override {
    return "out of memory: the system refused an allocation after the reserve was used up; raise "
           "the "
           "memory limit of the process, or lower --max-memory";
  }
};

// Thread-safe.
class MemoryReserve {
 public:
  // Maps the reserve, and installs release() as the handler of operator new.
  static void install();
  // Called after an allocation has failed, which the caller then repeats. Throws OutOfMemoryError
  // if the reserve has been released and repeating does not help.
  static void release();
  static bool is_released() { return released.load(std::memory_order_relaxed); }
  // Maps the reserve again if it is released. Returns whether it is now held.
  static bool try_restore();
  static std::uint64_t get_release_count() { return release_count; }

 private:
  static inline std::atomic<bool> released = false;
  static inline std::atomic<std::uint64_t> release_count = 0;
};

}  // namespace holdfast
