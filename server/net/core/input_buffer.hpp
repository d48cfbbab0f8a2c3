#pragma once

#include <array>
#include <vector>

#include "protocol/buffer.hpp"
#include "protocol/request_parser.hpp"
#include "server/dispatch/request.hpp"

namespace holdfast {

// Requests that are parsed together, so that the memory they access can be prefetched together. All
// connections of a worker share one RequestBatch.
struct RequestBatch {
  static constexpr std::size_t capacity = 64;
  std::array<Request, capacity> requests;
  // The index in `arguments` of each request's first argument.
  std::array<std::size_t, capacity + 1> argument_offsets{};
  std::vector<std::string_view> arguments;
};

// Buffers the input of one connection and parses it into requests.
class InputBuffer {
 public:
  // Ordinary requests use at most a quarter of `reserved_bytes`.
  explicit InputBuffer(std::size_t reserved_bytes);

  // Returns the buffer for the next read. It stays valid until commit() is called.
  std::span<char> reserve();
  void commit(std::size_t count);
  void discard();

  // Whether parse_batch() could find a request or an error.
  bool has_unparsed_input() const { return has_unparsed_input_; }
  // Consumes and returns the next requests. They are valid until reserve() is called or `batch` is
  // reused. With `is_unauthenticated`, lower limits apply and at most one request is returned.
  std::span<Request> parse_batch(RequestBatch& batch, bool is_unauthenticated);
  // Returns the next request without consuming it, if it is a short RESP array.
  std::span<Request> peek_request(RequestBatch& batch);
  // The fatal parse error, which is set once all requests before it have been returned.
  std::optional<ParseStatus> error() const { return error_; }

  std::size_t size() const { return bytes_.size(); }
  std::size_t capacity() const { return bytes_.capacity(); }

 private:
  Buffer bytes_;
  RequestParser parser_;
  std::size_t max_read_bytes_;
  std::size_t read_size_ = 512;
  bool has_unparsed_input_ = false;
  std::optional<ParseStatus> error_;
};

// Returns the message of the protocol error reply for `error`.
std::string describe_parse_error(ParseStatus error, bool is_unauthenticated);

}  // namespace holdfast
