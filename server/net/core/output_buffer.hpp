#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "protocol/buffer.hpp"
#include "server/journal/log.hpp"

namespace holdfast {

// The unsent output of one connection, in order:
//
//   | being sent | sendable | deferred until a commit, and all that follows | not yet sealed |
//
// The bytes being sent have their own buffer, so their address is stable while more are appended.
// An offset counts all the bytes that the connection has ever written.
class OutputBuffer {
 public:
  // Once large replies have been sent, it retains at most half of `reserved_bytes`.
  explicit OutputBuffer(std::size_t reserved_bytes) : max_retained_capacity_(reserved_bytes / 4) {}

  Buffer& buffer() { return pending_; }
  // The offset at which the next reply will begin.
  std::uint64_t end_offset() const { return pending_offset_ + pending_.size(); }

  // Defers all output from `begin_offset` on until the log has committed `lsn`.
  void defer_until_commit(std::uint64_t begin_offset, LogSequenceNumber lsn) {
    if (lsn > last_required_lsn()) deferred_.push_back({begin_offset, begin_offset, lsn});
  }
  // The same, but also records the extent of the reply or message, for fail_deferred_replies().
  enum class Kind : std::uint8_t { reply, message };
  void defer_revocably(std::uint64_t begin_offset, LogSequenceNumber lsn, Kind kind) {
    deferred_.push_back({begin_offset, end_offset(), std::max(lsn, last_required_lsn()), kind});
  }
  // For use when the log may never commit. Drops the deferred messages, and calls `write_error` to
  // replace each deferred reply.
  void fail_deferred_replies(LogSequenceNumber committed_lsn,
                             const std::function<void()>& write_error);
  std::size_t deferred_count() const { return deferred_.size(); }

  // Makes the output written so far eligible for sending. The log must have been flushed.
  void seal() { sealed_offset_ = end_offset(); }

  // The bytes to send now. They stay valid until consume() is called.
  std::string_view get_sendable(LogSequenceNumber committed_lsn);
  void consume(std::size_t count);
  // Drops all but the bytes being sent.
  void discard();

  bool is_sending() const { return !sending_.empty(); }
  // The LSN that the first deferred reply requires, or 0.
  LogSequenceNumber required_lsn() const { return deferred_.empty() ? 0 : deferred_.front().lsn; }
  std::size_t size() const { return sending_.size() + pending_.size(); }
  std::size_t capacity() const { return sending_.capacity() + pending_.capacity(); }

 private:
  struct DeferredRange {
    std::uint64_t begin_offset;
    std::uint64_t end_offset;
    LogSequenceNumber lsn;
    Kind kind = Kind::reply;
  };

  LogSequenceNumber last_required_lsn() const {
    return deferred_.empty() ? 0 : deferred_.back().lsn;
  }
  void release_committed(LogSequenceNumber committed_lsn);

  std::size_t max_retained_capacity_;
  Buffer pending_;
  Buffer sending_;
  std::uint64_t pending_offset_ = 0;  // the offset of the first byte of `pending_`
  std::uint64_t sealed_offset_ = 0;
  std::vector<DeferredRange> deferred_;  // sorted by offset and by LSN
};

}  // namespace holdfast
