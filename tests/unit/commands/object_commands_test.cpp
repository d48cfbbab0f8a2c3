// The behaviour of the commands on objects that a comparison with Redis cannot check.
#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

struct ObjectKind {
  // Returns a request that adds the members m`first_index`, ..., each padded to `member_size`.
  StringList make_insertion(std::size_t first_index, std::size_t count,
                            std::size_t member_size = 1) const {
    StringList request{insert_command, "k"};
    for (std::size_t index = first_index; index < first_index + count; ++index) {
      if (insert_command == "ZADD") request.emplace_back("1");
      request.push_back(std::format("{:x<{}}", std::format("m{}", index), member_size));
      if (insert_command == "HSET") request.emplace_back("1");
    }
    return request;
  }

  std::string insert_command;
  std::string size_command;
  std::string removal;  // of m0
};

struct ObjectKindTest : CommandTest, testing::WithParamInterface<ObjectKind> {
  Reply insert_members(std::size_t first_index, std::size_t count, std::size_t member_size = 1) {
    return client_a.call(GetParam().make_insertion(first_index, count, member_size));
  }
  Reply get_size() { return client_a("{} k", GetParam().size_command); }
  Reply remove_first_member() { return client_a("{}", GetParam().removal); }
};

INSTANTIATE_TEST_SUITE_P(EveryType, ObjectKindTest,
                         testing::Values(ObjectKind{"HSET", "HLEN", "HDEL k m0"},
                                         ObjectKind{"SADD", "SCARD", "SREM k m0"},
                                         ObjectKind{"ZADD", "ZCARD", "ZREM k m0"},
                                         ObjectKind{"RPUSH", "LLEN", "LREM k 1 m0"}),
                         [](const auto& test) { return test.param.insert_command; });

