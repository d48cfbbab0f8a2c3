// The functions of Journal that budget the disk's space.
#include <algorithm>

#include "server/journal/journal.hpp"

namespace holdfast {

// Preallocates enough space to log every live lease twice, for its first renewal after a crash and
// for its end, even if another program fills the disk, and to begin a compaction after those ends.
// Disables new grants while there is still enough space for a compaction of the live leases.
bool Journal::check_free_space() {
  // A new lease takes its size in the file, and twice that both in the preallocated space and in
  // the space that a compaction needs.
  constexpr std::uint64_t space_per_granted_byte = 5;
  constexpr std::uint64_t max_write_threshold = 256 * limits::kib;
  File& file = *segments_.back().file;
  std::uint64_t end_position = 0;
  std::uint64_t written_position = 0;
  update_queue([&] {
    end_position = queue_.end_position();
    written_position = queue_.written_position();
  });
  const std::uint64_t live_bytes = get_live_bytes_();
  const std::uint64_t lookahead = std::clamp<std::uint64_t>(
      disk_.get_free_bytes() / 32, 32 * limits::kib, limits::max_marker_ring_bytes);
  const std::uint64_t end_offset = file.size() + end_position - written_position;
  next_space_check_offset_ = end_offset + lookahead / 4;

  const auto reserve = [&](std::uint64_t size) {
    if (!file.reserve(size)) return false;
    reserved_size_ = std::max(reserved_size_, size);
    return true;
  };
  const bool is_reserved = reserve(end_offset + lookahead + 2 * live_bytes + free_space_margin / 2);
  if (!is_reserved) reserve(end_offset + lookahead);
  free_bytes_ = disk_.get_free_bytes();

  const auto get_credit_end = [&](std::uint64_t margin) -> std::uint64_t {
    const std::uint64_t required_bytes = 2 * live_bytes + margin;
    if (!is_reserved || free_bytes_ < required_bytes) return 0;
    return end_position + lookahead + (free_bytes_ - required_bytes) / space_per_granted_byte;
  };
  update_queue([&] {
    queue_.set_reserved_position(written_position +
                                 subtract_saturating(reserved_size_, file.size()));
    credit_ = {get_credit_end(free_space_margin), get_credit_end(free_space_margin / 2),
               std::min({max_write_threshold, lookahead / 4, queue_.ring_capacity() / 4})};
  });
  return is_reserved;
}

bool Journal::reserve_space() {
  bool is_reserved = false;
  run_or_latch_failure([&] { is_reserved = check_free_space(); });
  return is_reserved;
}

// Leases that have ended leave their preallocated space behind. If that makes `required_bytes` free
// on the disk, this gives it back.
void Journal::release_unneeded_space(std::uint64_t required_bytes) {
  constexpr std::uint64_t kept_lookahead = 32 * limits::kib;
  File& file = *segments_.back().file;
  const std::uint64_t max_size =
      subtract_saturating(file.get_allocated_size() + disk_.get_free_bytes(), required_bytes);
  const std::uint64_t kept_bytes = 2 * get_live_bytes_() + kept_lookahead;
  std::uint64_t size = 0;
  update_queue([&] {
    const std::uint64_t position = queue_.end_position() + kept_bytes;
    size = file.size() + position - queue_.written_position();
    if (size <= max_size) queue_.set_reserved_position(position);
  });
  if (size > max_size) return;
  file.release_reserved(size);
  reserved_size_ = size;
}

}  // namespace holdfast
