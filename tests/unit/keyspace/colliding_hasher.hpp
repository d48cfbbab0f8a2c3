#pragma once

#include <cstdint>
#include <string_view>

#include "server/keyspace/key.hpp"

namespace holdfast::test {

// Hashes every key to 0.
struct CollidingHasher final : KeyHasher {
  std::uint64_t operator()(std::string_view /*name*/) const override { return 0; }
};

}  // namespace holdfast::test
