// Tests the handshake, MULTI and the introspection commands.
#include <format>

#include "tests/unit/commands/resp_version_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_P(RespVersionTest, HelloReturnsServerPropertiesAndSetsClientName) {
  const Reply hello = client_a("HELLO {} AUTH default any SETNAME web", GetParam());
  EXPECT_EQ(hello.type, get_aggregate_type('%'));
  EXPECT_EQ(hello.get_field("proto"), GetParam());
  EXPECT_EQ(hello.get_field("id"), client_a("CLIENT ID").integer());
  EXPECT_EQ(hello.get_field("version"), client_a("INFO").get_info_field("redis_version"));
  EXPECT_EQ(hello.get_field("role"), "master");
  EXPECT_TRUE(client_a("HELLO 4").is_error_with("NOPROTO"));
  client_a.send("HELLO {} SETNAME x AUTH nobody x", 5 - GetParam());
  server.advance(limits::login_delay);
  EXPECT_TRUE(client_a.receive().is_error_with("WRONGPASS"));
  EXPECT_EQ(client_a("HELLO"), hello);
  EXPECT_EQ(client_a("CLIENT GETNAME"), "web");
}

TEST_P(RespVersionTest, HandshakeCommandsReplyAndValidateArguments) {
  expect_replies({{"PING", "PONG"},
                  {"PING hi", "hi"},
                  {"ECHO hi", "hi"},
                  {"CLIENT GETNAME", "nil"},
                  {"client setname web", "OK"},
                  {"CLIENT SETINFO LIB-NAME redis-py", "OK"},
                  {"CONFIG GET nothing", "[]"}});
  expect_errors({{"NOSUCH secret", "unknown command 'NOSUCH'"},
                 {"CLIENT MAINT_NOTIFICATIONS ON", "unknown subcommand"},
                 {"CLIENT SETINFO colour red", "Unrecognized option"},
                 {"CLIENT SETNAME caf\xc3\xa9", "special characters"},
                 {"CLIENT SETNAME " + std::string(257, 'n'), "too long"},
                 {"HELLO three", "not an integer"},
                 {"HELLO 3 SETNAME", "syntax error"},
                 {"AUTH secret", "without any password"},
                 {"PING a b", "wrong number"},
                 {"SELECT 16", "out of range"},
                 {"SELECT -1", "out of range"}});
  EXPECT_EQ(client_a("QUIT"), "OK");
  EXPECT_TRUE(client_a.is_closed());
}

TEST_P(RespVersionTest, ClientInputInErrorIsEscapedAndTruncated) {
  const Reply error = client_a.call({"a\r\n\x1b" + std::string(1000, 'x')});
  EXPECT_TRUE(error.is_error_with("ERR unknown command", R"('a\x0d\x0a\x1bxxx)"));
  EXPECT_LT(error.text.size(), 120U);
}

TEST_P(RespVersionTest, ResetRestoresInitialConnectionState) {
  acquire_lock("k o");
  for (const char* request : {"SELECT 1", "CLIENT SETNAME n", "SUBSCRIBE c", "MULTI"}) {
    client_a("{}", request);
  }
  expect_replies({{"RESET", "RESET"}, {"CLIENT GETNAME", "nil"}, {"ISLOCKED k", "1"}});
  EXPECT_EQ(client_a("HELLO").get_field("proto"), 2);
}

TEST_P(RespVersionTest, ExecDoesNotBlockAndContinuesAfterError) {
  acquire_lock("k alice");
  client_a("MULTI");
  for (const char* request : {"LOCK k bob BLOCK 0", "LOCK k bob EX 0", "UNLOCK k alice", "SELECT 1",
                              "MLOCK bob KEYS 2 k j"}) {
    EXPECT_EQ(client_a("{}", request), "QUEUED");
  }
  EXPECT_EQ(client_b("ISLOCKED k"), 1);
  const Reply replies = client_a("EXEC");
  EXPECT_EQ(replies[0], "nil");
  EXPECT_TRUE(replies[1].is_error());
  EXPECT_EQ(replies[4][1], get_first_holder("j").get_field("token"));
  EXPECT_EQ(client_b("MISLOCKED k j"), "[0, 0]");
}

TEST_P(RespVersionTest, AllShardCommandsRunInsideMultiWithExpiredLeases) {
  for (int i = 0; i < 1500; ++i) acquire_lock(std::format("old{} o PX 1", i));
  acquire_lock("k o");
  server.clock.advance(2ms);
  for (const char* request :
       {"MULTI", "PURGE", "DBSIZE", "SCAN 0", "PURGE MATCH * FORCE", "LOCKS"}) {
    client_a("{}", request);
  }
  EXPECT_EQ(client_a("EXEC"), "[1500, 1, [0, [k]], 1, []]");
}

TEST_P(RespVersionTest, AbortedOrDiscardedTransactionExecutesNothing) {
  expect_errors({{"EXEC", "without MULTI"}, {"DISCARD", "without MULTI"}});
  for (const char* invalid_request :
       {"NOSUCH", "LOCK k", "SUBSCRIBE c", "CLIENT NOSUCH", "COMMAND NOSUCH", "DISCARD x"}) {
    expect_replies({{"MULTI", "OK"}, {"LOCK k o", "QUEUED"}});
    EXPECT_TRUE(client_a("{}", invalid_request).is_error());
    EXPECT_TRUE(client_a("EXEC").is_error_with("EXECABORT"));
  }
  expect_replies({{"MULTI", "OK"},
                  {"MULTI", "ERR MULTI calls can not be nested"},
                  {"LOCK k o", "QUEUED"},
                  {"DISCARD", "OK"},
                  {"MULTI", "OK"},
                  {"EXEC", "[]"},
                  {"ISLOCKED k", "0"}});
}

