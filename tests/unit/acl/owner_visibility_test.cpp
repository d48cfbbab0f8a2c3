// The user `wiki` does not have @force, and `ops` does.
#include "tests/unit/acl/fixture.hpp"

namespace holdfast::test {
namespace {

struct OwnerVisibilityTest : AclTest {
  OwnerVisibilityTest() { ops("LOCK wiki:a secret EX 60"); }

  static std::string get_owner(const Reply& info, std::size_t index = 0) {
    return info.get_field("holders")[index].get_field("owner").text;
  }
  void expect_digest(const Reply& reply) const {
    EXPECT_THAT(reply.to_string(), testing::HasSubstr(digest));
    EXPECT_THAT(reply.to_string(), testing::Not(testing::HasSubstr("secret")));
  }

  const std::string digest = server.state.owner_hasher.compute_digest("secret");
};

TEST_F(OwnerVisibilityTest, ScriptReleasesWithoutForceOnlyIfItsArgumentsNameOwner) {
  for (const char* call : {"'del',KEYS[1]", "'delex',KEYS[1]", "'pexpire',KEYS[1],1"}) {
    ops("LOCK wiki:a secret EX 60");
    EXPECT_TRUE(wiki("EVAL return(redis.call({})) 1 wiki:a other", call).is_error_with("NOPERM"));
    EXPECT_EQ(wiki("EVAL return(redis.call({})) 1 wiki:a secret", call), 1) << call;
  }
  EXPECT_EQ(ops("INFO").get_info_field("total_forced_releases"), "0");
}

TEST_F(OwnerVisibilityTest, EveryReplyShowsDigestUnlessUserHasForce) {
  for (const char* request :
       {"LOCK wiki:a me WITHINFO", "TOUCH wiki:a me WITHINFO", "RENEW wiki:a me WITHINFO",
        "LOCKINFO wiki:a", "LOCKS", "GET wiki:a", "MGET wiki:b wiki:a", "GETRANGE wiki:a 0 -1",
        "SET wiki:a me NX GET", "SET wiki:a me IFEQ secre GET"}) {
    SCOPED_TRACE(request);
    expect_digest(wiki("{}", request));
    EXPECT_THAT(ops("{}", request).to_string(), testing::HasSubstr("secret"));

    wiki("MULTI");
    wiki("{}", request);
    expect_digest(wiki("EXEC"));
    if (request == std::string_view("LOCKS")) continue;
    expect_digest(wiki("EVAL return(redis.call(unpack(ARGV))) 2 wiki:a wiki:b {}", request));
  }
  EXPECT_EQ(wiki("GETRANGE wiki:a 0 0"), digest);
  EXPECT_EQ(wiki("GETRANGE wiki:a 6 6"), digest) << "the reply must not reveal the owner's size";
}

TEST_F(OwnerVisibilityTest, RequestSeesOwnerThatItNamed) {
  EXPECT_EQ(get_owner(wiki("LOCK wiki:a secret WITHINFO")[1]), "secret");
  EXPECT_EQ(get_owner(wiki("TOUCH wiki:a secret WITHINFO")[1]), "secret");
  EXPECT_EQ(wiki("SET wiki:a secret NX GET"), "secret");
  EXPECT_EQ(wiki("SET wiki:a me IFNE secret GET"), "secret");
  EXPECT_EQ(wiki("GET wiki:a"), digest) << "naming an owner applies to one request";
}

TEST_F(OwnerVisibilityTest, KeyOrLabelThatEqualsOwnerDoesNotNameIt) {
  ops("LOCK wiki:b wiki:b");
  EXPECT_NE(wiki("GET wiki:b"), "wiki:b");
  EXPECT_NE(wiki("EVAL return(redis.call('get',KEYS[1])) 1 wiki:b"), "wiki:b");
  EXPECT_EQ(get_owner(wiki("LOCK wiki:a me LABEL secret WITHINFO")[1]), digest);
}

TEST_F(OwnerVisibilityTest, SharedHolderSeesOnlyItsOwnOwner) {
  wiki("LOCK wiki:b secret SHARED");
  const Reply info = wiki("LOCK wiki:b me SHARED WITHINFO")[1];
  EXPECT_EQ(get_owner(info, 0), digest);
  EXPECT_EQ(get_owner(info, 1), "me");
}

TEST_F(OwnerVisibilityTest, WaiterSeesDigestOnTimeout) {
  wiki.send("LOCK wiki:a me BLOCK 10 WITHINFO");
  server.advance(11ms);
  expect_digest(wiki.receive());
}

TEST_F(OwnerVisibilityTest, WaitersGrantedTogetherEachSeeTheirOwnView) {
  wiki.send("LOCK wiki:a first SHARED BLOCK 0 WITHINFO");
  ops.send("LOCK wiki:a second SHARED BLOCK 0 WITHINFO");
  connect_as("ops")("UNLOCK wiki:a secret");
  const Reply restricted_info = wiki.receive()[1];
  EXPECT_EQ(get_owner(restricted_info, 0), "first");
  EXPECT_EQ(get_owner(restricted_info, 1), server.state.owner_hasher.compute_digest("second"));
  EXPECT_EQ(get_owner(ops.receive()[1], 0), "first");
}

TEST_F(OwnerVisibilityTest, WaiterThatLosesForceOnReloadSeesDigest) {
  load_acl("on >pw ~wiki:* +@all");
  wiki.send("LOCK wiki:a me BLOCK 10 WITHINFO");
  load_acl(wiki_rules);
  server.advance(11ms);
  expect_digest(wiki.receive());
}

TEST_F(OwnerVisibilityTest, ScriptSeesOnlyOwnersThatEqualAnArgument) {
  const auto run_script = [&](const char* script, const char* argument) {
    return wiki.call({"EVAL", script, "1", "wiki:a", "zzz", argument, "aaa"});
  };
  const char* read = "return redis.call('get', KEYS[1])";
  EXPECT_EQ(run_script(read, "secret"), "secret");
  for (const char* guess : {"secre", "secret2", "SECRET", ""}) {
    EXPECT_EQ(run_script(read, guess), digest) << guess;
  }
  EXPECT_EQ(run_script("ARGV[1] = 'secret' return redis.call('get', KEYS[1])", "x"), digest);
  EXPECT_EQ(run_script("return redis.call('getrange', KEYS[1], 0, 2)", "secret"), "sec");
  expect_digest(run_script("error(redis.call('get', KEYS[1]))", "x"));

  const char* release_read_owner =
      "return redis.call('unlock', KEYS[1], redis.call('get', KEYS[1]))";
  EXPECT_EQ(run_script(release_read_owner, "x"), 0);
  const char* renew =
      "if redis.call('get', KEYS[1]) ~= ARGV[2] then return 0 end "
      "return redis.call('expire', KEYS[1], 90)";
  EXPECT_EQ(run_script(renew, "secret"), 1);
  EXPECT_EQ(ops("TTL wiki:a"), 90);
}

TEST_F(OwnerVisibilityTest, StringKeyShowsItsValue) {
  ops("SET wiki:b value PX 1000");
  EXPECT_EQ(wiki("GET wiki:b"), "value");
  EXPECT_EQ(wiki("GETRANGE wiki:b 0 2"), "val");
  EXPECT_EQ(get_owner(wiki("LOCKINFO wiki:b")), "value");
  EXPECT_EQ(wiki("LOCKS MATCH wiki:b")[0].get_field("owner"), "value");
}

TEST_F(OwnerVisibilityTest, DigestNeverWorksAsOwner) {
  EXPECT_EQ(wiki("UNLOCK wiki:a {}", digest), 0);
  EXPECT_EQ(wiki("MUNLOCK {} KEYS 1 wiki:a", digest), "[0]");
  EXPECT_EQ(wiki("TOUCH wiki:a {}", digest), 0);
  EXPECT_EQ(wiki("DELIFEQ wiki:a {}", digest), 0);
  EXPECT_EQ(wiki("SET wiki:a me IFEQ {}", digest), "nil");
  for (const char* request : {"LOCK wiki:a", "LOCK wiki:b", "SET wiki:b"}) {
    EXPECT_TRUE(wiki("{} {}", request, digest).is_error_with("ERR", "reserved")) << request;
  }
  EXPECT_EQ(ops("MGET wiki:a wiki:b"), "[secret, nil]");
}

TEST_F(OwnerVisibilityTest, DigestDependsOnOwnerAndOnServerSecret) {
  EXPECT_THAT(digest, testing::MatchesRegex("<digest:[0-9a-f]{32}>"));
  EXPECT_NE(server.state.owner_hasher.compute_digest("secret2"), digest);
  EXPECT_NE(OwnerHasher().compute_digest("secret"), digest);
}

}  // namespace
}  // namespace holdfast::test
