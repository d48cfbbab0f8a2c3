#include "server/net/core/output_buffer.hpp"

#include <utility>

namespace holdfast {

void OutputBuffer::release_committed(LogSequenceNumber committed_lsn) {
  deferred_.erase(deferred_.begin(),
                  std::ranges::upper_bound(deferred_, committed_lsn, {}, &DeferredRange::lsn));
}

void OutputBuffer::fail_deferred_replies(LogSequenceNumber committed_lsn,
                                         const std::function<void()>& write_error) {
  release_committed(committed_lsn);
  if (deferred_.empty()) return;
  const Buffer old_pending = std::exchange(pending_, {});
  std::size_t next = 0;
  for (const DeferredRange& range : deferred_) {
    pending_.append(old_pending.view().substr(next, range.begin_offset - pending_offset_ - next));
    if (range.kind == Kind::reply && range.end_offset > range.begin_offset) write_error();
    next = range.end_offset - pending_offset_;
  }
  pending_.append(old_pending.view().substr(next));
  sealed_offset_ = std::min(sealed_offset_, deferred_.front().begin_offset);
  deferred_.clear();
}

std::string_view OutputBuffer::get_sendable(LogSequenceNumber committed_lsn) {
  release_committed(committed_lsn);
  if (is_sending()) return sending_.view();

  const std::uint64_t sendable_end =
      deferred_.empty() ? sealed_offset_ : std::min(sealed_offset_, deferred_.front().begin_offset);
  const std::size_t count = sendable_end - pending_offset_;
  if (count == 0) return {};
  if (count == pending_.size()) {
    std::swap(sending_, pending_);
  } else {
    sending_.append(pending_.view().substr(0, count));
    pending_.consume(count);
    pending_.shrink(max_retained_capacity_);
  }
  pending_offset_ = sendable_end;
  return sending_.view();
}

void OutputBuffer::consume(std::size_t count) {
  sending_.consume(count);
  sending_.shrink(max_retained_capacity_);
}

void OutputBuffer::discard() {
  pending_ = {};
  deferred_.clear();
  sealed_offset_ = pending_offset_;
}

}  // namespace holdfast
