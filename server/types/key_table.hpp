#pragma once

#include <map>
#include <memory_resource>
#include <string>
#include <tuple>

#include "server/keyspace/key.hpp"

namespace holdfast {

// A map by key, for state that clients attach to keys that need not exist.
template <typename Value>
class KeyTable {
 public:
  explicit KeyTable(std::pmr::memory_resource& memory) : values_(&memory) {}

  bool empty() const { return values_.empty(); }
  Value* find(const Key& key) {
    const auto found = values_.find(to_tuple(key));
    return found == values_.end() ? nullptr : &found->second;
  }
  Value& find_or_insert(const Key& key) {
    return values_[{key.hash, key.db, std::pmr::string(key.name, values_.get_allocator())}];
  }
  // `key` must be present.
  void erase(const Key& key) { values_.erase(values_.find(to_tuple(key))); }

 private:
  static auto to_tuple(const Key& key) { return std::tuple(key.hash, key.db, key.name); }

  std::pmr::map<std::tuple<std::uint64_t, std::uint8_t, std::pmr::string>, Value, std::less<>>
      values_;
};

}  // namespace holdfast
