#pragma once

#include "server/dispatch/call.hpp"

namespace holdfast {

// Collects the elements of an array reply whose size is known only at the end. Until then they are
// in no connection's buffer, so a large array is charged to the buffer pool directly.
class DeferredArrayReply {
 public:
  explicit DeferredArrayReply(const Context& context)
      : server_(&context.server()), protocol_(context.reply.protocol()) {}
  DeferredArrayReply(DeferredArrayReply&& other) noexcept;
  DeferredArrayReply& operator=(DeferredArrayReply&&) = delete;
  ~DeferredArrayReply() {
    if (charged_bytes_ > 0) server_->pooled_buffer_bytes -= charged_bytes_;
  }

  std::size_t size() const { return size_; }
  // If true, the caller must add no more elements.
  bool is_full() const { return is_pool_exhausted_ || elements_.size() > limits::max_reply_bytes; }

  // Returns a writer for exactly one element.
  ReplyWriter add_element();

  // Fails if the array is full.
  Status check_capacity() const;
  // Writes the elements collected so far.
  void write(ReplyWriter& reply) const;

 private:
  ServerState* server_;
  Protocol protocol_;
  Buffer elements_;
  std::size_t charged_bytes_ = 0;
  std::size_t size_ = 0;
  bool is_pool_exhausted_ = false;
};

}  // namespace holdfast
