#pragma once

#include <map>

#include "server/replication/etcd.hpp"

namespace holdfast::test {

// An in-memory etcd that responds immediately and never fails. Tests inject faults by wrapping it.
class MemoryEtcd final : public Etcd {
 public:
  std::optional<std::string> compare_and_swap(const CompareAndSwap& swap) override {
    if (std::optional<std::string> current = get(swap.key); current != swap.expected)
      return current;
    if (swap.erase) {
      values.erase(values.lower_bound(swap.erase->begin_key),
                   values.lower_bound(swap.erase->end_key));
    }
    if (swap.put) values[swap.put->key] = swap.put->value;
    return values[swap.key] = swap.value;
  }

  ReadResult read(const std::string& key, const Range& range) override {
    ReadResult result{get(key)};
    const auto end = values.lower_bound(range.end_key);
    for (auto entry = values.lower_bound(range.begin_key); entry != end; ++entry) {
      result.key_values.push_back({entry->first, entry->second});
    }
    return result;
  }

  void compact() override {}

  std::optional<std::string> get(const std::string& key) const {
    const auto found = values.find(key);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  }

  std::map<std::string, std::string> values;
};

}  // namespace holdfast::test
