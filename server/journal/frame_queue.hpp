// The frames of a journal that are not in its files yet. A position counts all bytes ever appended.
//
//   ... files | taken by the writer | sealed | open frame
//             ^ written_position()                       ^ end_position()
//
// A frame is *protected* if it survives a process crash as soon as it is sealed: it is copied to
// the crash marker's ring, as is every earlier frame that is not in the files, and the disk has
// space preallocated for it. Any other frame *overflows*, and is acknowledged only after a sync.
#pragma once

#include <limits>
#include <string>

#include "server/journal/disk.hpp"
#include "server/journal/frame.hpp"

namespace holdfast {

// Not thread-safe. No function performs I/O.
class FrameQueue {
 public:
  // Frames up to `last_lsn` are in the files. Nothing is protected before attach_marker().
  FrameQueue(const StoreClock& store_clock, LogSequenceNumber last_lsn)
      : store_clock_(store_clock), open_lsn_(last_lsn + 1), written_lsn_(last_lsn) {}

  // Whether the append of `size` bytes must be preceded by prepare_append(). That is so at least
  // once for each frame, and for every few KiB.
  bool needs_preparation(std::size_t size) const { return frames_.size() + size >= prepared_size_; }
  void prepare_append(std::size_t size);
  LogSequenceNumber append(std::string_view records, SyncMode sync_mode) {
    frames_ += records;
    if (sync_mode == SyncMode::immediate) {
      open_frame_needs_sync_ = true;
      immediate_bytes_ += records.size();
    }
    return open_lsn_;
  }
  // Seals the open frame, if there is one.
  void seal();

  // The writer takes one batch at a time, and releases it once it is in the files.
  struct Batch {
    std::string frames;
    LogSequenceNumber last_lsn = 0;
    std::size_t ring_bytes = 0;
    std::uint64_t immediate_bytes = 0;  // the value of immediate_bytes() after `last_lsn`
  };
  // Seals the open frame and moves all frames to `batch`, whose buffer the queue reuses.
  void take(Batch& batch);
  void release(const Batch& batch);

  // These apply to the frames that are sealed from now on.
  void set_salt(std::uint64_t salt) { salt_ = salt; }
  void set_synced_lsn(LogSequenceNumber synced_lsn) { synced_lsn_ = synced_lsn; }
  // The disk has space preallocated up to `position`, which must cover every protected frame.
  void set_reserved_position(std::uint64_t position) {
    reserved_position_ = position;
    prepared_size_ = 0;
  }
  // `marker` must have an empty ring. No batch may be taken during either call.
  void attach_marker(CrashMarker& marker);
  void detach_marker();

  bool has_open_frame() const { return open_offset_ != no_frame; }
  // The size of the frames that take() would return.
  std::size_t queued_bytes() const { return frames_.size(); }
  bool is_open_frame_protected() const { return is_open_frame_protected_; }
  LogSequenceNumber open_lsn() const { return open_lsn_; }
  // The last sealed frame that needs a sync.
  LogSequenceNumber pending_sync_lsn() const { return pending_sync_lsn_; }
  std::uint64_t written_position() const { return written_position_; }
  std::uint64_t end_position() const { return written_position_ + taken_bytes_ + frames_.size(); }
  // The total size of the records that were appended with SyncMode::immediate.
  std::uint64_t immediate_bytes() const { return immediate_bytes_; }
  std::size_t ring_capacity() const { return ring_capacity_; }

 private:
  static constexpr std::size_t no_frame = std::numeric_limits<std::size_t>::max();

  // How far the open frame, which begins at `open_offset_`, can extend and still go to the ring.
  std::size_t get_ring_end_offset() const;

  std::string frames_;
  std::size_t prepared_size_ = 0;
  const StoreClock& store_clock_;
  LogSequenceNumber open_lsn_;
  bool open_frame_needs_sync_ = false;
  std::uint64_t immediate_bytes_ = 0;
  std::size_t open_offset_ = no_frame;
  bool is_open_frame_protected_ = false;

  std::uint64_t salt_ = 0;
  LogSequenceNumber synced_lsn_ = 0;
  LogSequenceNumber written_lsn_;
  LogSequenceNumber pending_sync_lsn_ = 0;
  LogSequenceNumber last_lsn_outside_ring_ = 0;
  LogSequenceNumber last_protected_lsn_ = 0;
  std::uint64_t written_position_ = 0;
  std::uint64_t reserved_position_ = 0;
  std::size_t taken_bytes_ = 0;

  CrashMarker* marker_ = nullptr;
  std::size_t ring_capacity_ = 0;
  std::size_t ring_bytes_ = 0;
};

}  // namespace holdfast
