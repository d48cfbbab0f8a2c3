// The limits on password guessing.
#include <sstream>

#include "server/base/logging.hpp"
#include "tests/unit/acl/fixture.hpp"

namespace holdfast::test {
namespace {

using testing::HasSubstr;

struct LoginTest : AclTest {
  TestClient& send_from(const std::string& address, std::string_view line) {
    TestClient& client = server.connect(address);
    client.send("{}", line);
    return client;
  }
  // Each guess uses a new connection, which closes without waiting for the reply.
  void send_guesses(const std::string& host, int count) {
    for (int index = 0; index < count; ++index) {
      send_from(std::format("{}:{}", host, 1000 + index), "AUTH ops wrong").disconnect();
    }
  }
  Reply receive_after_delay(TestClient& client) {
    server.advance(limits::login_delay - 1ms);
    EXPECT_FALSE(client.try_receive());
    server.advance(1ms);
    return client.receive();
  }
  std::string get_failure_count() {
    return ops("INFO stats").get_info_field("acl_access_denied_auth");
  }

  std::ostringstream log_output;
  logging::ScopedRedirect redirect{log_output};
};

TEST_F(LoginTest, PipelinedGuessesAreDelayedOneByOneAndThenDisconnected) {
  TestClient& client = server.connect("10.0.0.1:1");
  std::string guesses;
  for (int index = 0; index < 100; ++index) {
    guesses += "AUTH ops wrong\r\nHELLO 3 AUTH ops wrong\r\n";
  }
  client.send_bytes(guesses + "AUTH ops pw\r\n");
  for (int index = 0; index < limits::max_login_failures; ++index) {
    EXPECT_FALSE(client.is_closed());
    EXPECT_EQ(wiki("PING"), "PONG");
    EXPECT_TRUE(receive_after_delay(client).is_error_with("WRONGPASS"));
  }
  EXPECT_TRUE(client.is_closed());
  EXPECT_FALSE(client.try_receive());
  EXPECT_EQ(get_failure_count(), std::to_string(limits::max_login_failures));
  EXPECT_EQ(send_from("10.0.0.1:2", "AUTH ops pw").receive(), "OK");
}

TEST_F(LoginTest, SuccessAndResetDoNotClearTheFailuresOfAConnection) {
  for (int index = 0; index < limits::max_login_failures; ++index) {
    EXPECT_EQ(wiki("RESET"), "RESET");
    EXPECT_EQ(wiki("AUTH wiki pw"), "OK");
    wiki.send("AUTH ops wrong");
    EXPECT_TRUE(receive_after_delay(wiki).is_error_with("WRONGPASS"));
  }
  EXPECT_TRUE(wiki.is_closed());
}

TEST_F(LoginTest, ThrottledPeerLearnsNoOutcomeBeforeTheDelay) {
  send_guesses("10.0.0.1", 3 * limits::login_failure_burst);
  TestClient& correct_client = server.connect("10.0.0.1:1");
  correct_client.send_bytes("HELLO 3 AUTH wiki pw SETNAME web\r\nLOCK wiki:a o\r\n");
  TestClient& wrong_client = send_from("10.0.0.1:2", "AUTH wiki wrong");
  EXPECT_EQ(get_failure_count(), std::to_string(limits::login_failure_burst));
  EXPECT_EQ(ops("DBSIZE"), 0);
  EXPECT_FALSE(wrong_client.try_receive());
  EXPECT_EQ(send_from("10.0.0.2:1", "AUTH ops pw").receive(), "OK");

  EXPECT_EQ(receive_after_delay(correct_client).get_field("proto"), 3);
  EXPECT_TRUE(correct_client.receive().is_integer());
  EXPECT_EQ(correct_client("CLIENT GETNAME"), "web");
  EXPECT_TRUE(wrong_client.receive().is_error_with("WRONGPASS"));

  server.advance(limits::login_failure_refill_interval);
  EXPECT_EQ(send_from("10.0.0.1:3", "AUTH ops pw").receive(), "OK");
}

TEST_F(LoginTest, ParallelGuessesDoNotLengthenTheDelayOfACorrectPassword) {
  for (int port = 1; port <= 200; ++port) send_from(std::format("10.0.0.1:{}", port), "AUTH a b");
  EXPECT_EQ(receive_after_delay(send_from("10.0.0.1:999", "AUTH ops pw")), "OK");
}

TEST_F(LoginTest, Ipv6PeersAreThrottledByPrefix) {
  for (int index = 0; index < limits::login_failure_burst; ++index) {
    send_guesses(std::format("[2001:db8::{}]", index + 1), 1);
  }
  EXPECT_EQ(send_from("[2001:db8:0:1::1]:1", "AUTH ops pw").receive(), "OK");
  EXPECT_EQ(receive_after_delay(send_from("[2001:db8::1:2:3:4]:1", "AUTH ops pw")), "OK");
}

TEST_F(LoginTest, TransactionChecksNoPassword) {
  wiki("MULTI");
  EXPECT_TRUE(wiki("AUTH ops pw").is_error_with("ERR", "inside a transaction"));
  EXPECT_TRUE(wiki("EXEC").is_error_with("EXECABORT"));
  wiki("MULTI");
  wiki("HELLO 2 AUTH ops pw");
  wiki("HELLO 2 AUTH ops wrong");
  const Reply replies = wiki("EXEC");
  EXPECT_TRUE(replies[0].is_error_with("ERR", "inside a transaction"));
  EXPECT_EQ(replies[0], replies[1]);
  EXPECT_EQ(wiki("ACL WHOAMI"), "wiki");
}

TEST_F(LoginTest, HelloSyntaxErrorDoesNotDependOnThePassword) {
  EXPECT_EQ(wiki("HELLO 3 AUTH ops pw BAD"), wiki("HELLO 3 AUTH ops wrong BAD"));
}

TEST_F(LoginTest, HalfClosedConnectionGetsItsReplyUnlessConnectionsAreScarce) {
  TestServer small_server({.settings = {.max_clients = 2}});
  const auto send_and_half_close = [&]() -> TestClient& {
    TestClient& client = small_server.connect();
    client.send("AUTH nobody wrong");
    client.transport->is_input_closed = true;
    small_server.run_until_idle();
    return client;
  };
  TestClient& first_client = send_and_half_close();
  EXPECT_TRUE(send_and_half_close().is_closed());
  small_server.advance(limits::login_delay);
  EXPECT_TRUE(first_client.receive().is_error_with("WRONGPASS"));
}

TEST_F(LoginTest, StandbyAppliesTheSameDelay) {
  TestServer standby({.settings = {.cluster_name = "locks"}});
  standby.state.node.role = Role::standby;
  TestClient& client = standby.connect();
  client.send("AUTH nobody wrong");
  EXPECT_FALSE(client.try_receive());
  standby.advance(limits::login_delay);
  EXPECT_TRUE(client.receive().is_error_with("WRONGPASS"));
}

TEST_F(LoginTest, LogHasPeerAndEscapedNameButNoPassword) {
  load_acl("on >pw >swapped-secret");
  server.connect("10.0.0.1:7").send_bytes(encode_request({"AUTH", "a\nb", "wrong-secret"}));
  send_from("10.0.0.1:8", "AUTH swapped-secret wiki");
  EXPECT_THAT(log_output.str(), HasSubstr(R"(failed for user 'a\x0ab' from 10.0.0.1:7)"));
  EXPECT_THAT(log_output.str(), HasSubstr("failed for user (redacted) from 10.0.0.1:8"));
  EXPECT_THAT(log_output.str(), testing::Not(HasSubstr("secret")));
}

TEST_F(LoginTest, LogIsRateLimitedAndCountsTheOmittedFailures) {
  for (int index = 0; index < limits::login_log_burst + 7; ++index) {
    send_guesses(std::format("10.0.1.{}", index), 1);
  }
  EXPECT_EQ(std::ranges::count(log_output.str(), '\n'), limits::login_log_burst);
  server.advance(limits::login_log_interval);
  send_guesses("10.0.2.1", 1);
  EXPECT_THAT(log_output.str(), HasSubstr("10.0.2.1:1000; 7 earlier failures were not logged"));
}

}  // namespace
}  // namespace holdfast::test
