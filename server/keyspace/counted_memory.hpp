#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory_resource>

namespace holdfast {

// The resident size of a heap block. jemalloc has four size classes per power of two, and the pages
// at the end of a large block are never touched.
constexpr std::size_t get_heap_block_size(std::size_t size) {
  const std::size_t step =
      std::clamp<std::size_t>(std::bit_floor(size) / 4, alignof(std::max_align_t), 4096);
  return (size + step - 1) / step * step;
}

// Allocates from `upstream`, and counts the bytes in use as blocks of the heap.
class CountedMemory final : public std::pmr::memory_resource {
 public:
  CountedMemory() = default;
  explicit CountedMemory(std::pmr::memory_resource& upstream) : upstream_(&upstream) {}

  std::size_t bytes() const { return bytes_; }

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override {
    void* const memory = upstream_->allocate(size, alignment);
    bytes_ += get_heap_block_size(size);
    return memory;
  }
  void do_deallocate(void* memory, std::size_t size, std::size_t alignment) override {
    bytes_ -= get_heap_block_size(size);
    upstream_->deallocate(memory, size, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::pmr::memory_resource* upstream_ = std::pmr::new_delete_resource();
  std::size_t bytes_ = 0;
};

}  // namespace holdfast
