#pragma once

#include <cstdint>
#include <string_view>

namespace holdfast {

// `hash` covers only `name`, so a key's shard can be computed before its database is known.
struct Key {
  std::string_view name;
  std::uint64_t hash = 0;
  std::uint8_t db = 0;
};

// Computes Key::hash, and must be a pure function. Records do not store the hash, so a shard
// recomputes it when it starts from a record instead of a key.
class KeyHasher {
 public:
  virtual ~KeyHasher() = default;
  virtual std::uint64_t operator()(std::string_view name) const = 0;
};

}  // namespace holdfast
