#include "server/script/lua_allocator.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

namespace holdfast::script {

LuaAllocator::~LuaAllocator() {
  for (FreeBlock* block : free_lists_) {
    while (block != nullptr) std::free(std::exchange(block, block->next));
  }
}

void* LuaAllocator::reallocate(void* block, std::size_t old_size, std::size_t size) {
  void* const resized = allocate(size);
  if (resized != nullptr && block != nullptr) {
    std::memcpy(resized, block, std::min(size, old_size));
    deallocate(block, old_size);
  }
  return resized;
}

void* LuaAllocator::allocate(std::size_t size) {
  const std::size_t size_class = get_size_class(size);
  void* block = nullptr;
  if (size_class < size_class_count && free_lists_[size_class] != nullptr) {
    block = std::exchange(free_lists_[size_class], free_lists_[size_class]->next);
    --free_block_count_;
  } else {
    block = std::malloc(size_class * size_class_step);
  }
  if (block != nullptr) used_bytes_ += size;
  return block;
}

void LuaAllocator::deallocate(void* block, std::size_t size) {
  const std::size_t size_class = get_size_class(size);
  used_bytes_ -= size;
  if (size_class >= size_class_count || free_block_count_ == max_free_blocks)
    return std::free(block);
  free_lists_[size_class] = new (block) FreeBlock{free_lists_[size_class]};
  ++free_block_count_;
}

}  // namespace holdfast::script
