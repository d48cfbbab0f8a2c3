#include <array>
#include <format>
#include <future>

#include <gmock/gmock.h>
#include <sys/socket.h>

#include "server/base/limits.hpp"
#include "tests/support/server_process.hpp"

namespace holdfast::test {
namespace {

// `observer` shares the server's only worker thread with `client`, and must be unaffected by it.
class ClientIsolationTest : public testing::Test {
 protected:
  void TearDown() override { expect_observer_unaffected(); }
  void expect_observer_unaffected() {
    EXPECT_EQ(observer("RENEW held observer TOKEN {}", token), 1);
  }
  std::size_t get_input_bytes() {
    return std::stoul(observer("INFO").get_info_field("total_net_input_bytes"));
  }

  ServerProcess server{{"--threads", "1"}};
  RedisClient observer = server.connect();
  std::int64_t token = observer("LOCK held observer EX 60").integer();
  RedisClient client = server.connect();
};

TEST_F(ClientIsolationTest, LargePipelineSentBeforeReadingGetsOrderedReplies) {
  // The requests and the replies each exceed the kernel's socket buffers.
  constexpr int request_count = 20'000;
  const std::string padding(800, 'x');
  std::string pipeline;
  for (int i = 0; i < request_count; ++i) {
    pipeline += std::format("LOCK {0} owner\r\nECHO {0}{1}\r\n", i, padding);
  }
  client.send_bytes(pipeline);
  expect_observer_unaffected();
  for (int i = 0; i < request_count; ++i) {
    ASSERT_TRUE(client.receive().is_integer());
    ASSERT_EQ(client.receive().text, std::to_string(i) + padding);
  }
}

TEST_F(ClientIsolationTest, HalfClosedClientReceivesDeferredReplies) {
  client.send_bytes("LOCK long owner EX 1800\r\nISLOCKED long\r\nPING\r\nLOCK unfinished own");
  ::shutdown(client.descriptor(), SHUT_WR);
  EXPECT_THAT(client.read_to_end(), testing::MatchesRegex(":[0-9]+\r\n:1\r\n\\+PONG\r\n"));
  EXPECT_EQ(observer("MISLOCKED long unfinished"), "[1, 0]");
}

TEST_F(ClientIsolationTest, CommandsAfterQuitAreNotExecuted) {
  client.send_bytes("QUIT\r\nLOCK late owner\r\n");
  EXPECT_EQ(client.read_to_end(), "+OK\r\n");
  EXPECT_EQ(observer("ISLOCKED late"), 0);
}

TEST_F(ClientIsolationTest, ParsesRequestSentOneByteAtATime) {
  for (const char byte : encode_request({"LOCK", "slow", "owner"})) {
    EXPECT_EQ(observer("ISLOCKED slow"), 0);
    client.send_bytes({&byte, 1});
  }
  EXPECT_TRUE(client.receive().is_integer());
}

TEST_F(ClientIsolationTest, MalformedOrOversizedInputGetsErrorAndDisconnect) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"*x\r\n", "invalid multibulk length"},
      {"*1\r\n$-7\r\n", "invalid bulk length"},
      {"*1\r\n:1\r\n", "expected '$'"},
      {"*1\r\n$2\r\nPING\r\n", "expected CRLF after the declared bulk length"},
      {"ECHO \"open\r\n", "unbalanced quotes"},
      {"*10001\r\n", "too many arguments"},
      {"*1\r\n$4000000000\r\n", "too large"},
      // The client must receive the error although megabytes of its request are still in flight.
      {encode_request({"ECHO", std::string(2 * limits::max_request_bytes, 'x')}), "too large"},
      {std::string(2 * limits::max_inline_bytes, 'x'), "too big inline request"}};
  for (const auto& [bytes, expected_fragment] : cases) {
    RedisClient sender = server.connect();
    sender.send_bytes("PING\r\n" + bytes + "LOCK after owner\r\n");
    EXPECT_THAT(sender.read_to_end(),
                testing::AllOf(testing::StartsWith("+PONG\r\n-ERR Protocol error"),
                               testing::HasSubstr(expected_fragment)));
  }
  EXPECT_EQ(observer("ISLOCKED after"), 0);
}

TEST_F(ClientIsolationTest, HttpRequestIsDisconnectedWithoutExecutingItsBody) {
  for (const char* method : {"GET", "POST", "PUT"}) {
    RedisClient browser = server.connect();
    browser.send_bytes(
        std::format("{} / HTTP/1.1\r\nHost: localhost\r\n\r\nREVOKE held NOW\r\n", method));
    EXPECT_EQ(browser.read_to_end(), "");
  }
}

TEST_F(ClientIsolationTest, UnreadRepliesApplyBackpressureToInput) {
  constexpr std::size_t request_count = 2 * limits::max_output_bytes / limits::mib;
  const std::string request = encode_request({"ECHO", std::string(limits::mib, 'x')});
  std::future<void> send_task = std::async(std::launch::async, [&] {
    for (std::size_t i = 0; i < request_count; ++i) {
      ASSERT_EQ(::send(client.descriptor(), request.data(), request.size(), 0), request.size());
    }
  });
  ASSERT_TRUE(wait_until([&] { return get_input_bytes() > limits::max_output_bytes; }));
  send_task.wait_for(std::chrono::milliseconds(300));
  EXPECT_LT(get_input_bytes(), limits::max_output_bytes + 20 * limits::mib);
  expect_observer_unaffected();
  for (std::size_t i = 0; i < request_count; ++i)
    ASSERT_EQ(client.receive().text.size(), limits::mib);
}

TEST_F(ClientIsolationTest, SlowSubscriberIsDisconnected) {
  // Each event is delivered once per matching pattern, which totals 80 kB.
  for (std::size_t i = 0; i < 20; ++i) client("PSUBSCRIBE {}*", std::string(i, '?'));
  const std::string key(4000, 'k');
  for (int round = 0; observer("INFO").get_info_field("connected_clients") == "2"; ++round) {
    ASSERT_LT(round, 500);
    ASSERT_TRUE(observer("LOCK {} owner", key).is_integer());
    ASSERT_EQ(observer("UNLOCK {} owner", key), 1);
  }
  EXPECT_TRUE(wait_until(
      [&] { return server.process().read_output().contains("does not read its events"); }));
  EXPECT_EQ(observer("INFO").get_info_field("subscriptions"), "0");
}

TEST_F(ClientIsolationTest, ConnectionsResetDuringRequestsAreCleanedUp) {
  for (std::size_t i = 0; i < 100; ++i) {
    RedisClient reset_client = server.connect();
    const ::linger reset_on_close{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(reset_client.descriptor(), SOL_SOCKET, SO_LINGER, &reset_on_close,
                 sizeof reset_on_close);
    const std::array last_commands{"LOCK held other BLOCK 0", "PSUBSCRIBE *", "LOCKS", "MULTI"};
    reset_client.send_bytes(
        std::format("LOCK {} owner EX 1800\r\n{}\r\n", i, last_commands.at(i % 4)));
  }
  // Connections are accepted in order, so this reply follows all the earlier accepts.
  EXPECT_EQ(server.connect()("PING"), "PONG");
  EXPECT_TRUE(wait_for_info_field(observer, "connected_clients", 2));
  EXPECT_EQ(observer("INFO").get_info_field("waiters"), "0");
  EXPECT_EQ(observer("INFO").get_info_field("subscriptions"), "0");
}

}  // namespace
}  // namespace holdfast::test
