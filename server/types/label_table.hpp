#pragma once

#include <cstddef>
#include <memory_resource>
#include <string>
#include <string_view>
#include <unordered_map>

#include "server/keyspace/record.hpp"

namespace holdfast {

// The labels of a shard's leases. In each function, `record` is the record of `handle`; its
// has_label() flag saves a lease with no label the hash table lookup.
class LabelTable {
 public:
  explicit LabelTable(std::pmr::memory_resource& memory) : labels_(&memory) {}

  // The total length of all labels.
  std::size_t bytes() const { return bytes_; }

  std::string_view get(Handle handle, const Record& record) const {
    return record.has_label() ? labels_.at(handle) : std::string_view();
  }
  void set(Handle handle, Record& record, std::string_view label);
  // Must be called before the record is freed.
  void erase(Handle handle, const Record& record) {
    if (!record.has_label()) return;
    bytes_ -= labels_.extract(handle).mapped().size();
    // An unordered_map never shrinks its bucket array by itself.
    if (labels_.size() * 16 + 64 < labels_.bucket_count()) labels_.rehash(0);
  }

 private:
  std::pmr::unordered_map<Handle, std::pmr::string> labels_;
  std::size_t bytes_ = 0;
};

}  // namespace holdfast
