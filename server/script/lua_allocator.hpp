#pragma once

#include <array>
#include <cstddef>

namespace holdfast::script {

// The allocator of one Lua state.
class LuaAllocator {
 public:
  LuaAllocator() = default;
  LuaAllocator(const LuaAllocator&) = delete;
  LuaAllocator& operator=(const LuaAllocator&) = delete;
  ~LuaAllocator();

  // Allocates a block if `block` is null. Returns nullptr, and keeps `block`, if that fails.
  void* reallocate(void* block, std::size_t old_size, std::size_t size);
  void deallocate(void* block, std::size_t size);

  std::size_t used_bytes() const { return used_bytes_; }

 private:
  // Each script creates a few small tables and strings, which the collector frees in batches of
  // thousands. That overflows malloc's thread cache, so they are kept in one free list per size
  // class.
  struct FreeBlock {
    FreeBlock* next;
  };
  static constexpr std::size_t size_class_step = 16;
  static constexpr std::size_t size_class_count = 9;
  static constexpr std::size_t max_free_blocks = 16384;
  static constexpr std::size_t get_size_class(std::size_t size) {
    return (size + size_class_step - 1) / size_class_step;
  }

  void* allocate(std::size_t size);

  std::array<FreeBlock*, size_class_count> free_lists_{};
  std::size_t free_block_count_ = 0;
  std::size_t used_bytes_ = 0;
};

}  // namespace holdfast::script
