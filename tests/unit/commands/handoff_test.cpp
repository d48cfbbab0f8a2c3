// A released key passes to its waiters when the outermost transaction commits.
#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_P(RespVersionTest, WaiterKeepsWaitingIfTransactionSetsReleasedKeyAgain) {
  acquire_lock("k alice");
  TestClient& waiter = send_blocking_request("LOCK k bob BLOCK 0");
  expect_replies(
      {{"MULTI", "OK"},
       {"DELIFEQ k alice", "QUEUED"},
       {"SET k carol PX 30000", "QUEUED"},
       {"EXEC", "[1, OK]"},
       {"EVAL redis.call('del',KEYS[1])redis.call('set',KEYS[1],'dave','px',9) 1 k", "nil"},
       {"GET k", "dave"}});
  EXPECT_EQ(waiter.try_receive(), std::nullopt);
  server.advance(10ms);
  EXPECT_EQ(client_a("ISLOCKED k TOKEN {}", waiter.receive().integer()), 1);
}

TEST_P(RespVersionTest, ReleasedKeyWithWaitersIsBusyUntilCommit) {
  acquire_lock("k alice");
  TestClient& waiter = send_blocking_request("LOCK k bob BLOCK 0");
  for (const char* request : {"MULTI", "UNLOCK k alice", "LOCK k carol", "MLOCK carol KEYS 1 k",
                              "SET k carol NX", "SETNX k carol", "MSETNX k carol", "DEL k"}) {
    client_a("{}", request);
  }
  EXPECT_EQ(client_a("EXEC"), "[1, nil, nil, nil, 0, 0, 0]");
  EXPECT_EQ(client_a("ISLOCKED k TOKEN {}", waiter.receive().integer()), 1);
}

// Such a script does not check the reply of SET, so nil would give the key two holders.
TEST_P(RespVersionTest, ScriptThatSetsKeyAheadOfWaiterFails) {
  acquire_lock("k alice");
  TestClient& waiter = send_blocking_request("LOCK k bob BLOCK 0");
  EXPECT_TRUE(
      client_a("EVAL redis.call('del',KEYS[1])redis.call('set',KEYS[1],'carol','nx')return(1) 1 k")
          .is_error_with("TRYAGAIN"));
  EXPECT_EQ(waiter.try_receive(), std::nullopt) << "the release is rolled back too";
  EXPECT_EQ(client_a("UNLOCK k alice"), 1);
  EXPECT_EQ(client_a("ISLOCKED k TOKEN {}", waiter.receive().integer()), 1);
}

}  // namespace
}  // namespace holdfast::test
