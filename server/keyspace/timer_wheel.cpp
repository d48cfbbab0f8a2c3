#include "server/keyspace/timer_wheel.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace holdfast {

void TimerWheel::insert(Handle handle) {
  Record& record = slab_[handle];
  const std::uint64_t expiry_ticks = Record::ticks(record.deadline()) + 1;
  const auto level =
      static_cast<Handle>(std::bit_width((expiry_ticks ^ elapsed_) | 1) - 1) / level_bits;
  const auto digit = static_cast<Handle>(expiry_ticks >> (level * level_bits)) % slots_per_level;
  const Handle slot = level * slots_per_level + digit;

  const Handle head = heads_[slot];
  record.set_prev(slot);
  record.set_next(head);
  heads_[slot] = handle;
  if (head != no_handle) {
    slab_[head].set_prev(handle);
  } else {
    occupied_[level] |= std::uint64_t{1} << digit;
    next_due_ = std::min(next_due_, get_slot_start(slot));
  }
}

void TimerWheel::remove(Handle handle) {
  const Record& record = slab_[handle];
  const Handle prev = record.prev();
  const Handle next = record.next();
  if (next != no_handle) slab_[next].set_prev(prev);
  if (prev >= Slab::first_handle) {
    slab_[prev].set_next(next);
    return;
  }
  heads_[prev] = next;
  if (next == no_handle) {
    occupied_[prev / slots_per_level] &= ~(std::uint64_t{1} << prev % slots_per_level);
  }
}

Handle TimerWheel::find_expired(Instant now, std::size_t& budget) {
  while (budget > 0 && (heads_[firing_slot] != no_handle || fire_next_slot(now))) {
    --budget;
    const Handle handle = heads_[firing_slot];
    if (slab_[handle].deadline() < now) return handle;
    remove(handle);
    insert(handle);
  }
  return no_handle;
}

Instant TimerWheel::get_slot_start(Handle slot) const {
  const unsigned shift = slot / slots_per_level * level_bits;
  const std::uint64_t rotation = elapsed_ >> (shift + level_bits) << level_bits;
  return Instant{Duration{(rotation + slot % slots_per_level) << shift}};
}

bool TimerWheel::fire_next_slot(Instant now) {
  next_due_ = no_deadline;
  for (Handle level = 0; level < level_count; ++level) {
    if (occupied_[level] == 0) continue;
    const Handle slot =
        level * slots_per_level + static_cast<Handle>(std::countr_zero(occupied_[level]));
    next_due_ = std::min(no_deadline, get_slot_start(slot));
    if (next_due_ > now) break;

    elapsed_ = Record::ticks(next_due_);
    occupied_[level] &= occupied_[level] - 1;
    heads_[firing_slot] = std::exchange(heads_[slot], no_handle);
    slab_[heads_[firing_slot]].set_prev(firing_slot);
    return true;
  }
  elapsed_ = Record::ticks(now);
  return false;
}

}  // namespace holdfast
