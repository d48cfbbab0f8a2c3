#include "server/journal/frame_queue.hpp"

#include <algorithm>
#include <utility>

namespace holdfast {

std::size_t FrameQueue::get_ring_end_offset() const {
  return std::min(open_offset_ + ring_capacity_ - ring_bytes_,
                  subtract_saturating(reserved_position_, written_position_ + taken_bytes_));
}

void FrameQueue::prepare_append(std::size_t size) {
  constexpr std::size_t preparation_interval = 16 * limits::kib;
  const auto fits_ring = [&] { return frames_.size() + size <= get_ring_end_offset(); };
  // The replies to the frame's earlier records wait for no sync, so it must stay protected.
  if (has_open_frame() && is_open_frame_protected_ && !fits_ring()) seal();
  if (!has_open_frame()) {
    open_offset_ = frames_.size();
    frames_.resize(open_offset_ + frame_header_size);
    is_open_frame_protected_ = last_lsn_outside_ring_ <= written_lsn_ && fits_ring();
  }
  prepared_size_ = frames_.size() + preparation_interval;
  if (is_open_frame_protected_) prepared_size_ = std::min(prepared_size_, get_ring_end_offset());
}

void FrameQueue::seal() {
  if (!has_open_frame()) return;
  const std::span<char> frame = std::span(frames_).subspan(open_offset_);
  const LogSequenceNumber lsn = open_lsn_++;
  const bool is_protected = is_open_frame_protected_;
  seal_frame(frame, lsn, synced_lsn_, store_clock_.read(), salt_);
  // An overflow frame goes to the ring too if it fits, so that later frames can be protected.
  if (is_protected || frames_.size() <= get_ring_end_offset()) {
    marker_->push_frame(std::string_view(frame));
    ring_bytes_ += frame.size();
  } else {
    last_lsn_outside_ring_ = lsn;
  }
  if (is_protected) marker_->record_written(last_protected_lsn_ = lsn);
  const bool has_records = frame.size() > frame_header_size;
  if (std::exchange(open_frame_needs_sync_, false) || (!is_protected && has_records)) {
    pending_sync_lsn_ = lsn;
  }
  open_offset_ = no_frame;
  prepared_size_ = 0;
}

void FrameQueue::take(Batch& batch) {
  seal();
  batch.frames.swap(frames_);
  frames_.clear();
  batch.last_lsn = open_lsn_ - 1;
  batch.ring_bytes = ring_bytes_;
  batch.immediate_bytes = immediate_bytes_;
  taken_bytes_ = batch.frames.size();
}

void FrameQueue::release(const Batch& batch) {
  written_position_ += std::exchange(taken_bytes_, 0);
  written_lsn_ = batch.last_lsn;
  if (marker_ == nullptr) return;
  marker_->pop_frames(batch.ring_bytes);
  ring_bytes_ -= batch.ring_bytes;
  // This lets a restart notice an older copy of the files.
  if (written_lsn_ > last_protected_lsn_) marker_->record_written(written_lsn_);
}

void FrameQueue::attach_marker(CrashMarker& marker) {
  marker_ = &marker;
  ring_capacity_ = marker.ring_capacity();
}

void FrameQueue::detach_marker() {
  seal();
  marker_ = nullptr;
  ring_capacity_ = ring_bytes_ = 0;
  last_lsn_outside_ring_ = open_lsn_ - 1;
}

}  // namespace holdfast
