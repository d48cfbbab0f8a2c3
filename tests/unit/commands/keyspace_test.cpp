#include <format>
#include <set>

#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_P(RespVersionTest, DatabasesAreSeparateNamespaces) {
  acquire_lock("k alice");
  expect_replies(
      {{"SELECT 15", "OK"}, {"ISLOCKED k", "0"}, {"LOCKS", "[]"}, {"SCAN 0", "[0, []]"}});
  acquire_lock("k bob");
  expect_replies({{"DBSIZE", "1"}, {"PURGE MATCH * FORCE", "1"}});
  EXPECT_EQ(client_b("TOUCH k alice"), 1);
}

TEST_P(RespVersionTest, OnlyForcedPurgeRemovesUnexpiredLeases) {
  const std::int64_t token = acquire_lock("doc:1 o PX 10");
  for (const char* arguments : {"job:1 o", "old:1 o PX 10", "old:2 o PX 10"})
    acquire_lock(arguments);
  server.clock.advance(10ms);
  client_a("TOUCH doc:1 o");
  server.clock.advance(1ms);
  expect_errors({{"FLUSHALL", "PURGE MATCH"},
                 {"FLUSHDB ASYNC", "PURGE MATCH"},
                 {"PURGE MATCH *", "FORCE"},
                 {"PURGE FORCE", "MATCH"}});
  expect_replies(
      {{"PURGE", "2"}, {"PURGE", "0"}, {"PURGE MATCH doc:* FORCE", "1"}, {"DBSIZE", "1"}});
  EXPECT_GT(acquire_lock("doc:1 o"), token);
}

TEST_P(RespVersionTest, LocksAndScanListOnlyUnexpiredLeases) {
  for (int i = 0; i < 150; ++i) acquire_lock(std::format("doc:{} o", i));
  acquire_lock("expired o PX 1");
  server.clock.advance(2ms);
  EXPECT_EQ(client_a("LOCKS").elements.size(), 100U);
  EXPECT_EQ(client_a("LOCKS LIMIT 1000").elements.size(), 150U);
  EXPECT_EQ(client_a("LOCKS MATCH doc:1? LIMIT 11").elements.size(), 10U);
  EXPECT_EQ(client_a("SCAN 0 MATCH doc:7 COUNT 1000"), "[0, [doc:7]]");

  std::multiset<std::string> keys;
  std::string cursor = "0";
  do {
    const Reply page = client_a("SCAN {}", cursor);
    ASSERT_EQ(page[0].type, '$');
    cursor = page[0].text;
    for (const Reply& key : page[1].elements) keys.insert(key.text);
  } while (cursor != "0");
  EXPECT_EQ(keys.size(), 150U);
  for (int i = 0; i < 150; ++i) EXPECT_TRUE(keys.contains(std::format("doc:{}", i)));
}

}  // namespace
}  // namespace holdfast::test
