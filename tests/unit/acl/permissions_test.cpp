#include "tests/unit/acl/fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(AclTest, UnauthenticatedClientCanRunOnlyPreAuthCommands) {
  TestClient& client = server.connect();
  for (const Command& command : get_command_registry().commands()) {
    if (command.has(flag::before_auth)) continue;
    std::string name(command.name);
    std::ranges::replace(name, '|', ' ');
    StringList arguments = split_arguments(name);
    arguments.resize(std::max<std::size_t>(arguments.size(), std::abs(command.arity)), "1");
    // As in Redis, an unknown subcommand is reported first, like an unknown command.
    const char* error =
        command.subcommands.empty() || arguments.size() == 1 ? "NOAUTH" : "ERR unknown subcommand";
    EXPECT_TRUE(client.call(arguments).is_error_with(error)) << name;
  }
  EXPECT_TRUE(client("HELLO 3").is_error_with("NOAUTH"));
  const auto call_with_delay = [&](std::string_view line) {
    client.send("{}", line);
    server.advance(limits::login_delay);
    return client.receive();
  };
  EXPECT_TRUE(call_with_delay("AUTH pw").is_error_with("WRONGPASS"));
  EXPECT_EQ(call_with_delay("AUTH wiki wrong"), call_with_delay("AUTH nobody pw"));
  EXPECT_EQ(client("HELLO 3 AUTH wiki pw").get_field("proto"), 3);
  EXPECT_TRUE(call_with_delay("AUTH ops wrong").is_error_with("WRONGPASS"));
  EXPECT_EQ(client("ACL WHOAMI"), "wiki");
  EXPECT_EQ(client("RESET"), "RESET");
  EXPECT_TRUE(client("PING").is_error_with("NOAUTH"));
}

TEST_F(AclTest, UnauthenticatedClientHasTimeoutAndRequestSizeLimit) {
  TestClient& unauthenticated_client = server.connect();
  server.run_until_idle();
  server.advance(limits::authentication_timeout - 1ms);
  EXPECT_TRUE(unauthenticated_client("PING").is_error_with("NOAUTH"));
  server.advance(1ms);
  EXPECT_TRUE(unauthenticated_client.receive().is_error_with("NOAUTH", "within 10 s"));
  EXPECT_TRUE(unauthenticated_client.is_closed());
  EXPECT_FALSE(wiki.is_closed());

  const std::string large_argument(limits::max_unauthenticated_request_bytes, 'x');
  EXPECT_TRUE(
      server.connect().call({"ECHO", large_argument}).is_error_with("ERR Protocol error", "AUTH"));
  TestClient& pipelining_client = server.connect();
  pipelining_client.send_bytes(encode_request({"AUTH", "ops", "pw"}) +
                               encode_request({"ECHO", large_argument}));
  EXPECT_EQ(pipelining_client.receive(), "OK");
  EXPECT_EQ(pipelining_client.receive().text, large_argument);
}

TEST_F(AclTest, KeyPatternsApplyToEveryKeyArgument) {
  for (const char* line :
       {"LOCK other o", "TOUCH other o", "LOCKINFO other", "MLOCK o LABEL KEYS KEYS 2 wiki:a other",
        "MTOUCH o KEYS 2 wiki:a other", "MUNLOCK o KEYS 1 other", "MISLOCKED wiki:a other",
        "MSET wiki:a o other o", "MGET wiki:a other", "DEL wiki:a other", "EXPIRE other 1",
        "EVAL return 2 wiki:a other", "SUBSCRIBE __keyspace@0__:other"}) {
    EXPECT_TRUE(wiki("{}", line).is_error_with("NOPERM", "other")) << line;
  }
  EXPECT_TRUE(
      wiki.call({"EVAL", "return redis.call('SET', 'other', 'o')", "1", "wiki:a"}).is_error());
  wiki("MULTI");
  wiki("LOCK wiki:a o");
  EXPECT_TRUE(wiki("LOCK other o").is_error_with("NOPERM"));
  EXPECT_TRUE(wiki("EXEC").is_error_with("EXECABORT"));
  EXPECT_EQ(ops("DBSIZE"), 0);
}

TEST_F(AclTest, ScriptRunsWithCallersCommandPermissions) {
  load_acl("on >pw ~wiki:* +eval +get");
  const auto run_script = [&](const char* script) {
    return wiki.call({"EVAL", script, "1", "wiki:a"});
  };
  EXPECT_EQ(run_script("return redis.call('GET', KEYS[1])"), "nil");
  EXPECT_TRUE(
      run_script("return redis.call('SET', KEYS[1], 'o')").is_error_with("", "no permissions"));
  EXPECT_EQ(ops("DBSIZE"), 0);
}

