#pragma once

#include <atomic>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "server/keyspace/counted_memory.hpp"
#include "server/keyspace/slab.hpp"
#include "server/types/object.hpp"

namespace holdfast {

// Owns the values of a shard's objects. Each record points to its value, because a hash table would
// cost a script three more cache misses. A reference to a value stays valid until it is erased.
class ObjectTable {
 public:
  ObjectTable(const Slab& slab, std::pmr::memory_resource& memory) : memory_(memory), slab_(slab) {}
  ObjectTable(const ObjectTable&) = delete;
  ObjectTable& operator=(const ObjectTable&) = delete;
  ~ObjectTable() {
    for (Handle handle = no_handle; size() > 0 && (handle = slab_.seek(handle + 1)) != no_handle;) {
      if (slab_[handle].is_object()) erase(handle);
    }
    free_retired(SIZE_MAX);
  }

  // It may be called without the shard's mutex.
  std::size_t size() const { return size_.load(std::memory_order_relaxed); }
  std::size_t bytes() const { return memory_.bytes(); }

  Object& get(Handle handle) const { return *static_cast<Object*>(slab_[handle].object_value()); }

  // Each new record of an object needs one of these two before any other use.
  Object& insert(Handle handle, ObjectType type) {
    auto* const object = get_allocator().new_object<Object>(type, memory_);
    slab_[handle].set_object_value(object);
    size_.store(size() + 1, std::memory_order_relaxed);
    return *object;
  }
  void move(Handle from, Handle to) {
    slab_[to].set_object_value(slab_[from].object_value());
    slab_[from].set_object_value(nullptr);
  }
  // A large object is only retired, since one transaction can end many of them.
  [[gnu::noinline]] void erase(Handle handle) {
    constexpr std::size_t max_size_freed_at_once = 64;
    if (slab_[handle].object_value() == nullptr) return;
    if (get(handle).size() > max_size_freed_at_once) {
      retired_.push_back(&get(handle));
    } else {
      get_allocator().delete_object(&get(handle));
    }
    size_.store(size() - 1, std::memory_order_relaxed);
  }
  bool has_retired() const { return !retired_.empty(); }
  // Frees up to `max_count` allocations of the retired objects.
  void free_retired(std::size_t max_count) {
    while (has_retired() && max_count > 0) {
      max_count -= retired_.back()->free_elements(max_count);
      if (!retired_.back()->empty()) return;
      get_allocator().delete_object(retired_.back());
      retired_.pop_back();
    }
  }
  void destroy(Element* unlinked_element) { Object::destroy(unlinked_element, memory_); }

 private:
  std::pmr::polymorphic_allocator<> get_allocator() { return {&memory_}; }

  CountedMemory memory_;
  std::atomic<std::size_t> size_ = 0;
  const Slab& slab_;
  std::vector<Object*> retired_;
};

}  // namespace holdfast
