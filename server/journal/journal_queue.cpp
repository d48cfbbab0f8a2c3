// The functions of Journal that workers call, and the signals to the threads that use the files.
#include <algorithm>
#include <utility>

#include "server/journal/journal.hpp"

namespace holdfast {

LogSequenceNumber Journal::append(std::string_view records, SyncMode sync_mode) {
  const std::scoped_lock lock(queue_mutex_);
  if (queue_.needs_preparation(records.size())) [[unlikely]] {
    prepare_append(records.size());
  }
  return queue_.append(records, sync_mode);
}

[[gnu::noinline]] void Journal::prepare_append(std::size_t size) {
  queue_.prepare_append(size);
  if (!queue_.is_open_frame_protected()) set_last_overflow(queue_.open_lsn());
  needs_flush_.store(true, std::memory_order_release);
  publish_space();
}

void Journal::flush() {
  if (failed_) std::rethrow_exception(failure_);
  if (needs_flush_.load(std::memory_order_acquire)) update_queue([this] { queue_.seal(); });
}

void Journal::update_queue(const std::function<void()>& operation) {
  std::unique_lock lock(queue_mutex_);
  operation();
  needs_flush_.store(queue_.has_open_frame(), std::memory_order_release);
  publish_space();
  const bool wakes_sync = pending_sync_lsn_ < queue_.pending_sync_lsn();
  if (wakes_sync) pending_sync_lsn_ = queue_.pending_sync_lsn();
  const bool is_write_due = queue_.queued_bytes() > credit_.write_threshold;
  const bool wakes_writer = is_write_due && !is_write_due_;
  is_write_due_.store(is_write_due, std::memory_order_release);
  lock.unlock();

  if (!wakes_sync && !wakes_writer) return;
  // A thread that has tested its condition but is not yet waiting holds this mutex.
  signal_mutex_.lock();
  signal_mutex_.unlock();
  if (wakes_sync) sync_requested_.notify_one();
  if (wakes_writer) write_requested_.notify_one();
}

// The store remembers each change that waits for a sync, even after it has been written.
std::uint64_t Journal::get_backlog_bytes() const {
  return std::max(queue_.end_position() - queue_.written_position(),
                  queue_.immediate_bytes() - synced_immediate_bytes_);
}

void Journal::publish_space() {
  const std::uint64_t position = queue_.end_position();
  Space disk_space = position < credit_.headroom_end ? Space::headroom_only : Space::reserved_only;
  if (position < credit_.free_end) disk_space = Space::free;
  set_space(std::max(disk_space, get_backlog_space(get_backlog_bytes())));
}

std::uint64_t Journal::get_available_bytes() {
  const std::scoped_lock lock(queue_mutex_);
  return std::min(subtract_saturating(credit_.free_end, queue_.end_position()),
                  get_available_backlog(get_backlog_bytes()));
}

std::string_view Journal::describe_shortage() {
  const std::scoped_lock lock(queue_mutex_);
  return subtract_saturating(credit_.free_end, queue_.end_position()) <=
                 get_available_backlog(get_backlog_bytes())
             ? "the journal's disk is nearly full"
             : "too many changes are waiting for the journal's disk";
}

// A change counts as written once it is queued, so that its reply never precedes that count.
std::optional<Log::FileStats> Journal::get_file_stats() {
  const std::scoped_lock lock(signal_mutex_, queue_mutex_);
  FileStats stats = stats_;
  stats.bytes_written = queue_.end_position();
  return stats;
}

bool Journal::wait_for_due_write(const std::stop_token& stop) {
  std::unique_lock lock(signal_mutex_);
  return write_requested_.wait(lock, stop, [&] { return is_write_due(); });
}

bool Journal::wait_for_pending_sync(const std::stop_token& stop) {
  std::unique_lock lock(signal_mutex_);
  return sync_requested_.wait(lock, stop, [&] { return is_sync_pending(); });
}

void Journal::wait_for_growth(const std::stop_token& stop, Duration timeout) {
  std::unique_lock lock(signal_mutex_);
  journal_grown_.wait_for(lock, stop, timeout, [&] { return std::exchange(has_grown_, false); });
}

}  // namespace holdfast
