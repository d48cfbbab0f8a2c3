#include "server/base/log_queue.hpp"

#include <gmock/gmock.h>

#include "server/base/limits.hpp"

namespace holdfast::logging {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

struct LogQueueTest : testing::Test {
  void fill_with_warnings() {
    while (queue.get_statistics().dropped_lines == 0) queue.push({Level::warn, "flood"});
  }

  // Returns the messages other than those of fill_with_warnings().
  std::vector<std::string> drain(bool is_written = true) {
    std::vector<std::string> messages;
    while (!queue.is_empty()) {
      const LogQueue::Batch batch = queue.take_batch();
      for (const LogLine& line : batch) {
        if (line.message != "flood") messages.push_back(line.message);
      }
      queue.finish_batch(batch, is_written);
    }
    return messages;
  }

  LogQueue queue;
};

TEST_F(LogQueueTest, FullQueueDropsWarningsAndReportsTheirCountOnce) {
  fill_with_warnings();
  queue.push({Level::warn, "another warning"});
  EXPECT_LE(queue.get_statistics().queued_bytes, limits::max_log_queue_bytes);
  EXPECT_THAT(drain(), ElementsAre(StartsWith("dropped 2 log lines, including 0 forced")));
  EXPECT_EQ(queue.get_statistics().queued_bytes, 0);

  queue.push({Level::warn, "later"});
  EXPECT_THAT(drain(), ElementsAre("later"));
  EXPECT_EQ(queue.get_statistics().dropped_lines, 2);
}

TEST_F(LogQueueTest, WarningsDisplaceNoOtherLine) {
  fill_with_warnings();
  ASSERT_TRUE(queue.try_reserve_audit(limits::max_audit_queue_bytes));
  queue.push_audit("audit", limits::max_audit_queue_bytes);
  queue.push({Level::info, "stopped"});
  while (queue.get_statistics().dropped_lines == 1) queue.push({Level::error, "flood"});
  queue.push({Level::critical, "fatal error"});
  EXPECT_THAT(drain(), ElementsAre("audit", "stopped", "fatal error", StartsWith("dropped 2 ")));
}

TEST_F(LogQueueTest, AuditLineUsesCapacityUntilItIsWritten) {
  ASSERT_TRUE(queue.try_reserve_audit(1000));
  queue.push_audit("audit", 1000);
  const LogQueue::Batch batch = queue.take_batch();
  EXPECT_FALSE(queue.wait_until_empty({}));
  EXPECT_FALSE(queue.try_reserve_audit(limits::max_audit_queue_bytes));
  queue.finish_batch(batch, true);
  EXPECT_TRUE(queue.wait_until_empty({}));
  EXPECT_TRUE(queue.try_reserve_audit(limits::max_audit_queue_bytes));
}

TEST_F(LogQueueTest, FailedWritesAreCountedAndReportedAfterNextSuccess) {
  ASSERT_TRUE(queue.try_reserve_audit(1000));
  queue.push_audit("audit", 1000);
  queue.push({Level::info, "first"});
  EXPECT_THAT(drain(false), ElementsAre("audit", "first"));
  queue.push({Level::info, "second"});
  EXPECT_THAT(drain(), ElementsAre("second", StartsWith("dropped 2 log lines, including 1 ")));
}

}  // namespace
}  // namespace holdfast::logging
