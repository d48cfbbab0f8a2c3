#pragma once

#include <chrono>
#include <cstdint>
#include <format>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// The server's log output. spdlog stays out of this header because it is slow to compile.
namespace holdfast::logging {

enum class Level : std::uint8_t { info, warn, error, critical };

// Writes one line, by default to standard error. After start_output_thread() it never blocks: it
// queues the line, or counts it as dropped if the queue is full. Thread-safe.
void write_line(Level level, std::string_view message);

template <typename... Values>
void info(std::format_string<Values...> format, Values&&... values) {
  write_line(Level::info, std::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void warn(std::format_string<Values...> format, Values&&... values) {
  write_line(Level::warn, std::format(format, std::forward<Values>(values)...));
}

template <typename... Values>
void error(std::format_string<Values...> format, Values&&... values) {
  write_line(Level::error, std::format(format, std::forward<Values>(values)...));
}

// Space in the queue for the line of one forced release. Other lines cannot use that space, so a
// caller that reserves before it acts never has its line dropped by a stalled output.
class AuditReservation {
 public:
  // Returns nullopt if limits::max_audit_queue_bytes would be exceeded.
  static std::optional<AuditReservation> try_reserve(std::size_t max_message_bytes);
  AuditReservation(AuditReservation&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  AuditReservation& operator=(AuditReservation&&) = delete;
  ~AuditReservation();

  // False once it has been moved from or written.
  bool is_held() const { return bytes_ != 0; }
  void write_line(std::string message);

 private:
  explicit AuditReservation(std::size_t bytes) : bytes_(bytes) {}

  std::size_t bytes_;
};

struct OutputStatistics {
  std::size_t queued_bytes = 0;  // without the audit lines
  std::size_t audit_bytes = 0;   // queued or reserved
  std::uint64_t dropped_lines = 0;
  std::uint64_t dropped_audit_lines = 0;  // only a failed output drops these
};
OutputStatistics get_output_statistics();

// Moves all later writes to a thread of their own, which runs until the process exits.
void start_output_thread();
// Waits until the queue is written, the output has accepted nothing for `stall_timeout`, or
// limits::log_flush_timeout has passed.
void flush(std::chrono::milliseconds stall_timeout);

// Discards all later lines.
void disable();

// Sends the output to `stream` for the lifetime of this object. No other thread may log while it
// is constructed or destroyed.
class ScopedRedirect {
 public:
  explicit ScopedRedirect(std::ostream& stream);
  ScopedRedirect(const ScopedRedirect&) = delete;
  ScopedRedirect& operator=(const ScopedRedirect&) = delete;
  ~ScopedRedirect();
};

}  // namespace holdfast::logging
