#include "server/dispatch/deferred_array_reply.hpp"

namespace holdfast {

DeferredArrayReply::DeferredArrayReply(DeferredArrayReply&& other) noexcept
    : server_(other.server_),
      protocol_(other.protocol_),
      elements_(std::move(other.elements_)),
      charged_bytes_(std::exchange(other.charged_bytes_, 0)),
      size_(other.size_),
      is_pool_exhausted_(other.is_pool_exhausted_) {}

ReplyWriter DeferredArrayReply::add_element() {
  const std::size_t capacity = elements_.capacity();
  if (capacity > std::max(server_->settings.budget.reserved_buffer_bytes, charged_bytes_)) {
    const std::size_t growth = capacity - std::exchange(charged_bytes_, capacity);
    is_pool_exhausted_ =
        (server_->pooled_buffer_bytes += growth) > server_->get_buffer_pool_limit();
  }
  ++size_;
  return {elements_, protocol_};
}

void DeferredArrayReply::write(ReplyWriter& reply) const {
  reply.write_array_header(size_);
  reply.buffer().append(elements_.view());
}

Status DeferredArrayReply::check_capacity() const {
  if (is_pool_exhausted_) {
    return refuse("reply buffer pool exhausted (limit {} MiB); use SCAN or a smaller LIMIT",
                  server_->get_buffer_pool_limit() / limits::mib);
  }
  if (is_full()) return make_reply_size_error(limits::max_reply_bytes);
  return {};
}

}  // namespace holdfast
