#include <format>

#include <gmock/gmock.h>

#include "server/dispatch/admission.hpp"
#include "server/dispatch/categories.hpp"
#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

// Every user has 1 MiB. `alice` and `default` also have two connections, and `ops` has 64 MiB.
struct QuotaTest : testing::Test {
  QuotaTest() { load_users(""); }

  void load_users(std::string_view extra_line) {
    server.state.users.replace(parse_acl_file(
        std::format("user alice on >pw ~* &* +@all -@admin\nuser bob on >pw ~* &* +@all\n"
                    "user ops on >pw ~* &* +@all\n{}",
                    extra_line),
        make_rule_names(get_command_registry())));
    server.queues.revalidate_all();
    server.run_until_idle();
  }
  TestClient& connect_as(std::string_view user_name) {
    TestClient& client = server.connect();
    EXPECT_EQ(client("AUTH {} pw", user_name), "OK");
    return client;
  }
  UserAccount& get_account(std::string_view user_name) {
    return *server.store.accounts().find_or_insert(user_name);
  }
  // Returns the number of leases that were granted.
  int fill_quota(TestClient& client) const {
    int count = 0;
    while (count < 5000 && client("LOCK k{} {}", count, owner).is_integer()) ++count;
    return count;
  }

  const std::string owner = std::string(980, 'o');
  TestServer server{{.settings = {.max_memory = 64 * limits::mib,
                                  .max_clients = 4,
                                  .user_quotas = {{"*", {.memory_bytes = limits::mib}},
                                                  {"alice", {.client_count = 2}},
                                                  {"default", {.client_count = 2}},
                                                  {"ops", {.memory_bytes = 64 * limits::mib}}}}}};
};

TEST_F(QuotaTest, UserAtMemoryQuotaCanRenewAndReleaseAndOthersAreUnaffected) {
  TestClient& alice = connect_as("alice");
  EXPECT_NEAR(fill_quota(alice), 1024, 2);
  for (const char* request : {"LOCK new o", "MLOCK o KEYS 1 new", "SET new v", "HSET new f v",
                              "LOCK k0 o BLOCK 0", "BLPOP new 0"}) {
    EXPECT_TRUE(
        alice("{}", request)
            .is_error_with("OOM", "user 'alice' has reached its --user-quota memory=1048576"))
        << request;
  }
  EXPECT_TRUE(alice.call({"EVAL", "return redis.call('set', 'new', 1)", "0"})
                  .is_error_with("OOM", "--user-quota"));
  EXPECT_EQ(get_account("alice").memory_refusals, 8U);
  EXPECT_TRUE(connect_as("bob")("LOCK bob o").is_integer());

  EXPECT_EQ(alice("TOUCH k0 {} EX 600", owner), 1);
  const std::string release =
      "redis.call('set', 'marker', 1) return redis.call('unlock', 'k0', ARGV[1])";
  EXPECT_EQ(alice.call({"EVAL", release, "0", owner}), 1);
  EXPECT_EQ(alice("UNLOCK k1 {}", owner), 1);
  EXPECT_TRUE(alice("LOCK new o").is_integer());
}

TEST_F(QuotaTest, NamedQuotaOverridesWildcard) { EXPECT_EQ(fill_quota(connect_as("ops")), 5000); }

TEST_F(QuotaTest, SideTablesAreChargedToTheirUserAndCreditedWhoeverFreesThem) {
  TestClient& alice = connect_as("alice");
  TestClient& bob = connect_as("bob");
  bob("LOCK held bob");
  const std::size_t bob_bytes = get_account("bob").memory_bytes;
  const std::string text(1000, 't');
  for (const std::string& request : {"LOCK labeled o LABEL " + text, "HSET hash field " + text,
                                     "WATCH " + text, "LOCK held o BLOCK 0 LABEL " + text}) {
    const std::size_t previous_bytes = get_account("alice").memory_bytes;
    alice.send("{}", request);
    EXPECT_GT(get_account("alice").memory_bytes, previous_bytes + text.size()) << request;
  }
  EXPECT_EQ(get_account("bob").memory_bytes, bob_bytes);

  EXPECT_EQ(bob("UNLOCK held bob"), 1);
  EXPECT_EQ(get_account("bob").memory_bytes, 0U) << "the handoff is charged to the waiter";
  alice.disconnect();
  EXPECT_EQ(bob("PURGE MATCH * FORCE"), 3);
  EXPECT_LT(get_account("alice").memory_bytes, 512U) << "only empty bucket arrays remain";
}

