#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "bench/connection.hpp"

namespace holdfast::bench {

// Placeholders in a command's arguments. The first is replaced by the current id, and the second by
// the milliseconds remaining until `Workload::expiry_time`.
constexpr std::string_view id_placeholder = "########";
constexpr std::string_view remaining_ttl_placeholder = "@@@@@@@@";

// A request and the pattern that its reply must match.
struct Step {
  StringList command;
  std::string expected;
  bool retry_on_nil = false;  // Requires a pipeline depth of 1.
  std::function<void(size_t connection)> on_success;
};
using Steps = std::vector<Step>;

inline Step make_step(StringList command, std::string_view expected) {
  return {std::move(command), std::string(expected)};
}

// Encodes the eight nibbles of `id` as eight letters from `a` to `p`.
inline uint64_t encode_id(uint64_t id) {
  id = (id | id << 16) & 0x0000ffff0000ffff;
  id = (id | id << 8) & 0x00ff00ff00ff00ff;
  id = (id | id << 4) & 0x0f0f0f0f0f0f0f0f;
  return id + 0x6161616161616161;
}

// The seed is fixed, so that all servers receive the same requests.
class RandomIdGenerator {
 public:
  size_t next_below(size_t count) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return (state_ >> 32) * count >> 32;
  }

 private:
  uint64_t state_ = 1;
};

// A request that is encoded once, then copied and patched for each id.
struct RequestTemplate {
  explicit RequestTemplate(std::string text);

  char* write(char* out, uint64_t encoded_id) const {
    char* const end = std::ranges::copy(bytes, out).out;
    for (const size_t offset : id_offsets) {
      std::memcpy(out + offset, &encoded_id, id_placeholder.size());
    }
    return end;
  }

  std::string bytes;
  std::vector<size_t> id_offsets;
  size_t remaining_ttl_offset = bytes.find(remaining_ttl_placeholder);
};

// Sends `steps` for each of several ids on one connection, in a single write.
class Batch {
 public:
  explicit Batch(Steps steps);

  void send(Connection& connection, std::span<const size_t> ids) const;
  void expect_replies(Connection& connection, size_t id_count) const;

 private:
  Steps steps_;
  RequestTemplate requests_;
};

// Returns the command of `step` with `id` substituted for its placeholders.
StringList make_command(const Step& step, size_t id);
Step append_arguments(Step step, const StringList& arguments);
// Returns an array reply that consists of `count` copies of `element`.
std::string make_array_reply(size_t count, std::string_view element);

}  // namespace holdfast::bench
