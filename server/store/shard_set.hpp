#pragma once

#include <bit>
#include <cstdint>

#include "server/store/store.hpp"

namespace holdfast {

// A set of shard indexes.
class ShardSet {
 public:
  void add(std::size_t shard_index) { mask_ |= std::uint64_t{1} << shard_index; }
  void add_all() { mask_ = UINT64_MAX; }
  void add(const ShardSet& other) { mask_ |= other.mask_; }
  bool contains(std::size_t shard_index) const { return (mask_ >> shard_index & 1) != 0; }
  bool contains(const ShardSet& other) const { return (other.mask_ & ~mask_) == 0; }
  bool empty() const { return mask_ == 0; }

  template <typename Visit>
  void for_each_ascending(Visit visit) const {
    for (std::uint64_t mask = mask_; mask != 0; mask &= mask - 1) {
      visit(static_cast<std::size_t>(std::countr_zero(mask)));
    }
  }

 private:
  static_assert(Store::shard_count == 64, "mask_ has one bit per shard");
  std::uint64_t mask_ = 0;
};

}  // namespace holdfast