TEST_F(QuotaTest, RefusedLoginClosesConnectionThatCouldNotBeEvicted) {
  connect_as("alice");
  connect_as("alice");
  TestClient& client = connect_as("bob");
  EXPECT_TRUE(client("AUTH alice pw").is_error_with("ERR", "clients=2"));
  EXPECT_TRUE(client.is_closed());
}

TEST_F(QuotaTest, LoginIsRefusedAtClientQuotaUntilConnectionLeaves) {
  TestClient& first = connect_as("alice");
  TestClient& second = connect_as("alice");
  TestClient& third = server.connect();
  for (const char* request : {"AUTH alice pw", "HELLO 3 AUTH alice pw"}) {
    EXPECT_EQ(third("{}", request),
              "ERR max number of clients reached: user 'alice' has --user-quota clients=2");
  }
  EXPECT_TRUE(third("LOCK k o").is_error_with("NOAUTH"));
  EXPECT_EQ(first("AUTH alice pw"), "OK");

  first.disconnect();
  EXPECT_EQ(third("AUTH alice pw"), "OK");
  EXPECT_EQ(second("AUTH bob pw"), "OK");
  EXPECT_EQ(third("RESET"), "RESET");
  EXPECT_EQ(get_account("alice").client_count, 0U);
}

TEST_F(QuotaTest, ConnectionAboveDefaultUsersQuotaCanOnlyLogInAsAnotherUser) {
  load_users("user default on nopass ~* &* +@all");
  EXPECT_EQ(server.connect()("PING"), "PONG");
  EXPECT_EQ(server.connect()("PING"), "PONG");
  TestClient& refused = server.connect();
  EXPECT_TRUE(
      refused("LOCK k o").is_error_with("ERR", "user 'default' has --user-quota clients=2"));
  EXPECT_TRUE(refused.is_closed());
  EXPECT_TRUE(connect_as("bob")("LOCK k o").is_integer());
}

TEST_F(QuotaTest, NewConnectionEvictsOldestUnauthenticatedOneAtMaxClients) {
  TestClient& authenticated = connect_as("bob");
  TestClient& oldest = server.connect();
  TestClient& newer = server.connect();
  connect_as("bob");
  EXPECT_TRUE(admit_connection(server.state));
  server.run_until_idle();
  EXPECT_TRUE(oldest.client.is_finished());
  EXPECT_EQ(server.state.client_count, 3U);

  connect_as("bob");
  EXPECT_EQ(newer("AUTH bob pw"), "OK");
  EXPECT_FALSE(admit_connection(server.state));
  EXPECT_EQ(authenticated("INFO stats").get_info_field("evicted_clients"), "1");
}

TEST_F(QuotaTest, InfoShowsOtherUsersOnlyToAdministrator) {
  TestClient& alice = connect_as("alice");
  alice("LOCK key owner");
  const std::string alice_line =
      "name=alice,memory=40,max_memory=1048576,clients=1,max_clients=2,memory_refusals=0,client_"
      "refusals=0";
  EXPECT_EQ(alice("INFO quotas").get_info_field("user0"), alice_line);
  EXPECT_THAT(alice("INFO").text, testing::Not(testing::HasSubstr("name=ops")));
  EXPECT_THAT(connect_as("ops")("INFO").text,
              testing::AllOf(testing::HasSubstr(alice_line), testing::HasSubstr("name=ops")));
}

}  // namespace
}  // namespace holdfast::test
