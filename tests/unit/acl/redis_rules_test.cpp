// The meaning of rules that were written for Redis. tests/differential compares it with Redis.
#include "tests/unit/acl/fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(AclTest, CommandRulesHaveTheirRedisMeaning) {
  struct Case {
    const char* rules;
    const char* request;
    bool is_allowed;
  };
  for (const auto& [rules, request, is_allowed] : std::initializer_list<Case>{
           {"+@all -@keyspace", "DEL k", false},
           {"+@all -@dangerous", "KEYS *", false},
           {"+@all -@dangerous", "INFO", false},
           {"+@all -@dangerous +info +role", "ROLE", true},
           {"+@write", "EVAL return 0", false},
           {"+set +get +@keyspace", "DEL k", true},
           {"+@all -@write", "REVOKE k", false},
           {"+@all -@keyspace", "REVOKE k", false},
           {"+@all -@admin", "REVOKE k", false},
           {"+@all -@admin +@force", "REVOKE k", true},
           {"+@all -@fast -@slow", "REVOKE k", false},
           {"+@all -@fast -@slow", "MLOCK o KEYS 1 k", false},
           {"+@all -@blocking", "LOCK k o BLOCK 1", false},
           {"+@blocking", "LOCK k o", false},
           {"+@read", "TOUCH k o", false},
           {"+@all -keys -scan", "LOCKS", false},
           {"+scan", "LOCKS", false},
           {"+@lease +@connection", "CLIENT LIST", false},
           {"+@lease +@connection", "SENTINEL MASTERS", true},
           {"+@all -flushall", "PURGE MATCH * FORCE", false},
           {"+@all -flushdb +@force", "PURGE MATCH * FORCE", false},
           {"+@all -flushall", "PURGE", true},
           {"+@all -flushall +purge", "PURGE MATCH * FORCE", true},
           {"+purge +@force", "PURGE MATCH * FORCE", true},
           {"+@keyspace", "PURGE MATCH * FORCE", false},
           {"+select|0", "SELECT 0", true},
           {"+select|0", "SELECT 1", false},
           {"+select|0 -@connection", "SELECT 0", false},
           {"+hset +@hash +json.set +debug|sleep +config|set", "CONFIG GET port", false}}) {
    load_acl(std::format("on >pw ~* {}", rules));
    EXPECT_EQ(!wiki("{}", request).is_error_with("NOPERM"), is_allowed) << rules << ": " << request;
  }
}

TEST_F(AclTest, KeyspaceCategoryDoesNotReleaseLockLeases) {
  load_acl("on >pw ~* +set +get +@keyspace");
  ops("LOCK k holder");
  EXPECT_TRUE(wiki("DEL k").is_error_with("NOPERM", "@force"));
}

TEST_F(AclTest, ReadOnlyPatternAllowsNoChange) {
  load_acl("on >pw %R~k* &* +@all");
  ops("MLOCK o KEYS 2 k other");
  EXPECT_EQ(wiki("ISLOCKED k"), 1);
  EXPECT_EQ(wiki("KEYS *"), "[k]");
  for (const char* line : {"LOCK k2 o", "TOUCH k o", "UNLOCK k o", "REVOKE k", "DEL k"}) {
    EXPECT_TRUE(wiki("{}", line).is_error_with("NOPERM")) << line;
  }
  EXPECT_EQ(wiki("PURGE MATCH * FORCE"), 0);
}

TEST_F(AclTest, WriteOnlyPatternRevealsNoValue) {
  load_acl("on >pw %W~k &* +@all");
  EXPECT_EQ(wiki("SET k v NX"), "OK");
  for (const char* line : {"GET k", "SET k v GET", "SET k v IFEQ v", "LOCK k o WITHINFO",
                           "LOCKINFO k", "SUBSCRIBE __keyspace@0__:k"}) {
    EXPECT_TRUE(wiki("{}", line).is_error_with("NOPERM")) << line;
  }
  EXPECT_EQ(wiki("KEYS *"), "[]");
}

TEST_F(AclTest, ChannelPatternsRestrictSubscriptionsAlsoAfterReload) {
  load_acl("on >pw ~* &__keyspace@0__:a* +@all");
  EXPECT_TRUE(wiki("SUBSCRIBE __keyspace@0__:b").is_error_with("NOPERM"));
  EXPECT_TRUE(wiki("PSUBSCRIBE *").is_error_with("NOPERM"));
  EXPECT_FALSE(wiki("PSUBSCRIBE __keyspace@0__:a*").is_error());
  load_acl("on >pw ~* &__keyspace@0__:a* &other +@all");
  ops("LOCK a o");
  EXPECT_EQ(wiki.receive(), "[pmessage, __keyspace@0__:a*, __keyspace@0__:a, granted]");
  load_acl("on >pw ~* &other +@all");
  EXPECT_TRUE(wiki.is_closed());
}

}  // namespace
}  // namespace holdfast::test
