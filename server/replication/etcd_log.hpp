#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <string>

#include "server/base/mutex.hpp"
#include "server/base/time.hpp"
#include "server/journal/log.hpp"

namespace holdfast {

// The workers' side of the log in etcd. It collects records into batches, which the Leader takes
// and writes one at a time. Each batch has one sequence number. An empty batch is a read barrier:
// its write only confirms that this node is still the leader.
class EtcdLog final : public Log {
 public:
  EtcdLog(std::function<void()> before_commit, CommitListener on_commit)
      : Log(std::move(on_commit), ReadConsistency::read_barrier),
        before_commit_(std::move(before_commit)) {}

  LogSequenceNumber append(std::string_view records, SyncMode sync_mode) override;
  LogSequenceNumber request_read_barrier() override;
  void flush() override;
  std::uint64_t get_available_bytes() override { return get_available_backlog(get_open_bytes()); }
  std::string_view describe_shortage() override { return "too many changes are waiting for etcd"; }

  bool has_pending_batch() const { return requested_lsn_.load() >= open_lsn_.load(); }
  // Blocks until a batch is pending, `timeout` elapses or `stop` is requested.
  void wait_for_batch(const std::stop_token& stop, Duration timeout);

  struct WriteBatch {
    LogSequenceNumber lsn;
    std::string frame;  // space for the frame header, then the records
  };
  // Closes and returns the open batch. Every request for which it is the read barrier has already
  // arrived.
  WriteBatch take_batch();
  void commit(LogSequenceNumber lsn) {
    before_commit_();
    set_committed(lsn);
  }
  using Log::record_sync_time;
  std::size_t get_open_bytes();

 private:
  std::function<void()> before_commit_;
  Mutex mutex_;
  std::string open_frame_;
  std::atomic<LogSequenceNumber> open_lsn_ = 1;
  std::atomic<LogSequenceNumber> requested_lsn_ = 0;
  std::mutex wait_mutex_;
  std::condition_variable_any batch_requested_;
};

}  // namespace holdfast
