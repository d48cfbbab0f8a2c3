#pragma once

#include <array>

#include "server/types/shard.hpp"

namespace holdfast {

// XXH3 with a full secret derived from `entropy`. With only a seed, a client could precompute keys
// that collide.
class XxHasher final : public KeyHasher {
 public:
  explicit XxHasher(std::string_view entropy);

  std::uint64_t operator()(std::string_view name) const override;

 private:
  std::array<unsigned char, 192> secret_{};
};

}  // namespace holdfast
