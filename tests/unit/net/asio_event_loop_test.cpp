#include "server/net/asio_event_loop.hpp"

#include <numeric>

#include <gtest/gtest.h>

namespace holdfast::test {
namespace {

TEST(AsioEventLoop, PacedTasksKeepTheirOrderAndLetOtherTasksRun) {
  const SystemClock clock;
  AsioEventLoop loop(clock);
  std::vector<int> expected_order(1000);
  std::ranges::iota(expected_order, 0);
  std::vector<int> order;
  std::size_t count_before_other_task = 0;
  loop.post(Task::from_closure([&] {
    for (const int index : expected_order) {
      loop.run_paced(Task::from_closure([&order, index] { order.push_back(index); }));
    }
    EXPECT_FALSE(order.empty());
    loop.post(Task::from_closure([&] { count_before_other_task = order.size(); }));
  }));
  loop.io().run();
  EXPECT_EQ(order, expected_order);
  EXPECT_LE(count_before_other_task, 32);
}

}  // namespace
}  // namespace holdfast::test
