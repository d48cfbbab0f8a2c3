#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>

namespace holdfast {

// A histogram of durations with power-of-two buckets, so that add() takes a few instructions.
// Bucket n counts values in [2^(n-1), 2^n) units; the last bucket has no upper bound.
template <typename Unit>
struct Histogram {
  static constexpr std::size_t bucket_count = 28;

  static std::size_t get_bucket_index(Unit value) {
    return std::min<std::size_t>(std::bit_width(static_cast<std::uint64_t>(value.count())),
                                 bucket_count - 1);
  }

  void add(Unit value) {
    sum += value;
    ++buckets[get_bucket_index(value)];
  }
  void remove(Unit value) {
    sum -= value;
    --buckets[get_bucket_index(value)];
  }
  void add(const Histogram& other) {
    sum += other.sum;
    for (std::size_t i = 0; i < bucket_count; ++i) buckets[i] += other.buckets[i];
  }

  Unit sum{};
  std::array<std::uint64_t, bucket_count> buckets{};
};

// A lock-free Histogram that any thread may update and read.
template <typename Unit>
class SharedHistogram {
 public:
  void add(Unit value) {
    sum_.fetch_add(value.count(), std::memory_order_relaxed);
    buckets_[Histogram<Unit>::get_bucket_index(value)].fetch_add(1, std::memory_order_relaxed);
  }

  Histogram<Unit> get_snapshot() const {
    Histogram<Unit> snapshot{.sum = Unit{sum_.load()}};
    std::ranges::copy(buckets_, snapshot.buckets.begin());
    return snapshot;
  }

 private:
  std::atomic<typename Unit::rep> sum_ = 0;
  std::array<std::atomic<std::uint64_t>, Histogram<Unit>::bucket_count> buckets_{};
};

}  // namespace holdfast
