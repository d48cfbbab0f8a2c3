#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "server/base/histogram.hpp"
#include "server/base/limits.hpp"
#include "server/base/saturating.hpp"

namespace holdfast {

// The sequence number of a frame. 0 precedes every frame, so it is always committed.
using LogSequenceNumber = std::uint64_t;

enum class SyncMode : std::uint8_t { deferred, immediate };

// Runs on the committing thread each time Log::committed_lsn() advances. It may be empty.
using CommitListener = std::function<void()>;

// A log of changes, with one total order across all threads.
class Log {
 public:
  virtual ~Log() = default;

  // Appends the encoded `records` to a single frame, and returns that frame's sequence number. It
  // performs no I/O, so it may be called with shards locked.
  virtual LogSequenceNumber append(std::string_view records, SyncMode sync_mode) = 0;

  // Must be called after a change and before sending any reply that reveals it. It performs no I/O.
  virtual void flush() = 0;
  // Whether a reply must wait for the commit of the frame `lsn`, which append() has just returned,
  // whatever its SyncMode, because flush() cannot make that frame survive a crash.
  bool is_overflow_frame(LogSequenceNumber lsn) const {
    return lsn <= last_overflow_lsn_.load(std::memory_order_relaxed);
  }

  // If another node may have become the leader, a reply about leases is safe only after a write
  // that was sent after its request has committed. request_read_barrier() schedules such a write
  // and returns its sequence number.
  bool needs_read_barrier() const { return read_consistency_ == ReadConsistency::read_barrier; }
  virtual LogSequenceNumber request_read_barrier() { return 0; }

  // Every frame up to this one is durable, under this log's failure model.
  LogSequenceNumber committed_lsn() const { return committed_lsn_.load(); }
  // Whether there is space for new grants, beyond the space reserved for ending the live leases.
  bool has_free_space() const { return space_.load(std::memory_order_relaxed) == Space::free; }
  // Whether there is space for the releases and renewals that need more than that reservation.
  bool has_headroom() const {
    return space_.load(std::memory_order_relaxed) != Space::reserved_only;
  }
  // Limits the changes that may wait for the storage.
  void set_max_backlog_bytes(std::uint64_t byte_count) { max_backlog_bytes_ = byte_count; }
  // The size of the largest transaction for which there is space now.
  virtual std::uint64_t get_available_bytes() = 0;
  // Why there is too little space, for an error message.
  virtual std::string_view describe_shortage() = 0;
  // The latency of each commit in the underlying storage (the disk or etcd).
  const SharedHistogram<std::chrono::microseconds>& sync_times() const { return sync_times_; }

  struct FileStats {
    std::uint64_t bytes = 0;  // the current total size of the files
    std::uint64_t bytes_written = 0;
    std::uint64_t syncs = 0;
    std::uint64_t compactions = 0;
  };
  // Returns nullopt for a log that is not stored in local files.
  virtual std::optional<FileStats> get_file_stats() { return std::nullopt; }

 protected:
  enum class ReadConsistency : std::uint8_t { local, read_barrier };
  explicit Log(CommitListener on_commit = {},
               ReadConsistency read_consistency = ReadConsistency::local)
      : read_consistency_(read_consistency), commit_listener_(std::move(on_commit)) {}

  enum class Space : std::uint8_t { free, headroom_only, reserved_only };
  void set_space(Space space) { space_.store(space, std::memory_order_relaxed); }
  // The space that is left with `backlog_bytes` of changes waiting for the storage.
  Space get_backlog_space(std::uint64_t backlog_bytes) const {
    const std::uint64_t max_bytes = max_backlog_bytes_.load(std::memory_order_relaxed);
    if (backlog_bytes <= max_bytes) return Space::free;
    return backlog_bytes <= max_bytes + max_bytes / limits::log_backlog_headroom_divisor
               ? Space::headroom_only
               : Space::reserved_only;
  }
  // Large transactions leave a quarter of the backlog's limit to the small ones.
  std::uint64_t get_available_backlog(std::uint64_t backlog_bytes) const {
    return subtract_saturating(max_backlog_bytes_.load(std::memory_order_relaxed) / 4 * 3,
                               backlog_bytes);
  }
  void set_last_overflow(LogSequenceNumber lsn) {
    last_overflow_lsn_.store(lsn, std::memory_order_relaxed);
  }
  void record_sync_time(std::chrono::nanoseconds latency) {
    sync_times_.add(std::chrono::duration_cast<std::chrono::microseconds>(latency));
  }
  void set_committed(LogSequenceNumber lsn) {
    committed_lsn_.store(lsn);
    if (commit_listener_) commit_listener_();
  }

 private:
  ReadConsistency read_consistency_;
  std::atomic<LogSequenceNumber> committed_lsn_ = 0;
  std::atomic<LogSequenceNumber> last_overflow_lsn_ = 0;
  std::atomic<Space> space_ = Space::free;
  std::atomic<std::uint64_t> max_backlog_bytes_ = limits::max_log_backlog_bytes;
  CommitListener commit_listener_;
  SharedHistogram<std::chrono::microseconds> sync_times_;
};

}  // namespace holdfast