TEST_P(ObjectKindTest, InsertionAboveMemberLimitAddsNothing) {
  constexpr std::size_t batch_size = 4000;
  for (std::size_t index = 0; index < limits::max_object_members; index += batch_size) {
    ASSERT_TRUE(insert_members(index, batch_size).is_integer());
  }
  ASSERT_EQ(remove_first_member(), 1);
  EXPECT_TRUE(
      insert_members(limits::max_object_members, 2).is_error_with("ERR", "limit of 100000"));
  EXPECT_EQ(get_size(), 99'999);
  EXPECT_TRUE(insert_members(0, 1).is_integer());
}

TEST_P(ObjectKindTest, InsertionAboveByteLimitAddsNothing) {
  for (std::size_t index = 0; index < 8000; index += 1000) {
    ASSERT_TRUE(insert_members(index, 1000, limits::max_element_bytes).is_integer());
  }
  EXPECT_TRUE(insert_members(8000, 200, limits::max_element_bytes).is_error_with("ERR", "8 MiB"));
  EXPECT_EQ(get_size(), 8000);
}

TEST_P(ObjectKindTest, OversizedMemberRollsBackCommandAndScript) {
  StringList request = GetParam().make_insertion(0, 2);
  request.back() = std::string(limits::max_element_bytes + 1, '1');
  EXPECT_TRUE(client_a.call(request).is_error_with("ERR", "too long"));
  request.insert(request.begin(),
                 {"EVAL", "redis.call('set', 'other', 1) redis.pcall(unpack(ARGV))", "0"});
  EXPECT_TRUE(client_a.call(request).is_error_with("ERR", "too long"));
  EXPECT_EQ(client_a("DBSIZE"), 0);
}

TEST_P(ObjectKindTest, ObjectHoldsItsKeyUntilLastMemberIsRemoved) {
  insert_members(0, 1);
  EXPECT_EQ(client_a("ISLOCKED k"), 1);
  EXPECT_EQ(client_a("LOCK k alice"), "nil");
  EXPECT_EQ(client_a("LOCK k alice SHARED"), "nil");
  EXPECT_EQ(client_a("SET k alice NX"), "nil");
  client_b.send("LOCK k bob BLOCK 0");
  EXPECT_EQ(client_b.try_receive(), std::nullopt);
  EXPECT_EQ(remove_first_member(), 1);
  EXPECT_TRUE(client_b.receive().is_integer());
}

TEST_P(ObjectKindTest, LeasedKeyHasTheWrongType) {
  for (const char* options : {"", "SHARED"}) {
    ASSERT_TRUE(client_a("LOCK k alice {}", options).is_integer());
    EXPECT_TRUE(insert_members(0, 1).is_error_with("WRONGTYPE"));
    EXPECT_TRUE(get_size().is_error_with("WRONGTYPE"));
    EXPECT_TRUE(remove_first_member().is_error_with("WRONGTYPE"));
    EXPECT_EQ(client_a("UNLOCK k alice"), 1);
  }
}

TEST_P(ObjectKindTest, ObjectIsRevokedOnlyWithNow) {
  insert_members(0, 2);
  client_a("PEXPIRE k 100");
  EXPECT_TRUE(client_a("REVOKE k").is_error_with("ERR", "use REVOKE with NOW"));
  EXPECT_EQ(get_size(), 2);
  EXPECT_EQ(client_a("REVOKE k NOW"), 1);
  EXPECT_EQ(get_size(), 0);
  EXPECT_EQ(insert_members(0, 1), 1);
  EXPECT_EQ(client_a("PTTL k"), -1);
}

TEST_F(CommandTest, RangeByMemberIsRefusedEvenUnderPcall) {
  EXPECT_TRUE(client_a("ZRANGE k - + BYLEX").is_error_with("ERR", "BYLEX"));
  const char* script =
      "redis.call('zadd', 'k', 0, 'm') redis.pcall('zrange', 'k', '-', '+', 'bylex')";
  EXPECT_TRUE(client_a.call({"EVAL", script, "0"}).is_error_with("ERR", "BYLEX"));
  EXPECT_EQ(client_a("EXISTS k"), 0);
}

TEST_F(CommandTest, IntersectionAboveLookupLimitIsRefused) {
  ASSERT_EQ(client_a.call(ObjectKind{"SADD"}.make_insertion(0, 1000)), 1000);
  const std::size_t input_count = limits::max_intersection_lookups / 1000 + 1;
  StringList request{"ZINTERSTORE", "result", std::to_string(input_count)};
  request.resize(request.size() + input_count, "k");
  EXPECT_TRUE(client_a.call(request).is_error_with("ERR", "limit of 200000"));
  client_a("SADD small m7");
  request.back() = "small";
  EXPECT_EQ(client_a.call(request), 1);
}

TEST_F(CommandTest, StoringUnchangedIntersectionKeepsTheToken) {
  const auto get_token = [&] {
    return client_a("LOCKINFO k").get_field("holders")[0].get_field("token");
  };
  client_a("ZADD k 1 a 2 b");
  client_a("ZADD deadlines 100 b 200 c");
  const Reply token = get_token();
  EXPECT_EQ(client_a("ZINTERSTORE k 2 k deadlines WEIGHTS 1 0"), 1);
  EXPECT_EQ(client_a("ZRANGE k 0 -1 WITHSCORES"), "[b, 2]");
  EXPECT_EQ(get_token(), token);
}

TEST_F(CommandTest, CommandsWithCountedOrTrailingArgumentsReportTheirKeys) {
  EXPECT_EQ(client_a("COMMAND GETKEYS ZINTERSTORE d 2 a b WEIGHTS 1 2"), "[d, a, b]");
  EXPECT_EQ(client_a("COMMAND GETKEYS ZINTER 2 a b WITHSCORES"), "[a, b]");
  EXPECT_EQ(client_a("COMMAND GETKEYS BLPOP a b 0"), "[a, b]");
  EXPECT_EQ(client_a("COMMAND INFO BLPOP")[0][4], -2);
}

// The comparison with Redis does not distinguish RESP2's two kinds of null.
TEST_F(CommandTest, AbsentArraysAndStringsHaveTheirOwnNulls) {
  for (const char* request : {"LPOP k 1", "ZRANK k m WITHSCORE", "LPOP k", "ZRANK k m"}) {
    client_a.send("{}", request);
  }
  EXPECT_EQ(client_a.transport->take_output(), "*-1\r\n*-1\r\n$-1\r\n$-1\r\n");
}

}  // namespace
}  // namespace holdfast::test
