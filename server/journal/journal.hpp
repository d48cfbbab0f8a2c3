#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <stop_token>

#include "server/base/limits.hpp"
#include "server/base/mutex.hpp"
#include "server/journal/frame_queue.hpp"
#include "server/journal/journal_reader.hpp"

namespace holdfast {

// A log stored as segment files in one directory.
//
// append() adds records to the open frame in memory. flush() seals that frame and copies it to the
// crash marker, after which it survives a process crash; see FrameQueue. write_frames() moves the
// frames to the files. sync() makes them survive a power loss, and commits them. The journal starts
// no threads: its owner calls those two from background threads.
//
// The lock order is `sync_mutex_`, `write_mutex_`, and then `queue_mutex_` or `signal_mutex_`. The
// last two are never held during I/O, and the functions of Log lock no others. After a write or
// sync fails, every later flush(), write_frames() and sync() throws.
class Journal final : public Log {
 public:
  using LiveBytesFunction = std::move_only_function<std::uint64_t() const>;
  // Runs after the frames up to its argument are synced, and before they are committed.
  using SyncListener = std::function<void(LogSequenceNumber)>;

  // The ID that the constructor gives to a new store.
  static std::uint64_t make_store_id(std::uint64_t entropy);

  // Saves and truncates any torn tail, writes the frames that were only in the crash marker, and
  // prepares for appends. `get_live_bytes` returns the size
  // that the live leases would occupy in the journal, and may be called from any thread. `entropy`
  // must be random.
  Journal(Disk& disk, CrashMarker& crash_marker, JournalContents contents, std::uint64_t run_id,
          std::uint64_t entropy, const StoreClock& store_clock, LiveBytesFunction get_live_bytes,
          CommitListener on_commit = {});

  // Call it before begin_run().
  void set_sync_listener(SyncListener listener) { sync_listener_ = std::move(listener); }
  // Makes the replayed frames and the run's first records durable. Call it after appending those
  // records.
  void begin_run();
  // Makes the run's last records durable and removes its crash marker.
  void end_run();

  LogSequenceNumber append(std::string_view records, SyncMode sync_mode) override;
  void flush() override;
  std::uint64_t get_available_bytes() override;
  std::string_view describe_shortage() override;
  std::optional<FileStats> get_file_stats() override;

  // Whether enough frames are queued to be worth a write. The owner also writes the others soon.
  bool is_write_due() const { return is_write_due_.load(); }
  // Blocks until is_write_due(). Returns false if `stop` is requested first.
  bool wait_for_due_write(const std::stop_token& stop);
  void write_frames();

  bool is_sync_pending() const { return pending_sync_lsn_.load() > committed_lsn(); }
  // Blocks until is_sync_pending(). Returns false if `stop` is requested first.
  bool wait_for_pending_sync(const std::stop_token& stop);
  void sync();

  // The compaction functions must all be called from one thread. After begin_compaction(), the
  // caller appends every live lease and the metadata again, and finish_compaction() then deletes
  // the older segments.
  void wait_for_growth(const std::stop_token& stop, Duration timeout);
  bool is_compaction_due();
  // Returns false, and changes nothing, if there is no disk space or file descriptor for a new
  // segment.
  bool begin_compaction();
  void finish_compaction();

  // Tries to preallocate the space for one renewal and the end of every live lease. If this returns
  // false, the space that is already preallocated must be spent only on what is essential.
  bool reserve_space();

  // Throws, and acknowledges nothing more, if the directory or a segment has been removed or
  // replaced. Creates a damaged crash marker again. Call it from the compaction functions' thread.
  void check_files();

 private:
  // A segment is renamed to its final name only after its header is durable.
  static constexpr const char* temporary_segment_name = "journal.new";
  // New grants are rejected unless this many bytes are free in addition to what a compaction needs.
  static constexpr std::uint64_t free_space_margin = 512 * limits::kib;

  // What the last check of the disk's free space allows, in positions of the queue.
  struct DiskCredit {
    std::uint64_t free_end = 0;
    std::uint64_t headroom_end = 0;
    std::uint64_t write_threshold = 0;  // a size: a write is due when this much is queued
  };

  // Calls `operation()` with `write_mutex_` locked.
  void run_or_latch_failure(const std::function<void()>& operation);
  // Calls `operation()` with `queue_mutex_` locked, and then publishes the queue's state.
  void update_queue(const std::function<void()>& operation);
  // These three require `queue_mutex_`.
  void prepare_append(std::size_t size);
  void publish_space();
  std::uint64_t get_backlog_bytes() const;
  void truncate_tail(const JournalContents& contents);
  Segment create_temporary_segment(std::uint64_t number);
  void publish_segment(const Segment& segment);
  // These require `write_mutex_`.
  void write_queued_frames();
  void write_batch();
  void recreate_crash_marker();
  void release_unneeded_space(std::uint64_t required_bytes);
  void sync_files(std::span<const Segment> segments);
  // Returns whether the preallocation succeeded.
  bool check_free_space();
  void update_total_bytes();

  Disk& disk_;
  CrashMarker& crash_marker_;
  const StoreClock& store_clock_;
  LiveBytesFunction get_live_bytes_;
  SyncListener sync_listener_;
  bool has_marker_failed_ = false;
  std::uint64_t entropy_;
  std::uint64_t store_id_;
  bool is_new_store_;

  alignas(64) Mutex queue_mutex_;
  FrameQueue queue_;
  DiskCredit credit_;
  std::uint64_t synced_immediate_bytes_ = 0;

  alignas(64) std::atomic<bool> needs_flush_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;  // constant once `failed_` is set
  std::atomic<bool> is_write_due_ = false;
  std::atomic<LogSequenceNumber> pending_sync_lsn_ = 0;

  alignas(64) std::mutex write_mutex_;
  std::vector<Segment> segments_;
  std::size_t first_unsynced_index_ = 0;  // index into `segments_`
  FrameQueue::Batch batch_;               // the latest that was taken
  std::uint64_t next_space_check_offset_ = 0;
  std::uint64_t reserved_size_ = 0;  // of the last segment
  std::uint64_t free_bytes_ = 0;

  std::mutex sync_mutex_;

  std::mutex signal_mutex_;
  FileStats stats_;
  bool has_grown_ = false;
  std::condition_variable_any write_requested_;
  std::condition_variable_any sync_requested_;
  std::condition_variable_any journal_grown_;
};

}  // namespace holdfast
