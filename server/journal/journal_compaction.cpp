// The functions of Journal that the compaction thread calls.
#include <algorithm>
#include <system_error>
#include <utility>

#include "server/journal/journal.hpp"

namespace holdfast {
namespace {

// Compaction starts when the journal exceeds twice the size of the live leases by this many bytes,
// depending on the disk's free space.
constexpr std::uint64_t min_compaction_slack = 64 * limits::kib;
constexpr std::uint64_t max_compaction_slack = 16 * limits::mib;

}  // namespace

bool Journal::is_compaction_due() {
  bool is_due = false;
  run_or_latch_failure([&] {
    check_free_space();
    const std::uint64_t bytes = get_file_stats().value_or(FileStats{}).bytes;
    const std::uint64_t slack = std::clamp(has_free_space() ? (free_bytes_ + bytes) / 4 : 0,
                                           min_compaction_slack, max_compaction_slack);
    is_due = bytes > 2 * get_live_bytes_() + slack;
  });
  return is_due;
}

bool Journal::begin_compaction() {
  const std::uint64_t required_bytes = 2 * get_live_bytes_() + free_space_margin / 4;
  // The new segment's header and metadata need space too.
  const std::uint64_t required_free_bytes = required_bytes + 16 * limits::kib;
  if (disk_.get_free_bytes() < required_free_bytes) {
    run_or_latch_failure([&] { release_unneeded_space(required_free_bytes); });
    if (disk_.get_free_bytes() < required_free_bytes) return false;
  }
  Segment next_segment;
  try {
    next_segment = create_temporary_segment(segments_.back().number + 1);
  } catch (const std::system_error&) {
    return false;
  }
  if (!next_segment.file->reserve(required_bytes)) {
    disk_.remove(temporary_segment_name);
    return false;
  }
  publish_segment(next_segment);
  run_or_latch_failure([&] {
    // Later frames are sealed for the new segment, and so cannot be written before it is the last.
    update_queue([&] {
      queue_.take(batch_);
      queue_.set_salt(next_segment.salt);
      queue_.set_reserved_position(queue_.end_position() + required_bytes - segment_header_size);
    });
    // A check would take the old segment's space for that of the later frames.
    next_space_check_offset_ = UINT64_MAX;
    write_batch();
    segments_.push_back(std::move(next_segment));
    reserved_size_ = required_bytes;
    check_free_space();
  });
  return true;
}

void Journal::finish_compaction() {
  RecordWriter checkpoint;
  checkpoint.add(Checkpoint{segments_.back().number});
  append(checkpoint.bytes(), SyncMode::deferred);
  write_frames();

  // Removing a single obsolete segment is atomic, so its contents never need to be synced. If there
  // are several, they must be synced, because those that remain between two removals must be
  // complete.
  const std::vector<Segment> obsolete(segments_.begin(), segments_.end() - 1);
  if (obsolete.size() == 1) {
    const std::scoped_lock sync_lock(sync_mutex_);
    // A sync may have failed while this thread waited for `sync_mutex_`. A retry would report
    // success although the dirty pages were lost.
    run_or_latch_failure([] {});
    sync_files(std::span(segments_).last(1));
  } else {
    sync();
  }
  // Remove the oldest segment first, and sync each removal: a put record must never outlive the
  // segment that records the end of its lease.
  for (const Segment& segment : obsolete) {
    disk_.remove(format_segment_name(segment.number));
    disk_.sync();
  }
  // sync() may skip the obsolete segments only after their removal is durable.
  run_or_latch_failure([&] {
    segments_.erase(segments_.begin(), segments_.end() - 1);
    first_unsynced_index_ = 0;
    update_total_bytes();
    const std::scoped_lock lock(signal_mutex_);
    ++stats_.compactions;
  });
}

}  // namespace holdfast
