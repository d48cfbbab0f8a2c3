#pragma once

#include <vector>

#include "server/dispatch/command.hpp"

namespace holdfast {

// A parsed request. Executor::prepare() sets `command` and `key_hash`.
struct Request {
  Arguments arguments;
  const Command* command = nullptr;
  std::uint64_t key_hash =
      0;  // of the key for KeySpec::first; for a script, a hint for prefetching
};

// A copy of a request that outlives the input buffer.
class StoredRequest {
 public:
  explicit StoredRequest(const Request& request);
  StoredRequest(StoredRequest&&) = default;
  StoredRequest& operator=(StoredRequest&&) = default;
  ~StoredRequest() = default;

  const Request& get() const { return request_; }
  std::size_t memory_bytes() const {
    return sizeof *this + text_.size() + arguments_.size() * sizeof(std::string_view);
  }

 private:
  std::vector<char> text_;
  std::vector<std::string_view> arguments_;
  Request request_;
};

}  // namespace holdfast
