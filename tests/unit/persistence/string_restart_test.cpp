#include "tests/support/server_process.hpp"
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

using StringPersistenceTest = DurabilityTest;

TEST_F(StringPersistenceTest, LeaseWithoutExpiryIsSyncedBeforeReplyAndSurvivesPowerLoss) {
  TestClient& client = send("SETNX k alice");
  EXPECT_FALSE(client.try_receive());
  run_pending_syncs();
  EXPECT_EQ(client.receive(), 1);
  restart_after_power_loss();
  EXPECT_EQ(call("GET k"), "alice");
  EXPECT_EQ(call("TTL k"), -1);
}

TEST_F(StringPersistenceTest, AddedExpirySurvivesCrash) {
  call("MSET k alice");
  call("PEXPIRE k 5000");
  restart_after_kill();
  EXPECT_EQ(call("PTTL k"), 5000);
}

TEST_F(StringPersistenceTest, ExpiryAboveMaxTtlSurvivesPowerLoss) {
  call("SETNX k alice");
  call("EXPIRE k 172800");
  restart_after_power_loss();
  EXPECT_EQ(call("TTL k"), 172'800);
}

TEST_F(StringPersistenceTest, ForgottenLeaseReadsAsHeldAndKnownLeaseAsBefore) {
  call("SET forgotten alice PX 30000");
  call("SET known bob EX 3600");
  restart_after_power_loss();
  EXPECT_EQ(call("MGET forgotten known"), "[<grace-period>, bob]");
  EXPECT_EQ(call("EXISTS forgotten known"), 2);
  EXPECT_GE(call("PTTL forgotten").integer(), 30'000);
  EXPECT_EQ(call("TTL known"), 3600);
  EXPECT_EQ(call("EVAL return(redis.call('pexpire',KEYS[1],5000)) 1 known"), 1);
}

TEST_F(StringPersistenceTest, OverwrittenLongLeaseIsNotRestored) {
  call("SET k alice EX 3600");
  call("SET k bob XX PX 100");
  restart_after_power_loss();
  EXPECT_EQ(call("GET k"), "<grace-period>");
}

TEST_F(StringPersistenceTest, OverwriteInLastMillisecondOfTtlIsReplayed) {
  call("SET k alice PX 100");
  advance_time(100ms);
  EXPECT_EQ(call("SET k bob KEEPTTL"), "OK");
  restart_after_kill();
  EXPECT_EQ(call("GET k"), "bob");
}

TEST_F(StringPersistenceTest, GracePeriodAllowsRenewalButRejectsOverwrite) {
  call("SET k alice EX 3600");
  reserve_short_ttl(1s);
  restart_after_power_loss();
  EXPECT_EQ(call("SET k alice EX 3600"), "OK");
  EXPECT_TRUE(call("SET k bob XX").is_error_with("TRYAGAIN"));
  EXPECT_EQ(call("DELIFEQ k alice"), 1);
}

TEST_F(StringPersistenceTest, ScriptReplyIsDeferredUntilItsWritesAreSynced) {
  TestClient& client = send("EVAL redis.call('set',KEYS[1],'v','ex',3600)error('late') 1 k");
  EXPECT_FALSE(client.try_receive());
  run_pending_syncs();
  EXPECT_TRUE(client.receive().is_error_with("ERR", "late"));
  restart_after_power_loss();
  EXPECT_EQ(call("GET k"), "v");
}

TEST(StringMemoryOnlyTest, RejectsTtlLongerThanGracePeriod) {
  const ServerProcess server({"--memory-only", "--grace", "1s"});
  EXPECT_TRUE(server.connect()("SETNX k v").is_error_with("ERR", "--grace"));
  EXPECT_TRUE(server.connect()("SET k v NX PX 1001").is_error_with("ERR", "--grace"));
}

}  // namespace
}  // namespace holdfast::test
