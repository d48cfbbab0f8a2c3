#include "server/keyspace/index.hpp"

#include <algorithm>

#include "server/base/invariant.hpp"

namespace holdfast {

Index::Index(std::size_t min_capacity, std::pmr::memory_resource& memory)
    : slots_(&memory), min_capacity_(min_capacity) {
  resize(min_capacity);
}

void Index::insert(std::uint64_t hash, Handle handle) {
  if (++size_ * 5 > slots_.size() * 4) resize(slots_.size() + slots_.size() / 2);
  insert_slot({get_tag(hash), handle});
}

void Index::erase(std::uint64_t hash, Handle handle) {
  const std::size_t capacity = slots_.size();
  const auto get_distance = [capacity](std::size_t from, std::size_t to) {
    return to >= from ? to - from : to + capacity - from;
  };
  std::size_t gap = find_slot(hash, handle);
  for (std::size_t index = get_next_slot(gap); slots_[index].handle != no_handle;
       index = get_next_slot(index)) {
    if (get_distance(get_home_slot(slots_[index].tag), index) >= get_distance(gap, index)) {
      slots_[gap] = slots_[index];
      gap = index;
    }
  }
  slots_[gap] = {};
  if (--size_ * 8 < capacity && capacity >= 3 * min_capacity_) resize(capacity / 3);
}

std::uint32_t Index::scan(std::uint32_t cursor, std::size_t count,
                          std::vector<Handle>& found) const {
  if (size_ == 0) return 0;
  constexpr std::uint64_t tag_count = std::uint64_t{1} << 32;
  const std::uint64_t end_tag =
      std::min(tag_count, cursor + (tag_count / size_ + 1) * std::min(count, size_));
  const std::size_t first_slot = get_home_slot(cursor);
  const std::size_t home_slot_count =
      get_home_slot(static_cast<std::uint32_t>(end_tag - 1)) - first_slot + 1;

  std::size_t index = first_slot;
  for (std::size_t step = 0; step < slots_.size(); ++step, index = get_next_slot(index)) {
    const Slot slot = slots_[index];
    if (slot.handle == no_handle && step >= home_slot_count) break;
    if (slot.handle != no_handle && slot.tag >= cursor && slot.tag < end_tag) {
      found.push_back(slot.handle);
    }
  }
  return static_cast<std::uint32_t>(end_tag);
}

std::size_t Index::find_slot(std::uint64_t hash, Handle handle) const {
  std::size_t index = get_home_slot(get_tag(hash));
  for (; slots_[index].handle != handle; index = get_next_slot(index)) {
    check_invariant(slots_[index].handle != no_handle,
                    "the index has a slot for every existing key");
  }
  return index;
}

void Index::insert_slot(Slot slot) {
  std::size_t index = get_home_slot(slot.tag);
  while (slots_[index].handle != no_handle) index = get_next_slot(index);
  slots_[index] = slot;
}

[[gnu::noinline]] void Index::resize(std::size_t capacity) {
  std::pmr::vector<Slot> old_slots(capacity, slots_.get_allocator());
  old_slots.swap(slots_);
  for (const Slot slot : old_slots) {
    if (slot.handle != no_handle) insert_slot(slot);
  }
  hint_slots_.store(reinterpret_cast<std::uintptr_t>(slots_.data()), std::memory_order_relaxed);
  hint_capacity_.store(capacity, std::memory_order_relaxed);
}

}  // namespace holdfast
