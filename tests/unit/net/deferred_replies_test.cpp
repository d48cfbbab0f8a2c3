// Which replies are deferred until the log commits, and that later replies are queued behind them.
#include <gtest/gtest.h>

#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

// Commits only when the test calls set_committed().
struct ManualLog final : Log {
  LogSequenceNumber append(std::string_view /*records*/, SyncMode /*sync_mode*/) override {
    return ++last_lsn;
  }
  void flush() override {}
  using Log::set_committed;
  std::uint64_t get_available_bytes() override { return has_free_space() ? UINT64_MAX : 0; }
  std::string_view describe_shortage() override { return "the journal's disk is nearly full"; }
  using Log::set_space;
  using Log::Space;

  LogSequenceNumber last_lsn = 0;
};

struct DeferredRepliesTest : testing::Test {
  // Raises the logged bounds on TTLs, so that no later request waits for that.
  DeferredRepliesTest() {
    client.send_bytes("LOCK bound o EX 1\nLOCK bound o EX 600\nUNLOCK bound o\n");
    commit();
    for (int reply_count = 0; reply_count < 3; ++reply_count) client.receive();
  }

  void commit(LogSequenceNumber lsn = 0) {
    log.set_committed(lsn != 0 ? lsn : log.last_lsn);
    server.run_until_idle();
  }
  void acquire_long_lease() {
    client.send("LOCK k alice EX 600");
    commit();
    client.receive();
  }

  ManualLog log;
  TestServer server{{.start = [this](TestServer& starting) {
    Recovery(starting.store).start({.log = &log, .sync_above = std::chrono::minutes(1)});
  }}};
  TestClient& client = server.connect();
  TestClient& other = server.connect();
};

TEST_F(DeferredRepliesTest, RepliesAreSentInOrderAsLogCommits) {
  client.send_bytes("ECHO 1\nLOCK k o EX 600\nECHO 2\nLOCK j o EX 600\nECHO 3\n");
  EXPECT_TRUE(other("LOCK short o EX 1").is_integer());
  for (const char* expected : {"1", "2"}) {
    EXPECT_EQ(client.receive(), expected);
    EXPECT_EQ(client.try_receive(), std::nullopt);
    commit(client.client.required_lsn());
    EXPECT_TRUE(client.receive().is_integer());
  }
  EXPECT_EQ(client.receive(), "3");
}

TEST_F(DeferredRepliesTest, UncommittedReleaseOfLongLeaseIsNotObservable) {
  acquire_long_lease();
  other("SUBSCRIBE __keyspace@0__:k");
  client.send("UNLOCK k alice");
  std::vector<TestClient*> deferred_clients{&client, &other};
  for (const char* request : {"ISLOCKED k", "MISLOCKED k", "LOCKINFO k", "TOUCH k alice", "DBSIZE",
                              "SCAN 0", "LOCKS", "LOCK k bob EX 1", "TOUCH k bob"}) {
    deferred_clients.emplace_back(&server.connect())->send("{}", request);
  }
  for (TestClient* deferred_client : deferred_clients) {
    EXPECT_EQ(deferred_client->try_receive(), std::nullopt) << deferred_client->client.id();
  }
  commit();
  for (TestClient* deferred_client : deferred_clients)
    EXPECT_NE(deferred_client->try_receive(), std::nullopt);
}

TEST_F(DeferredRepliesTest, GrantToWaiterIsDeferredUntilReleaseCommits) {
  acquire_long_lease();
  other.send("LOCK k bob EX 1 BLOCK 0");
  client.send("UNLOCK k alice");
  EXPECT_EQ(other.try_receive(), std::nullopt);
  commit();
  EXPECT_TRUE(other.receive().is_integer());
}

TEST_F(DeferredRepliesTest, RenewalDependsOnlyOnItsOwnLease) {
  client("LOCK k alice SHARED EX 1");
  other.send("LOCK k bob SHARED EX 600");
  const LogSequenceNumber previous_lsn = log.last_lsn;
  EXPECT_EQ(client("TOUCH k alice"), 1);
  EXPECT_EQ(log.last_lsn, previous_lsn);
  client.send("TOUCH k bob");
  EXPECT_EQ(client.try_receive(), std::nullopt);
}

TEST_F(DeferredRepliesTest, ExecAppendsOneFrameAndDefersOneReply) {
  const LogSequenceNumber previous_lsn = log.last_lsn;
  client.send_bytes("MULTI\nLOCK k o EX 1\nLOCK j o EX 600\nEXEC\nQUIT\n");
  EXPECT_EQ(log.last_lsn, previous_lsn + 1);
  for (const char* expected : {"OK", "QUEUED", "QUEUED"}) EXPECT_EQ(client.receive(), expected);
  server.advance(2 * limits::io_timeout);
  EXPECT_EQ(client.try_receive(), std::nullopt);
  commit();
  EXPECT_EQ(client.receive().elements.size(), 2U);
  EXPECT_EQ(client.receive(), "OK");
}

TEST_F(DeferredRepliesTest, FullLogRejectsOnlyNewLeasesAndLongerTtls) {
  client("LOCK k o EX 1");
  log.set_space(ManualLog::Space::reserved_only);
  for (const char* request : {"LOCK j o", "TOUCH k o EX 2", "MTOUCH o EX 2 KEYS 1 k"}) {
    EXPECT_TRUE(client("{}", request).is_error_with("OOM", "disk")) << request;
  }
  EXPECT_EQ(client("TOUCH k o"), 1);
  EXPECT_EQ(client("UNLOCK k o"), 1);
}

}  // namespace
}  // namespace holdfast::test