TEST_F(AclTest, KeyPatternsFilterListingsPurgesAndEvents) {
  load_acl("on >pw ~wiki:* &* +@all");
  TestClient& subscriber = connect_as("wiki");
  subscriber("PSUBSCRIBE *");
  ops("MLOCK o KEYS 3 other x__:wiki:a wiki:a");
  EXPECT_EQ(subscriber.receive(), "[pmessage, *, __keyspace@0__:wiki:a, granted]");
  EXPECT_EQ(subscriber.receive(), "[pmessage, *, __keyevent@0__:granted, wiki:a]");
  EXPECT_FALSE(subscriber.try_receive());

  EXPECT_EQ(wiki("KEYS *"), "[wiki:a]");
  EXPECT_EQ(wiki("SCAN 0 COUNT 1000"), "[0, [wiki:a]]");
  EXPECT_EQ(wiki("LOCKS").elements.size(), 1);
  EXPECT_EQ(wiki("PURGE MATCH * FORCE"), 1);
  EXPECT_EQ(ops("MISLOCKED other wiki:a"), "[1, 0]");
}

TEST_F(AclTest, ForcedReleaseRequiresForceCategory) {
  const std::int64_t token = ops("LOCK wiki:a holder EX 60").integer();
  for (const char* line :
       {"REVOKE wiki:a", "PURGE MATCH * FORCE", "DEL wiki:a", "UNLINK wiki:b wiki:a",
        "DELEX wiki:a", "DELEX wiki:a IFNE me", "SET wiki:a me", "SET wiki:a me IFNE me",
        "MSET wiki:b me wiki:a me", "EXPIRE wiki:a 1", "PEXPIRE wiki:a 0",
        "EVAL return(redis.call('DEL',KEYS[1])) 1 wiki:a"}) {
    EXPECT_TRUE(wiki("{}", line).is_error_with("", "no permissions")) << line;
  }
  EXPECT_TRUE(wiki("LOCK wiki:a me TAKEOVER {}", token).is_error_with("NOPERM", "@force"));
  EXPECT_EQ(ops("ISLOCKED wiki:a TOKEN {}", token), 1);
  EXPECT_EQ(ops("TTL wiki:a"), 60);
  EXPECT_EQ(ops("DBSIZE"), 1);

  // The commands that Redis lock libraries use do not require the @force permission.
  EXPECT_EQ(wiki("SET wiki:b me NX PX 1000"), "OK");
  EXPECT_EQ(wiki("DEL wiki:b"), 1);
  EXPECT_EQ(wiki("DELIFEQ wiki:a holder"), 1);
}

TEST_F(AclTest, ReloadAppliesToOpenConnectionsAndQueuedCommands) {
  wiki("MULTI");
  wiki("LOCK wiki:a o");
  load_acl("on >pw >next ~blog:* +@all");
  EXPECT_TRUE(wiki("EXEC")[0].is_error_with("NOPERM"));
  EXPECT_TRUE(wiki("LOCK blog:a o").is_integer());
}

TEST_F(AclTest, ReloadClosesConnectionsWithRevokedCredentials) {
  load_acl(wiki_rules, "user default on nopass +@all");
  TestClient& anonymous = server.connect();
  EXPECT_EQ(anonymous("PING"), "PONG");
  wiki("LOCK wiki:a o");

  load_acl("on >next ~* +@all", "user default on >pw +@all");
  EXPECT_TRUE(anonymous.is_closed());
  EXPECT_TRUE(wiki.is_closed());
  EXPECT_EQ(ops("GET wiki:a"), "o");
}

TEST_F(AclTest, ReloadDisconnectsBlockedPopThatLostAccessToAnyKey) {
  wiki.send("BLPOP wiki:a wiki:b 0");
  load_acl("on >pw ~wiki:a ~wiki:b +@all");
  EXPECT_FALSE(wiki.is_closed());
  load_acl("on >pw ~wiki:a +@all");
  EXPECT_TRUE(wiki.is_closed());
  ops("RPUSH wiki:b element");
  EXPECT_EQ(ops("LLEN wiki:b"), 1);
}

TEST_F(AclTest, ReloadDisconnectsWaiterThatLostKeyAccess) {
  ops("LOCK wiki:a holder");
  wiki.send("LOCK wiki:a waiter BLOCK 0");
  load_acl("on >pw ~blog:* +@all");
  EXPECT_TRUE(wiki.is_closed());
  ops("UNLOCK wiki:a holder");
  EXPECT_EQ(ops("ISLOCKED wiki:a"), 0);
}

}  // namespace
}  // namespace holdfast::test
