#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <unordered_map>

#include "server/types/contention_state.hpp"

namespace holdfast {

// The ContentionState of each key of a shard that has one.
//
// Most keys have none, so a Bloom filter with one hash function precedes the hash table lookup.
// Erasing a state leaves its bit set; the filter is rebuilt after enough erasures to amortize that.
class ContentionTable {
 public:
  ContentionTable(const Slab& slab, const KeyHasher& hasher, std::pmr::memory_resource& memory)
      : states_(&memory), slab_(slab), owner_hash_{&hasher} {}

  // Returns nullptr if `key` has no state. The pointer is valid until that state is erased.
  ContentionState* find(const Key& key) { return may_contain(key) ? find_in_map(key) : nullptr; }
  Mode get_mode(const Key& key) const;
  ContentionState& insert(const Key& key);
  void erase(const Key& key, const ContentionState& state);
  void update_holder_deadlines() {
    for (auto& [hash, state] : states_) state.holders.update_deadlines();
  }

  // The elements are pairs of a key's hash and its state.
  auto begin() const { return states_.begin(); }
  auto end() const { return states_.end(); }

 private:
  static constexpr std::size_t filter_bits = 512;

  static std::size_t get_filter_bit(std::uint64_t hash) { return (hash >> 16) % filter_bits; }
  bool may_contain(const Key& key) const {
    return !states_.empty() && filter_[get_filter_bit(key.hash)];
  }
  ContentionState* find_in_map(const Key& key);

  std::pmr::unordered_multimap<std::uint64_t, ContentionState> states_;
  std::bitset<filter_bits> filter_;
  std::size_t erasures_since_rebuild_ = 0;
  const Slab& slab_;
  OwnerHash owner_hash_;
};

}  // namespace holdfast
