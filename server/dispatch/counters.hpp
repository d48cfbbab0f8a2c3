#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "server/dispatch/error.hpp"

namespace holdfast {

// A counter that one thread writes and any thread reads.
class Counter {
 public:
  void add(std::uint64_t amount = 1) { value_.store(get() + amount, std::memory_order_relaxed); }
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

// Aligned, so that the counters of two threads never share a cache line.
struct alignas(64) CommandCounters {
  Counter calls;
  Counter time_ns;
  Counter rejected;  // requests that were not run
  Counter failed;
};

// The counters of one worker thread.
struct alignas(64) ThreadCounters {
  explicit ThreadCounters(std::size_t command_count) : commands(command_count) {}

  Counter bytes_in;
  Counter bytes_out;
  Counter refusals;
  Counter subscriber_disconnections;
  std::vector<CommandCounters> commands;  // by Command::index
  std::array<Counter, error_prefix_names.size()> errors;
};

}  // namespace holdfast
