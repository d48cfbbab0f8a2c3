#include "tests/support/memory_transport.hpp"

#include <format>

namespace holdfast::test {

std::shared_ptr<MemoryTransport> MemoryTransport::connect(Worker& worker, ManualEventLoop& loop,
                                                          ClientId id, const std::string& address) {
  auto owned = std::make_unique<MemoryTransport>(loop);
  MemoryTransport& transport = *owned;
  worker.accept(std::move(owned), id, address.empty() ? std::format("test:{}", id) : address);
  loop.run_posted_tasks();
  return transport.share();
}

void MemoryTransport::async_read(Connection& /*connection*/) {
  is_read_pending_ = true;
  poll();
}

bool MemoryTransport::async_write(Connection& /*connection*/, std::string_view bytes) {
  if (bytes.empty()) return false;
  pending_write_ = bytes;
  poll();
  return true;
}

void MemoryTransport::close() {
  is_read_pending_ = false;
  pending_write_ = {};
}

void MemoryTransport::poll() {
  if (accepts_output && !pending_write_.empty()) {
    output_ += pending_write_;
    written_bytes_ = std::exchange(pending_write_, {}).size();
    loop_.post(Task::bind<&MemoryTransport::complete_write>(share()));
  }
  if (is_read_pending_ && (!input.empty() || is_input_closed)) {
    is_read_pending_ = false;
    loop_.post(Task::bind<&MemoryTransport::complete_read>(share()));
  }
}

void MemoryTransport::complete_read() {
  Client& client = connection_->client();
  if (input.empty()) {
    client.close_input();
  } else {
    const std::span<char> buffer = client.reserve_input();
    const std::size_t byte_count = input.copy(buffer.data(), buffer.size());
    input.erase(0, byte_count);
    client.commit_input(byte_count);
  }
  connection_->on_read_complete();
}

std::optional<Reply> MemoryTransport::take_reply() {
  std::string_view bytes = std::string_view(output_).substr(output_offset_);
  std::optional<Reply> reply = parse_reply(bytes);
  output_offset_ = output_.size() - bytes.size();
  if (bytes.empty()) output_.resize(output_offset_ = 0);
  return reply;
}

std::string MemoryTransport::take_output() {
  return std::exchange(output_, {}).substr(std::exchange(output_offset_, 0));
}

}  // namespace holdfast::test
