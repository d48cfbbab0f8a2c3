#include "server/base/log_queue.hpp"

#include <climits>
#include <format>
#include <utility>

#include "server/base/limits.hpp"

namespace holdfast::logging {

void LogQueue::push(LogLine line) {
  // Clients can cause only warnings, so the other levels keep a margin.
  const std::size_t capacity =
      limits::max_log_queue_bytes + (line.level == Level::warn ? 0 : limits::log_margin_bytes);
  const std::scoped_lock lock(mutex_);
  if (line.level != Level::critical &&
      statistics_.queued_bytes + get_line_cost(line.message.size()) > capacity) {
    ++statistics_.dropped_lines;
    return;
  }
  append(std::move(line));
}

bool LogQueue::try_reserve_audit(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (statistics_.audit_bytes + bytes > limits::max_audit_queue_bytes) return false;
  statistics_.audit_bytes += bytes;
  return true;
}

void LogQueue::release_audit(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  statistics_.audit_bytes -= bytes;
}

void LogQueue::push_audit(std::string message, std::size_t reserved_bytes) {
  const std::scoped_lock lock(mutex_);
  statistics_.audit_bytes -= reserved_bytes;
  append({.level = Level::warn, .message = std::move(message), .is_audit = true});
}

void LogQueue::append(LogLine line) {
  line.message.shrink_to_fit();
  (line.is_audit ? statistics_.audit_bytes : statistics_.queued_bytes) +=
      get_line_cost(line.message.size());
  lines_.push_back(std::move(line));
  line_added_.notify_one();
}

LogQueue::Batch LogQueue::take_batch() {
  std::unique_lock lock(mutex_);
  line_added_.wait(lock, [this] { return !lines_.empty(); });
  // A write of at most PIPE_BUF bytes is not interleaved with those of other processes. A line's
  // cost exceeds its formatted size.
  Batch batch;
  for (std::size_t bytes = 0; !lines_.empty(); lines_.pop_front()) {
    bytes += get_line_cost(lines_.front().message.size());
    if (bytes > PIPE_BUF && !batch.empty()) break;
    batch.push_back(std::move(lines_.front()));
  }
  is_writing_ = true;
  return batch;
}

void LogQueue::finish_batch(const Batch& batch, bool is_written) {
  const std::scoped_lock lock(mutex_);
  for (const LogLine& line : batch) {
    (line.is_audit ? statistics_.audit_bytes : statistics_.queued_bytes) -=
        get_line_cost(line.message.size());
    if (is_written) continue;
    ++statistics_.dropped_lines;
    if (line.is_audit) ++statistics_.dropped_audit_lines;
  }
  if (is_written && statistics_.dropped_lines != reported_.dropped_lines) append_drop_report();
  is_writing_ = false;
  if (lines_.empty()) drained_.notify_all();
}

void LogQueue::append_drop_report() {
  // During a flood, reports must not accumulate beyond the capacity. A later batch adds this one.
  if (statistics_.queued_bytes > limits::max_log_queue_bytes / 2) return;
  const OutputStatistics previous = std::exchange(reported_, statistics_);
  append({.level = Level::warn,
          .message = std::format(
              "dropped {} log lines, including {} forced releases, because standard error did not "
              "accept them",
              statistics_.dropped_lines - previous.dropped_lines,
              statistics_.dropped_audit_lines - previous.dropped_audit_lines)});
}

bool LogQueue::is_empty() const {
  const std::scoped_lock lock(mutex_);
  return lines_.empty();
}

bool LogQueue::wait_until_empty(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  return drained_.wait_for(lock, timeout, [this] { return lines_.empty() && !is_writing_; });
}

OutputStatistics LogQueue::get_statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

}  // namespace holdfast::logging
