#include <gtest/gtest.h>

#include "tests/support/server_process.hpp"

namespace holdfast::test {
namespace {

TEST(FirstLock, ReturnsTokenToFirstOwnerAndNilToSecond) {
  const ServerProcess server;
  RedisClient client = server.connect();
  EXPECT_GT(client("LOCK doc:42 tab-1 EX 30 LABEL Alice").integer(), 0);
  EXPECT_EQ(client("LOCK doc:42 tab-2 EX 30"), "nil");
}

}  // namespace
}  // namespace holdfast::test
