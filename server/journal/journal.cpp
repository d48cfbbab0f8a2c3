#include "server/journal/journal.hpp"

#include <algorithm>
#include <format>
#include <system_error>
#include <utility>

#include "server/base/limits.hpp"
#include "server/base/logging.hpp"
#include "server/journal/frame.hpp"
#include "server/journal/torn_tail.hpp"

namespace holdfast {

std::uint64_t Journal::make_store_id(std::uint64_t entropy) {
  return compute_checksum("store", entropy);
}

Journal::Journal(Disk& disk, CrashMarker& crash_marker, JournalContents contents,
                 std::uint64_t run_id, std::uint64_t entropy, const StoreClock& store_clock,
                 LiveBytesFunction get_live_bytes, CommitListener on_commit)
    : Log(std::move(on_commit)),
      disk_(disk),
      crash_marker_(crash_marker),
      store_clock_(store_clock),
      get_live_bytes_(std::move(get_live_bytes)),
      entropy_(entropy),
      store_id_(contents.segments.empty() ? make_store_id(entropy) : contents.store_id),
      is_new_store_(contents.segments.empty()),
      queue_(store_clock, contents.last_lsn),
      segments_(std::move(contents.segments)) {
  crash_marker_.begin(store_id_, run_id);
  if (is_new_store_) {
    segments_.push_back(create_temporary_segment(1));
  } else {
    truncate_tail(contents);
  }
  // An older program would take newer frames in its own segment for a torn tail and discard them,
  // whereas it refuses a segment with a newer header.
  if (segments_.back().version < format_version) {
    segments_.push_back(create_temporary_segment(segments_.back().number + 1));
    publish_segment(segments_.back());
  }
  queue_.set_salt(segments_.back().salt);
  queue_.set_synced_lsn(contents.synced_lsn);
  queue_.attach_marker(crash_marker_);
}

// The sequence numbers in a torn tail are about to be reused, so a stale frame that reappeared
// could be mistaken for the next frame. The truncation must therefore be durable before anything is
// appended, even if the previous run performed it and crashed before syncing.
void Journal::truncate_tail(const JournalContents& contents) {
  // A leftover temporary segment may occupy the space that the next compaction needs.
  if (disk_.contains(temporary_segment_name)) {
    disk_.remove(temporary_segment_name);
  }
  disk_.sync();
  if (const auto& torn_tail = contents.torn_tail) {
    save_torn_tail(disk_, std::span(segments_).subspan(torn_tail->segment_index),
                   torn_tail->offset);
    for (; segments_.size() > torn_tail->segment_index + 1; segments_.pop_back()) {
      disk_.remove(format_segment_name(segments_.back().number));
      disk_.sync();
    }
    segments_.back().file->truncate(torn_tail->offset);
  } else if (contents.end_offset < segments_.back().file->size()) {
    segments_.back().file->truncate(contents.end_offset);
  }
  segments_.back().file->sync();
  if (!contents.marker || contents.marker->frames.empty()) return;
  segments_.back().file->append(contents.marker->frames);
  segments_.back().file->sync();
}

void Journal::begin_run() {
  write_frames();
  // A new store's segment is published with its first frame already written, so a journal with no
  // metadata record is always corrupt.
  if (is_new_store_) publish_segment(segments_.back());
  sync();
  crash_marker_.remove_old_markers();
}

void Journal::end_run() {
  sync();
  crash_marker_.remove_current_marker();
}

void Journal::run_or_latch_failure(const std::function<void()>& operation) {
  const std::scoped_lock lock(write_mutex_);
  if (failure_) std::rethrow_exception(failure_);
  try {
    operation();
  } catch (...) {
    failure_ = std::current_exception();
    failed_ = true;
    throw;
  }
}

void Journal::write_frames() {
  run_or_latch_failure([this] { write_queued_frames(); });
}

void Journal::write_queued_frames() {
  if (batch_.frames.capacity() > limits::mib) std::string().swap(batch_.frames);
  update_queue([this] { queue_.take(batch_); });
  write_batch();
}

void Journal::write_batch() {
  if (batch_.frames.empty()) return;
  File& file = *segments_.back().file;
  const bool is_check_due = file.size() + batch_.frames.size() >= next_space_check_offset_;
  if (is_check_due) check_free_space();
  file.append(batch_.frames);
  update_queue([this] { queue_.release(batch_); });
  update_total_bytes();
  if (!is_check_due) return;
  const std::scoped_lock lock(signal_mutex_);
  has_grown_ = true;
  journal_grown_.notify_one();
}

void Journal::sync_files(std::span<const Segment> segments) {
  try {
    const auto start_time = std::chrono::steady_clock::now();
    for (const Segment& segment : segments) segment.file->sync();
    record_sync_time(std::chrono::steady_clock::now() - start_time);
  } catch (...) {
    run_or_latch_failure([] { throw; });
  }
}

void Journal::sync() {
  const std::scoped_lock sync_lock(sync_mutex_);
  LogSequenceNumber target_lsn = 0;
  std::uint64_t immediate_bytes = 0;
  std::vector<Segment> unsynced;
  run_or_latch_failure([&] {
    write_queued_frames();
    target_lsn = batch_.last_lsn;
    immediate_bytes = batch_.immediate_bytes;
    unsynced.assign(segments_.begin() + static_cast<std::ptrdiff_t>(first_unsynced_index_),
                    segments_.end());
    first_unsynced_index_ = segments_.size() - 1;
  });
  sync_files(unsynced);
  run_or_latch_failure([&] {
    // Write a frame even if it is empty: its `synced_lsn` field records that frames up to
    // `target_lsn` are durable.
    update_queue([&] {
      queue_.set_synced_lsn(target_lsn);
      queue_.prepare_append(0);
      queue_.seal();
      synced_immediate_bytes_ = immediate_bytes;
    });
    write_queued_frames();
    const std::scoped_lock lock(signal_mutex_);
    ++stats_.syncs;
  });
  try {
    if (sync_listener_) sync_listener_(target_lsn);
  } catch (...) {
    run_or_latch_failure([] { throw; });
  }
  set_committed(target_lsn);
}

void Journal::check_files() {
  const auto has_name = [&](const Segment& segment) {
    return disk_.contains(format_segment_name(segment.number));
  };
  const bool has_segment_names = disk_.is_intact() && std::ranges::all_of(segments_, has_name);
  const bool is_marker_intact = crash_marker_.is_intact();
  run_or_latch_failure([&] {
    const auto is_intact = [](const Segment& segment) { return segment.file->is_intact(); };
    if (!has_segment_names || !std::ranges::all_of(segments_, is_intact)) {
      throw std::runtime_error(
          std::format("the store in {} was deleted, moved or modified while the server was "
                      "running; start the server again",
                      disk_.path()));
    }
    if (!is_marker_intact) recreate_crash_marker();
  });
}

// Without a marker every frame overflows, so the new one never lacks an acknowledged frame.
void Journal::recreate_crash_marker() {
  update_queue([this] { queue_.detach_marker(); });
  write_queued_frames();
  try {
    crash_marker_.recreate(batch_.last_lsn, store_clock_.read());
  } catch (const std::system_error& error) {
    if (std::exchange(has_marker_failed_, true)) return;
    logging::warn(
        "{}; until a retry succeeds, every change is synced, and a crash counts as a power loss",
        error.what());
    return;
  }
  has_marker_failed_ = false;
  update_queue([this] { queue_.attach_marker(crash_marker_); });
}

Segment Journal::create_temporary_segment(std::uint64_t number) {
  Segment segment{number, compute_checksum(format_segment_name(number), entropy_),
                  disk_.create(temporary_segment_name)};
  segment.file->append(encode_segment_header({.store_id = store_id_, .salt = segment.salt}));
  return segment;
}

void Journal::publish_segment(const Segment& segment) {
  segment.file->sync();
  disk_.rename(temporary_segment_name, format_segment_name(segment.number));
  disk_.sync();
}

void Journal::update_total_bytes() {
  const std::scoped_lock lock(signal_mutex_);
  stats_.bytes = 0;
  for (const Segment& segment : segments_) stats_.bytes += segment.file->size();
}

}  // namespace holdfast
