#include "server/keyspace/timer_wheel.hpp"

#include <cstdint>
#include <map>
#include <set>

#include <gtest/gtest.h>

#include "tests/unit/keyspace/slab_fixture.hpp"

namespace holdfast::test {
namespace {

struct TimerWheelTest : SlabFixture {
  Handle schedule_record(std::int64_t deadline_ms) {
    const Handle handle = allocate_record();
    slab[handle].set_deadline(Instant{Duration{deadline_ms}});
    wheel.insert(handle);
    return handle;
  }
  std::set<Handle> remove_expired(std::int64_t now_ms, std::size_t budget = SIZE_MAX) {
    std::set<Handle> expired;
    while (const Handle handle = wheel.find_expired(Instant{Duration{now_ms}}, budget)) {
      wheel.remove(handle);
      expired.insert(handle);
    }
    return expired;
  }

  TimerWheel wheel{slab};
};

TEST_F(TimerWheelTest, FiresOneMillisecondAfterDeadlineAtEveryLevelBoundary) {
  std::map<std::int64_t, Handle> handles_by_deadline;
  for (int bits = 6; bits <= 36; bits += 6) {
    for (const std::int64_t slot : {1, 2, 7}) {
      for (int offset = -2; offset <= 1; ++offset) {
        const std::int64_t deadline = (slot << bits) + offset;
        handles_by_deadline[deadline] = schedule_record(deadline);
      }
    }
  }
  for (const auto& [deadline, handle] : handles_by_deadline) {
    ASSERT_EQ(remove_expired(deadline), std::set<Handle>{}) << deadline;
    ASSERT_EQ(wheel.next_due(), Instant{Duration{deadline + 1}});
    ASSERT_EQ(remove_expired(deadline + 1), std::set{handle}) << deadline;
  }
  EXPECT_EQ(wheel.next_due(), no_deadline);
}

TEST_F(TimerWheelTest, MatchesModelUnderRenewalsRemovalsAndClockJumps) {
  const auto generate_interval = [&](unsigned max_bits) {
    return static_cast<std::int64_t>(random() % (std::uint64_t{2} << random() % max_bits));
  };
  std::map<Handle, std::int64_t> deadlines;
  std::int64_t now = 1;
  for (int step = 0; step < 5000; ++step) {
    const std::int64_t new_deadline = now + generate_interval(30);
    deadlines[schedule_record(new_deadline)] = new_deadline;
    const auto selected =
        std::next(deadlines.begin(), static_cast<int>(random() % deadlines.size()));
    if (step % 3 == 0) {
      selected->second += generate_interval(20);
      slab[selected->first].set_deadline(Instant{Duration{selected->second}});
    }
    if (step % 3 == 1) {
      wheel.remove(selected->first);
      deadlines.erase(selected);
    }
    now += generate_interval(22);
    std::set<Handle> expected;
    for (const auto& [handle, deadline] : deadlines) {
      ASSERT_LE(wheel.next_due(), Instant{Duration{deadline + 1}});
      if (deadline < now) expected.insert(handle);
    }
    ASSERT_EQ(remove_expired(now), expected) << step;
    for (const Handle handle : expected) deadlines.erase(handle);
  }
}

TEST_F(TimerWheelTest, StopsWhenBudgetIsExhaustedAndRemainsDue) {
  for (int i = 0; i < 100; ++i) schedule_record(5000);
  EXPECT_EQ(remove_expired(4999, 30).size(), 0U);
  EXPECT_LE(wheel.next_due(), Instant{Duration{4999}});
  EXPECT_EQ(remove_expired(5001, 30).size(), 30U);
  EXPECT_EQ(remove_expired(5001).size(), 70U);
}

}  // namespace
}  // namespace holdfast::test
