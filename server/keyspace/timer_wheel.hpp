// A hierarchical timer wheel over a slab's records. It has 7 levels of 64 slots. A slot spans 1 ms
// at level 0, and 64 times as long at each higher level.
//
//   heads_[slot] --> record <--> record <--> record     (the first record's `prev` is `slot`)
//
// - A record is scheduled for the first instant after its deadline, at the level of the highest
//   bit in which that instant differs from `elapsed_`. Therefore the lowest occupied slot of the
//   lowest occupied level is always the next to fire.
// - A deadline may move later without an update to the wheel. When a slot fires, its records are
//   examined one at a time, and those that are still live are rescheduled.
#pragma once

#include <array>
#include <cstdint>

#include "server/keyspace/slab.hpp"

namespace holdfast {

class TimerWheel {
 public:
  explicit TimerWheel(Slab& slab) : slab_(slab) {}

  void insert(Handle handle);
  void remove(Handle handle);

  // No record expires before this instant.
  Instant next_due() const { return next_due_; }

  // Returns a record whose deadline is before `now`, which the caller must remove, or no_handle if
  // there is none or `budget` reaches 0. Each record examined decrements `budget`.
  Handle find_expired(Instant now, std::size_t& budget);

 private:
  static constexpr unsigned level_bits = 6;
  static constexpr unsigned level_count = 7;
  static constexpr Handle slots_per_level = 1U << level_bits;
  // An extra slot that holds the records of the slot that has fired until they are examined.
  static constexpr Handle firing_slot = level_count * slots_per_level;
  static_assert(firing_slot < Slab::first_handle);

  Instant get_slot_start(Handle slot) const;
  bool fire_next_slot(Instant now);

  Slab& slab_;
  std::uint64_t elapsed_ = 0;
  Instant next_due_ = no_deadline;
  std::array<std::uint64_t, level_count + 1> occupied_{};  // one bit per non-empty slot
  std::array<Handle, firing_slot + 1> heads_{};
};

}  // namespace holdfast
