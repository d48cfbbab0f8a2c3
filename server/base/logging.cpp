#include "server/base/logging.hpp"

#include <array>
#include <atomic>
#include <ostream>
#include <thread>
#include <utility>

#include <poll.h>
#include <spdlog/pattern_formatter.h>
#include <unistd.h>

#include "server/base/limits.hpp"
#include "server/base/log_queue.hpp"

namespace holdfast::logging {
namespace {

class Output {
 public:
  // Returns false if the output failed permanently, as a closed pipe does.
  bool write_batch(const LogQueue::Batch& batch);

  std::ostream* redirect_stream = nullptr;

 private:
  void append_line(const LogLine& line, std::string& text);

  spdlog::pattern_formatter formatter_{"%Y-%m-%d %H:%M:%S.%e %^%l%$ %v"};
  const bool has_color_ =
      spdlog::details::os::in_terminal(stderr) && spdlog::details::os::is_color_terminal();
};

struct LogState {
  LogQueue queue;
  Output output;
  std::mutex inline_output_mutex;
  std::atomic<bool> has_output_thread = false;
  std::atomic<bool> is_disabled = false;
};

// Never destroyed, because the output thread can be blocked in a write when the process exits.
LogState& get_state() {
  static auto* const state = new LogState;
  return *state;
}

bool wait_until_writable(std::chrono::milliseconds timeout) {
  pollfd request{.fd = STDERR_FILENO, .events = POLLOUT};
  return TEMP_FAILURE_RETRY(::poll(&request, 1, static_cast<int>(timeout.count()))) > 0;
}

// This bypasses stdio, whose lock a stalled write would hold while exit() waits for it.
bool write_to_stderr(std::string_view text) {
  constexpr std::chrono::milliseconds retry_interval{100};
  while (!text.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(STDERR_FILENO, text.data(), text.size()));
    if (count >= 0) {
      text.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      wait_until_writable(retry_interval);
    } else if ((errno == ENOSPC || errno == EDQUOT) && get_state().has_output_thread) {
      std::this_thread::sleep_for(retry_interval);
    } else {
      return false;
    }
  }
  return true;
}

void Output::append_line(const LogLine& line, std::string& text) {
  constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err,
                              spdlog::level::critical};
  constexpr std::array colors{"\033[32m", "\033[1;33m", "\033[1;31m", "\033[1;41m"};
  const spdlog::details::log_msg message(line.time, {}, "", levels[std::to_underlying(line.level)],
                                         spdlog::string_view_t(line.message));
  spdlog::memory_buf_t buffer;
  formatter_.format(message, buffer);
  const std::size_t offset = text.size();
  text.append(buffer.data(), buffer.size());
  if (!has_color_ || redirect_stream != nullptr) return;
  text.insert(offset + message.color_range_end, "\033[m");
  text.insert(offset + message.color_range_start, colors[std::to_underlying(line.level)]);
}

bool Output::write_batch(const LogQueue::Batch& batch) {
  if (get_state().is_disabled) return true;
  std::string text;
  for (const LogLine& line : batch) append_line(line, text);
  if (redirect_stream == nullptr) return write_to_stderr(text);
  return static_cast<bool>(*redirect_stream << text);
}

void write_next_batch(LogState& state) {
  const LogQueue::Batch batch = state.queue.take_batch();
  state.queue.finish_batch(batch, state.output.write_batch(batch));
}

void write_queue_unless_threaded(LogState& state) {
  if (state.has_output_thread) return;
  const std::scoped_lock lock(state.inline_output_mutex);
  while (!state.queue.is_empty()) write_next_batch(state);
}

}  // namespace

void write_line(Level level, std::string_view message) {
  LogState& state = get_state();
  state.queue.push({.level = level, .message = std::string(message)});
  write_queue_unless_threaded(state);
}

void start_output_thread() {
  LogState& state = get_state();
  state.has_output_thread = true;
  std::thread([&state] {
    for (;;) write_next_batch(state);
  }).detach();
}

void flush(std::chrono::milliseconds stall_timeout) {
  constexpr std::chrono::milliseconds check_interval{5};
  const auto deadline = std::chrono::steady_clock::now() + limits::log_flush_timeout;
  auto stall_deadline = std::chrono::steady_clock::now() + stall_timeout;
  LogQueue& queue = get_state().queue;
  std::size_t previous_bytes = 0;
  while (!queue.wait_until_empty(check_interval)) {
    const auto now = std::chrono::steady_clock::now();
    const OutputStatistics statistics = queue.get_statistics();
    const std::size_t bytes = statistics.queued_bytes + statistics.audit_bytes;
    // If the output is writable, the output thread is only waiting for a CPU.
    if (std::exchange(previous_bytes, bytes) > bytes || wait_until_writable({})) {
      stall_deadline = now + stall_timeout;
    }
    if (now >= std::min(deadline, stall_deadline)) return;
  }
}

OutputStatistics get_output_statistics() { return get_state().queue.get_statistics(); }

std::optional<AuditReservation> AuditReservation::try_reserve(std::size_t max_message_bytes) {
  const std::size_t bytes = LogQueue::get_line_cost(max_message_bytes);
  if (!get_state().queue.try_reserve_audit(bytes)) return std::nullopt;
  return AuditReservation(bytes);
}

AuditReservation::~AuditReservation() {
  if (bytes_ != 0) get_state().queue.release_audit(bytes_);
}

void AuditReservation::write_line(std::string message) {
  LogState& state = get_state();
  state.queue.push_audit(std::move(message), std::exchange(bytes_, 0));
  write_queue_unless_threaded(state);
}

void disable() { get_state().is_disabled = true; }

ScopedRedirect::ScopedRedirect(std::ostream& stream) {
  get_state().output.redirect_stream = &stream;
}

ScopedRedirect::~ScopedRedirect() { get_state().output.redirect_stream = nullptr; }

}  // namespace holdfast::logging
