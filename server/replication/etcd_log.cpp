#include "server/replication/etcd_log.hpp"

#include <utility>

#include "server/journal/frame.hpp"

namespace holdfast {

LogSequenceNumber EtcdLog::append(std::string_view records, SyncMode /*sync_mode*/) {
  const std::scoped_lock lock(mutex_);
  if (open_frame_.empty()) open_frame_.resize(frame_header_size);
  open_frame_ += records;
  set_space(get_backlog_space(open_frame_.size()));
  return requested_lsn_ = open_lsn_.load();
}

LogSequenceNumber EtcdLog::request_read_barrier() {
  const std::scoped_lock lock(mutex_);
  return requested_lsn_ = open_lsn_.load();
}

void EtcdLog::flush() {
  if (!has_pending_batch()) return;
  const std::scoped_lock lock(wait_mutex_);
  batch_requested_.notify_one();
}

void EtcdLog::wait_for_batch(const std::stop_token& stop, Duration timeout) {
  std::unique_lock lock(wait_mutex_);
  batch_requested_.wait_for(lock, stop, timeout, [this] { return has_pending_batch(); });
}

EtcdLog::WriteBatch EtcdLog::take_batch() {
  const std::scoped_lock lock(mutex_);
  set_space(Space::free);
  return {open_lsn_++, std::exchange(open_frame_, {})};
}

std::size_t EtcdLog::get_open_bytes() {
  const std::scoped_lock lock(mutex_);
  return open_frame_.size();
}

}  // namespace holdfast
