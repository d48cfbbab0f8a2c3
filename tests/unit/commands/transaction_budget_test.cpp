// The limits on the time and the size of one EXEC or script.
#include <gtest/gtest.h>

#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

struct TransactionBudgetTest : testing::Test {
  Reply run_in_multi(const StringList& lines, std::chrono::nanoseconds step_per_reading = {}) {
    client("MULTI");
    for (const std::string& line : lines) client("{}", line);
    server.clock.step_per_reading = step_per_reading;
    Reply reply = client("EXEC");
    server.clock.step_per_reading = {};
    server.advance(limits::max_transaction_time * 2);
    return reply;
  }
  static std::string make_mlock(char label_character, int key_count) {
    std::string line =
        std::format("MLOCK o EX 600 LABEL {} KEYS {}",
                    std::string(limits::max_label_bytes, label_character), key_count);
    for (int i = 0; i < key_count; ++i) line += std::format(" k{}", i);
    return line;
  }

  TestServer server;
  TestClient& client = server.connect();
};

TEST_F(TransactionBudgetTest, ExecIsRolledBackAtTimeLimit) {
  const Reply reply = run_in_multi(StringList(2000, "INCR k"), limits::max_transaction_time / 50);
  EXPECT_TRUE(reply.is_error_with("EXECABORT", "time limit"));
  EXPECT_EQ(client("EXISTS k"), 0);
}

TEST_F(TransactionBudgetTest, SlicedCommandInExecStopsAtTimeLimit) {
  for (int i = 0; i < 100; ++i) client("LOCK {:04000} o EX 600", i);
  const std::string keys = "KEYS " + std::string(4000, '?');
  const Reply reply = run_in_multi({"SET k v", keys}, limits::max_transaction_time / 20);
  EXPECT_TRUE(reply.is_error_with("EXECABORT", "time limit"));
  EXPECT_EQ(client("EXISTS k"), 0);
}

TEST_F(TransactionBudgetTest, ScriptIsRolledBackAtTimeLimit) {
  server.clock.step_per_reading = limits::max_transaction_time / 50;
  EXPECT_TRUE(client.call({"EVAL", "for i=1,100 do redis.pcall('SADD','k',i) end", "0"})
                  .is_error_with("ERR", "time limit"));
  EXPECT_EQ(client("EXISTS k"), 0);
}

TEST_F(TransactionBudgetTest, OneCommandOnObjectIsRolledBackAtTimeLimit) {
  StringList request{"SADD", "k"};
  for (int i = 0; i < 5000; ++i) request.push_back(std::to_string(i));
  server.clock.step_per_reading = limits::max_transaction_time / 3;
  EXPECT_TRUE(client.call(request).is_error_with("ERR", "time limit"));
  EXPECT_EQ(client("EXISTS k"), 0);
}

TEST_F(TransactionBudgetTest, DeletedObjectIsFreedInSlicesAfterTransaction) {
  StringList request{"ZADD", "k"};
  for (int i = 0; i < 4000; ++i) request.insert(request.end(), {"1", std::to_string(i)});
  ASSERT_EQ(client.call(request), 4000);
  const std::uint64_t initial_bytes = server.store.get_lease_bytes();

  Transaction transaction(server.store);
  transaction.set_time(server.clock.now());
  const Key key = server.store.make_key("k");
  transaction.begin(Store::get_shard_index(key.hash));
  LeaseEntry entry = transaction.open(key);
  entry.remove_lease(entry.get_first_holder(), ChangeKind::released);
  ASSERT_EQ(transaction.commit(), 0U);
  ExpirySweeper().step(server.store, transaction, Worker::default_sweep_budget);
  EXPECT_LT(server.store.get_lease_bytes(), initial_bytes);
  EXPECT_GT(server.store.get_lease_bytes(), initial_bytes / 2);

  EXPECT_EQ(client("ZADD k 1 new"), 1);
  EXPECT_EQ(client("ZRANGE k 0 -1"), "[new]");
  EXPECT_EQ(client("DEL k"), 1);
  EXPECT_EQ(server.store.get_lease_bytes(), 0U);
}

TEST_F(TransactionBudgetTest, RepeatedRelabelsAreRolledBackAtSizeLimit) {
  client("{}", make_mlock('a', 2000));
  StringList lines;
  for (int i = 0; i < 10; ++i) lines.push_back(make_mlock(i % 2 == 0 ? 'b' : 'c', 2000));
  EXPECT_TRUE(run_in_multi(lines).is_error_with("EXECABORT", "limit of 32 MiB"));
  EXPECT_EQ(client("LOCKS MATCH k0")[0][5], std::string(limits::max_label_bytes, 'a'));
  lines.resize(2);
  EXPECT_TRUE(run_in_multi(lines)[1][0].is_integer());
}

TEST_F(TransactionBudgetTest, CopiesOfObjectCountTowardsSizeLimit) {
  for (int i = 0; i < 1000; ++i) client("ZADD source 1 {:01000}", i);
  StringList lines;
  for (int i = 0; i < 40; ++i) lines.push_back(std::format("ZINTERSTORE copy{} 1 source", i));
  EXPECT_TRUE(run_in_multi(lines).is_error_with("EXECABORT", "limit of 32 MiB"));
  EXPECT_EQ(client("DBSIZE"), 1);
}

}  // namespace
}  // namespace holdfast::test