TEST_P(RespVersionTest, CommandDescribesEveryRegisteredCommand) {
  const Reply commands = client_a("COMMAND");
  const Reply docs = client_a("COMMAND DOCS");
  EXPECT_EQ(client_a("COMMAND COUNT"), std::ssize(commands.elements));
  for (const Reply& command : commands.elements) {
    EXPECT_EQ(client_a("COMMAND INFO {}", command[0].text)[0], command);
    EXPECT_NE(docs.get_field(command[0].text).get_field("summary"), "");
  }
  const Reply info = client_a("COMMAND INFO LOCK nosuch client|id");
  EXPECT_TRUE(info[0].to_string().starts_with("[lock, -3, [write, blocking], 1, 1, 1,"));
  EXPECT_EQ(info[1], "nil");
  EXPECT_EQ(info[2][0], "client|id");
  expect_replies({{"COMMAND GETKEYS LOCK k o", "[k]"},
                  {"COMMAND GETKEYS MLOCK o LABEL keys KEYS 2 x y", "[x, y]"},
                  {"COMMAND DOCS nosuch", "[]"}});
  expect_errors({{"COMMAND GETKEYS PING", "no key"},
                 {"COMMAND GETKEYS LOCK", "number of arguments"},
                 {"COMMAND GETKEYS NOSUCH", "Invalid command"},
                 {"COMMAND NOSUCH", "unknown subcommand"}});
}

TEST_P(RespVersionTest, CommandDocsReturnsArgumentTree) {
  const Reply arguments = client_a("COMMAND DOCS mtouch")[1].get_field("arguments");
  EXPECT_EQ(arguments,
            "[[name, owner, type, string], [name, seconds, type, oneof, flags, [optional], "
            "arguments, [[name, seconds, type, integer, token, EX], [name, milliseconds, type, "
            "integer, token, PX]]], [name, numkeys, type, integer, token, KEYS], "
            "[name, key, type, key, flags, [multiple]]]");
  EXPECT_EQ(arguments[1].get_field("flags")[0].type, '+');
}

TEST_P(RespVersionTest, InfoReportsLeaseAndCommandStatistics) {
  for (const char* request : {"LOCK k o SHARED", "LOCK k p", "LOCK k", "LOCK j o PX 1", "REVOKE k",
                              "LOCK i o", "UNLOCK i o", "LOCK h o", "REVOKE h NOW"}) {
    client_a("{}", request);
  }
  send_blocking_request("LOCK k w BLOCK 0");
  server.advance(2ms);
  const Reply info = client_a("INFO all");
  for (const char* field_name :
       {"leases", "leases_shared", "leases_revoked", "waiters", "blocked_clients", "total_refusals",
        "total_releases", "total_expiries", "total_forced_releases", "total_error_replies"}) {
    EXPECT_EQ(info.get_info_field(field_name), "1") << field_name;
  }
  EXPECT_EQ(info.get_info_field("total_grants"), "4");
  EXPECT_EQ(info.get_info_field("db0"), "keys=1,expires=1,avg_ttl=0");
  EXPECT_EQ(info.get_info_field("errorstat_ERR"), "count=1");
  EXPECT_TRUE(info.get_info_field("cmdstat_lock").starts_with("calls=6,"));
  EXPECT_TRUE(client_a("INFO CLUSTER").text.ends_with("# Cluster\r\ncluster_enabled:0\r\n"));
}

TEST_P(RespVersionTest, RejectedExecEndsTheTransactionAndItsWatch) {
  constexpr std::string_view error =
      "EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command";
  expect_replies({{"WATCH w", "OK"},
                  {"MULTI", "OK"},
                  {"LOCK k o", "QUEUED"},
                  {"EXEC x", error},
                  {"PING", "PONG"},
                  {"ISLOCKED k", "0"},
                  {"SET w v PX 100", "OK"},
                  {"MULTI", "OK"},
                  {"EXEC", "[]"},
                  {"EXEC x", error}});
}

TEST_P(RespVersionTest, ConfigSetAcceptsOnlyEventClasses) {
  expect_replies({{"CONFIG SET Notify-Keyspace-Events Ex", "OK"},
                  {"CONFIG GET notify-*", "[notify-keyspace-events, AKE]"}});
  EXPECT_EQ(client_a.call({"CONFIG", "SET", "notify-keyspace-events", ""}), "OK");
  expect_errors({{"CONFIG SET notify-keyspace-events yes", "invalid event class in 'yes'"},
                 {"CONFIG SET notify-keyspace-events E x", "wrong number of arguments"},
                 {"CONFIG SET notify-keyspace-events E appendonly no", "not 'appendonly'"}});
}

// Redisson tests for this text, and then does not count on replicas.
TEST_P(RespVersionTest, WaitAndWaitaofAreUnknown) {
  expect_errors({{"WAIT 0 0", "ERR unknown command"}, {"WAITAOF 0 0 0", "ERR unknown command"}});
}

TEST(Settings, ControlTtlsAndAppearInConfigGet) {
  TestServer server({.settings = {.default_ttl = 2s,
                                  .max_ttl = 3s,
                                  .max_memory = limits::mib,
                                  .config = {{"save", ""}, {"port", "1"}}}});
  TestClient& client = server.connect();
  EXPECT_EQ(client("LOCK k o WITHINFO")[1].get_field("free_in_ms"), 2000);
  EXPECT_TRUE(client("LOCK k o PX 3001").is_error_with("ERR", "--max-ttl, which is 3s"));
  EXPECT_EQ(client("CONFIG GET P* port"), "[port, 1]");
}

}  // namespace
}  // namespace holdfast::test
