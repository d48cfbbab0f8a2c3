#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/pubsub/notifier.hpp"

namespace holdfast {

// A published message, which all workers share. Its memory is added to `queued_bytes` for as long
// as it exists.
class Publication {
 public:
  // `message_text` is nullopt for a message that was dropped, whose subscribers must be
  // disconnected.
  Publication(std::string_view channel_name, std::optional<std::string_view> message_text,
              LogSequenceNumber lsn, std::atomic<std::size_t>& queued_bytes)
      : channel(channel_name), text(message_text), required_lsn(lsn), queued_bytes_(queued_bytes) {
    queued_bytes_.fetch_add(memory_bytes(), std::memory_order_relaxed);
  }
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;
  ~Publication() { queued_bytes_.fetch_sub(memory_bytes(), std::memory_order_relaxed); }

  // Includes the control block, the queue entries and the allocator's rounding.
  static std::size_t estimate_bytes(std::size_t content_size) {
    return 192 + content_size + content_size / 4;
  }
  std::size_t memory_bytes() const {
    return estimate_bytes(channel.size() + (text ? text->size() : 0));
  }

  const std::string channel;
  const std::optional<std::string> text;
  const LogSequenceNumber required_lsn;  // must be committed before a subscriber receives `text`

 private:
  std::atomic<std::size_t>& queued_bytes_;
};

// The publications that one worker has not yet taken. Thread-safe.
class Inbox {
 public:
  using Publications = std::vector<std::shared_ptr<const Publication>>;

  Inbox(Notifier& notifier, std::size_t worker_index)
      : notifier_(notifier), worker_index_(worker_index) {}

  // An inbox is open while its worker has a subscriber.
  bool is_open() const { return is_open_.load(); }
  void set_open(bool is_open) { is_open_.store(is_open); }
  // The sequence number of the next publication, counting from 0.
  std::uint64_t next_sequence() const { return next_sequence_.load(); }
  std::size_t size_bytes() const { return size_bytes_.load(std::memory_order_relaxed); }

  void schedule_routing() { notifier_.schedule_routing(worker_index_); }
  void push(std::shared_ptr<const Publication> publication) {
    std::unique_lock lock(mutex_);
    size_bytes_.store(size_bytes() + publication->memory_bytes(), std::memory_order_relaxed);
    ++next_sequence_;
    publications_.push_back(std::move(publication));
    if (publications_.size() > 1) return;
    lock.unlock();
    schedule_routing();
  }
  Publications take() {
    const std::scoped_lock lock(mutex_);
    size_bytes_.store(0, std::memory_order_relaxed);
    return std::exchange(publications_, {});
  }

 private:
  Notifier& notifier_;
  const std::size_t worker_index_;
  std::atomic<bool> is_open_ = false;
  alignas(64) std::mutex mutex_;
  std::atomic<std::uint64_t> next_sequence_ = 0;
  std::atomic<std::size_t> size_bytes_ = 0;
  Publications publications_;
};

}  // namespace holdfast
