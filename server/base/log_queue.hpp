#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "server/base/logging.hpp"

namespace holdfast::logging {

struct LogLine {
  Level level = Level::info;
  std::string message;
  bool is_audit = false;
  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
};

// The lines that wait for the output thread, in order. Thread-safe.
//
// Audit lines have a separate capacity, which they reserve in advance, so the queue never drops
// one. A line counts against its capacity until finish_batch().
class LogQueue {
 public:
  using Batch = std::vector<LogLine>;

  static constexpr std::size_t get_line_cost(std::size_t message_bytes) {
    return sizeof(LogLine) + message_bytes;
  }

  // Counts `line` as dropped if it does not fit.
  void push(LogLine line);
  [[nodiscard]] bool try_reserve_audit(std::size_t bytes);
  void release_audit(std::size_t bytes);
  // Replaces a reservation of `reserved_bytes` with the cost of `message`.
  void push_audit(std::string message, std::size_t reserved_bytes);

  // Blocks until there is a line. One thread alternates between these two.
  Batch take_batch();
  void finish_batch(const Batch& batch, bool is_written);

  bool is_empty() const;
  // Returns false if a line is still queued or being written after `timeout`.
  bool wait_until_empty(std::chrono::milliseconds timeout);
  OutputStatistics get_statistics() const;

 private:
  void append(LogLine line);
  void append_drop_report();

  mutable std::mutex mutex_;
  std::condition_variable line_added_;
  std::condition_variable drained_;
  std::deque<LogLine> lines_;
  bool is_writing_ = false;
  OutputStatistics statistics_;
  OutputStatistics reported_;  // as of the latest report of dropped lines
};

}  // namespace holdfast::logging
