#include <format>

#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {

INSTANTIATE_TEST_SUITE_P(Resp, RespVersionTest, testing::Values(2, 3),
                         testing::PrintToStringParamName());

namespace {

TEST_P(RespVersionTest, LeaseExpiresImmediatelyAfterItsDeadline) {
  acquire_lock("k alice PX 100");
  server.clock.advance(100ms);
  EXPECT_EQ(client_b("LOCK k bob"), "nil");
  server.clock.advance(1ms);
  expect_replies({{"ISLOCKED k", "0"}, {"TOUCH k alice", "0"}, {"UNLOCK k alice", "0"}});
  EXPECT_TRUE(client_b("LOCK k bob").is_integer());
}

TEST_P(RespVersionTest, RetriedLockReturnsSameTokenAndRequiresOneUnlock) {
  const std::int64_t token = acquire_lock("k alice");
  EXPECT_LT(token, std::int64_t{1} << 53);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(connect()("LOCK k alice"), token);
  expect_replies({{"ISLOCKED k", "1"}, {"UNLOCK k alice", "1"}, {"ISLOCKED k", "0"}});
}

TEST_P(RespVersionTest, StaleOwnerOrTokenHasNoEffect) {
  const std::int64_t stale_token = acquire_lock("k alice");
  client_a("UNLOCK k alice");
  const std::int64_t token = acquire_lock("k bob");
  EXPECT_GT(token, stale_token);
  expect_replies({{"UNLOCK k alice", "0"}, {"TOUCH k alice", "0"}});
  for (const char* request : {"TOUCH k bob", "RENEW k bob", "ISLOCKED k", "UNLOCK k bob"}) {
    EXPECT_EQ(client_a("{} TOKEN {}", request, stale_token), 0) << request;
    EXPECT_EQ(client_a("{} TOKEN {}", request, token), 1) << request;
  }
}

TEST_P(RespVersionTest, TouchDoesNotRestoreExpiredLease) {
  acquire_lock("k alice PX 10");
  server.advance(11ms);
  acquire_lock("k bob");
  expect_replies({{"UNLOCK k bob", "1"}, {"TOUCH k alice EX 5", "0"}, {"ISLOCKED k", "0"}});
}

TEST_P(RespVersionTest, RenewalsNeitherAccumulateNorShortenTtl) {
  acquire_lock("k alice EX 10");
  server.advance(4s);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(client_a("TOUCH k alice"), 1);
  EXPECT_EQ(client_a("TOUCH k alice PX 1"), 1);
  acquire_lock("k alice PX 1");
  EXPECT_EQ(get_first_holder().get_field("ttl_ms"), 10'000);
  EXPECT_EQ(client_a("RENEW k alice EX 20"), 1);
  EXPECT_EQ(get_first_holder().get_field("lease_ms"), 20'000);
}

TEST_P(RespVersionTest, LabelDoesNotIdentifyOwnerAndPersistsUntilReplaced) {
  acquire_lock("k tab1 LABEL Alice");
  EXPECT_EQ(client_b("LOCK k tab2 LABEL Alice"), "nil");
  acquire_lock("k tab1");
  EXPECT_EQ(get_first_holder().get_field("label"), "Alice");
  acquire_lock("k tab1 LABEL Chen");
  EXPECT_EQ(get_first_holder().get_field("label"), "Chen");
}

TEST_P(RespVersionTest, LockinfoAndWithinfoReturnKeyState) {
  EXPECT_EQ(client_a("LOCKINFO k"),
            "[state, free, mode, nil, waiters, 0, free_in_ms, 0, holders, []]");
  const std::int64_t token = acquire_lock("k alice LABEL Alice");
  server.advance(1s);
  const Reply info = client_a("LOCKINFO k");
  EXPECT_EQ(info, std::format("[state, held, mode, exclusive, waiters, 0, free_in_ms, 29000, "
                              "holders, [[owner, alice, label, Alice, token, {}, ttl_ms, 29000, "
                              "lease_ms, 30000, age_ms, 1000]]]",
                              token));
  EXPECT_EQ(info.type, get_aggregate_type('%'));
  EXPECT_EQ(get_first_holder().type, get_aggregate_type('%'));
  EXPECT_EQ(client_b("LOCK k bob WITHINFO"), std::format("[nil, {}]", info.to_string()));
  EXPECT_EQ(client_b("TOUCH k bob WITHINFO"), std::format("[0, {}]", info.to_string()));
  EXPECT_EQ(client_a("TOUCH k alice WITHINFO")[1].get_field("free_in_ms"), 30'000);
}

TEST_P(RespVersionTest, OptionsIgnoreCaseAndOrderAndValuesAreBinarySafe) {
  const auto make_binary_string = [](std::size_t size) {
    return std::string("\0\r\n\xff", 4).append(size - 4, 'x');
  };
  const std::string key = make_binary_string(limits::max_key_bytes);
  const std::string text = make_binary_string(limits::max_owner_bytes);
  const Reply reply = client_a.call({"lOcK", key, text, "withInfo", "label", text, "eX", "086400"});
  const Reply& lease = reply[1].get_field("holders")[0];
  EXPECT_EQ(lease.get_field("owner"), text);
  EXPECT_EQ(lease.get_field("label"), text);
  EXPECT_EQ(lease.get_field("ttl_ms"), 86'400'000);
  EXPECT_EQ(client_a("LOCKS")[0].get_field("key"), key);
}

TEST_P(RespVersionTest, InvalidRequestsReportCauseAndHaveNoEffect) {
  const std::string too_long(1025, 'x');
  expect_errors({{"LOCK k", "wrong number of arguments for 'lock'"},
                 {"LOCK k o 30", "EX 30 for seconds or PX 30"},
                 {"LOCK k o EX 0", "zero"},
                 {"LOCK k o PX -5", "negative"},
                 {"LOCK k o EX 1.5", "fractional"},
                 {"LOCK k o EX soon", "not an integer"},
                 {"LOCK k o PX 86400001", "--max-ttl"},
                 {"LOCK k o EX 9223372036854775807", "--max-ttl"},
                 {"LOCK k o EX 99999999999999999999", "--max-ttl"},
                 {"LOCK k o EX", "needs a value"},
                 {"LOCK k o EX 1 PX 1", "syntax error"},
                 {"LOCK k o SHARED LIMIT 2", "syntax error"},
                 {"LOCK k o TOKEN 1", "syntax error"},
                 {"LOCK k o BLOCK 1 TAKEOVER 1", "never waits"},
                 {"LOCK k o BLOCK -1", "BLOCK takes"},
                 {"LOCK k o LIMIT 0", "LIMIT takes"},
                 {"LOCK k o LIMIT 100001", "LIMIT takes"},
                 {"LOCK k o TAKEOVER 0", "TAKEOVER takes"},
                 {"LOCK k " + too_long, "owner is too long"},
                 {"LOCK k o LABEL " + too_long, "label is too long"},
                 {"LOCK " + std::string(4097, 'k') + " o", "key is too long"},
                 {"TOUCH k", "RENEW"},
                 {"TOUCH p:k p:o p:EX p:30", "RENEW"},
                 {"TOUCH k o EX 86401", "--max-ttl"},
                 {"UNLOCK k o TOKEN 9007199254740992", "TOKEN takes"},
                 {"ISLOCKED k o", "syntax error"},
                 {"REVOKE k FORCE", "syntax error"},
                 {"LOCKS LIMIT -1", "LIMIT takes"},
                 {"SCAN x", "invalid cursor"},
                 {"SCAN 0 COUNT 0", "COUNT takes"}});
  EXPECT_TRUE(client_a.call({"LOCK", "", "o"}).is_error_with("ERR", "key is empty"));
  EXPECT_TRUE(client_a.call({"LOCK", "k", ""}).is_error_with("ERR", "owner is empty"));
  EXPECT_EQ(client_a("INFO").get_info_field("total_grants"), "0");
}

TEST_P(RespVersionTest, RevokeWithTokenReleasesOnlyMatchingLease) {
  acquire_lock("stuck o");
  acquire_lock("fine o");
  EXPECT_EQ(client_a("REVOKE stuck NOW TOKEN {}",
                     client_a("LOCKS MATCH st*")[0].get_field("token").integer()),
            1);
  expect_replies(
      {{"MISLOCKED stuck fine", "[0, 1]"}, {"REVOKE stuck", "0"}, {"REVOKE fine TOKEN 1", "0"}});
}

TEST_P(RespVersionTest, RevokedLeaseIsHeldUntilDeadlineAndCannotBeRenewed) {
  const std::int64_t token = acquire_lock("k alice PX 100");
  expect_replies({{"REVOKE k", "1"},
                  {"TOUCH k alice", "0"},
                  {"MTOUCH alice KEYS 1 k", "[0]"},
                  {"LOCK k alice", "nil"}});
  server.advance(100ms);
  EXPECT_EQ(get_first_holder().get_field("revoked"), 1);
  EXPECT_EQ(client_a("ISLOCKED k TOKEN {}", token), 1);
  server.advance(1ms);
  EXPECT_GT(acquire_lock("k alice"), token);
}

TEST_P(RespVersionTest, OnlyFirstTakeoverSucceedsAndTouchReportsNewHolder) {
  const std::int64_t token = acquire_lock("k alice");
  const std::int64_t new_token = acquire_lock(std::format("k bob LABEL Bob TAKEOVER {}", token));
  EXPECT_GT(new_token, token);
  EXPECT_EQ(client_b("LOCK k carol TAKEOVER {}", token), "nil");
  EXPECT_EQ(client_b("LOCK k bob TAKEOVER {}", token), new_token);
  const Reply touch_reply = client_a("TOUCH k alice WITHINFO");
  EXPECT_EQ(touch_reply[0], 0);
  EXPECT_EQ(touch_reply[1].get_field("holders")[0].get_field("label"), "Bob");
}

TEST_P(RespVersionTest, UnrenewedSharedLeaseExpiresWhileOthersAreGranted) {
  const std::int64_t unrenewed_token = acquire_lock("k dead SHARED PX 100");
  for (int i = 1; i <= 5; ++i) {
    acquire_lock(std::format("k reader{} SHARED PX 100", i));
    server.advance(25ms);
    EXPECT_EQ(client_a("ISLOCKED k TOKEN {}", unrenewed_token), i < 5 ? 1 : 0);
  }
  EXPECT_EQ(client_a("LOCKINFO k").get_field("mode"), "shared");
  expect_replies({{"LOCK k writer", "nil"}, {"DBSIZE", "1"}, {"REVOKE k NOW", "4"}});
}

TEST_P(RespVersionTest, LimitIsEnforcedAndModeMismatchIsError) {
  acquire_lock("k one LIMIT 2");
  acquire_lock("k two LIMIT 2");
  const Reply before = client_a("LOCKINFO k");
  EXPECT_EQ(before.get_field("limit"), 2);
  expect_replies({{"LOCK k three LIMIT 2", "nil"}, {"LOCK k three SHARED", "nil"}});
  expect_errors({{"LOCK k three LIMIT 3 BLOCK 0", "others hold the key with LIMIT 2"},
                 {"LOCK k one LIMIT 3", "this owner holds"},
                 {"LOCK k one SHARED", "this owner holds"},
                 {"MLOCK one KEYS 2 other k", "this owner holds"}});
  EXPECT_EQ(client_a("LOCKINFO k"), before);
  expect_replies({{"ISLOCKED other", "0"}, {"UNLOCK k one", "1"}});
  acquire_lock("k three LIMIT 2");
}

TEST_P(RespVersionTest, MlockAcquiresAllKeysOrNone) {
  const Reply tokens = client_a("MLOCK alice PX 100 LABEL keys KEYS 3 x y x");
  EXPECT_EQ(tokens[0], tokens[2].integer());
  EXPECT_EQ(get_first_holder("y").get_field("label"), "keys");
  expect_replies({{"MLOCK bob KEYS 3 z y x", "nil"},
                  {"MISLOCKED x y z", "[1, 1, 0]"},
                  {"MTOUCH alice KEYS 2 z x EX 5", "[0, 1]"},
                  {"MUNLOCK bob KEYS 1 y", "[0]"},
                  {"MUNLOCK alice KEYS 3 y y z", "[1, 0, 0]"}});
  expect_errors({{"MLOCK o KEYS 0 z", "KEYS takes"},
                 {"MLOCK o KEYS 2 z", "KEYS takes"},
                 {"MLOCK o KEYS 1 z w", "syntax error"},
                 {"MLOCK o EX 1 LABEL l", "KEYS is missing"},
                 {"MLOCK o BLOCK 1 KEYS 1 z", "syntax error"},
                 {"MLOCK o KEYS 2 z " + std::string(4097, 'k'), "key is too long"},
                 {"MTOUCH alice EX 86401 KEYS 1 x", "--max-ttl"}});
  EXPECT_EQ(get_first_holder("x").get_field("ttl_ms"), 5000);
  EXPECT_EQ(client_a("DBSIZE"), 1);
}

TEST_F(CommandTest, SweeperExpiresLeaseOnTimeAtEveryTimerWheelLevel) {
  for (std::int64_t level_span_ms = 64; level_span_ms <= 1 << 24; level_span_ms *= 64) {
    for (const std::int64_t ttl_ms :
         {level_span_ms - 2, level_span_ms - 1, level_span_ms, level_span_ms + 1}) {
      client_a("LOCK k alice PX {}", ttl_ms);
      server.advance(Duration{ttl_ms});
      EXPECT_EQ(client_a("INFO leases").get_info_field("leases"), "1") << ttl_ms;
      server.advance(1ms);
      EXPECT_EQ(client_a("INFO leases").get_info_field("leases"), "0") << ttl_ms;
    }
  }
}

}  // namespace
}  // namespace holdfast::test
