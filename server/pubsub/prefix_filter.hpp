#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <string_view>

namespace holdfast {

// A counting filter over a changing set of key prefixes, which is read without a lock. Prefixes are
// counted by hash, so may_match() has false positives but no false negatives.
class PrefixFilter {
 public:
  // Callers must serialize add() and remove().
  void add(std::string_view prefix);
  void remove(std::string_view prefix);

  bool empty() const { return size_mask_.load() == 0; }
  bool may_match(std::string_view key) const {
    for (std::uint64_t mask = size_mask_.load(); mask != 0; mask &= mask - 1) {
      const auto size = static_cast<std::size_t>(std::countr_zero(mask));
      if (size > key.size()) break;
      if (bucket_counts_[get_bucket_index(key.substr(0, size))].load() != 0) return true;
    }
    return false;
  }

 private:
  static constexpr std::size_t max_prefix_size = 63;  // longer prefixes are truncated
  static constexpr std::size_t bucket_count = 4096;

  static std::size_t get_bucket_index(std::string_view prefix);

  std::atomic<std::uint64_t> size_mask_ = 0;  // bit n is set if some prefix has n bytes
  std::array<std::size_t, max_prefix_size + 1> counts_by_size_{};
  std::array<std::atomic<std::uint32_t>, bucket_count> bucket_counts_{};
};

}  // namespace holdfast
