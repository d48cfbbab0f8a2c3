// The order of a connection's replies, and the limits on its memory and time.
#include <format>

#include <gtest/gtest.h>

#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

std::string repeat_text(const std::string& text, std::size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

std::string make_large_echo() { return encode_request({"ECHO", std::string(limits::mib, 'x')}); }

struct ClientTest : testing::Test {
  // Appends `bytes` to the input buffer. They are processed when the event loop next runs.
  void append_input(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::span<char> space = client.client.reserve_input();
      const std::size_t count = bytes.copy(space.data(), space.size());
      client.client.commit_input(count);
      bytes.remove_prefix(count);
    }
    server.queues.wake_client(client.client.id());
  }
  std::size_t get_pooled_bytes() const { return server.state.pooled_buffer_bytes; }

  TestServer server;
  TestClient& client = server.connect();
  TestClient& other = server.connect();
};

TEST(BufferPoolTest, ExhaustedPoolDoesNotAffectPipelineWithinSmallestReserve) {
  TestServer server(
      {.settings = {.max_memory = limits::mib,
                    .budget = {.reserved_buffer_bytes = limits::min_reserved_buffer_bytes}}});
  TestClient& client = server.connect();
  server.state.pooled_buffer_bytes += 3 * limits::max_pooled_buffer_bytes;
  const std::string key(limits::max_key_bytes, 'k');
  ASSERT_TRUE(client("LOCK {} owner", key).is_integer());
  for (const std::string& request : {encode_request({"TOUCH", key, "owner"}),
                                     encode_request({"EXISTS", key}), std::string("DBSIZE\n")}) {
    client.send_bytes(repeat_text(request, 2000));
    server.run_until_idle();
    for (int i = 0; i < 2000; ++i) ASSERT_EQ(client.receive(), 1);
  }
}

TEST_F(ClientTest, PrefetchDoesNotConsumeOrModifyRequest) {
  const std::string request = encode_request({"ISLOCKED", "k"});
  append_input(request.substr(0, 10));
  EXPECT_EQ(client.client.prefetch_next_request(), 0U);
  append_input(request.substr(10));
  EXPECT_EQ(client.client.prefetch_next_request(), server.store.make_key("k").hash);
  server.run_until_idle();
  EXPECT_EQ(client.receive(), 0);

  append_input("ECHO \"a b\"\n");
  EXPECT_EQ(client.client.prefetch_next_request(), 0U);
  server.run_until_idle();
  EXPECT_EQ(client.receive(), "a b");
}

TEST_F(ClientTest, BlockedLockPreservesPipelineReplyOrder) {
  other("MLOCK holder KEYS 2 k j");
  std::string trailing_requests;
  for (int i = 0; i < 60; ++i) trailing_requests += std::format("ECHO {}\n", i);
  client.send_bytes("PING\nLOCK k o BLOCK 0\nLOCK j o BLOCK 5\n" + trailing_requests);
  client.send("QUIT");
  EXPECT_EQ(client.receive(), "PONG");
  EXPECT_EQ(client.try_receive(), std::nullopt);
  other("UNLOCK k holder");
  EXPECT_TRUE(client.receive().is_integer());
  EXPECT_EQ(client.client.get_deadline(), server.clock.now() + 6ms);
  server.advance(6ms);
  EXPECT_EQ(client.receive(), "nil");
  for (int i = 0; i < 60; ++i) EXPECT_EQ(client.receive(), std::to_string(i));
  EXPECT_EQ(client.receive(), "OK");
}

TEST_F(ClientTest, EofSendsPendingRepliesAndCancelsWait) {
  other("LOCK k holder");
  append_input("PING\nLOCK k o BLOCK 0\nUNLOCK k holder\n");
  client.client.close_input();
  server.run_until_idle();
  EXPECT_EQ(client.receive(), "PONG");
  EXPECT_TRUE(client.client.is_finished());
  const Reply info = other("LOCKINFO k");
  EXPECT_EQ(info.get_field("waiters"), 0);
  EXPECT_EQ(info.get_field("holders")[0].get_field("owner"), "holder");
}

TEST_F(ClientTest, ProtocolErrorFollowsEarlierRepliesAndStopsExecution) {
  client.send_bytes("PING\n*1\r\n:1\r\nLOCK k o\n");
  EXPECT_EQ(client.receive(), "PONG");
  EXPECT_TRUE(client.receive().is_error_with("ERR Protocol error", "expected '$'"));
  EXPECT_TRUE(client.is_closed());
  EXPECT_EQ(other("ISLOCKED k"), 0);
}

TEST_F(ClientTest, HttpRequestClosesConnectionWithoutReply) {
  client.send_bytes("POST / HTTP/1.1\r\n\r\nLOCK k o\r\n");
  EXPECT_EQ(client.try_receive(), std::nullopt);
  EXPECT_TRUE(client.is_closed());
  EXPECT_EQ(other("ISLOCKED k"), 0);
}

TEST_F(ClientTest, InputDoesNotExtendLingerTimeout) {
  client("QUIT");
  for (int second = 0; second < 2; ++second) {
    EXPECT_FALSE(client.client.is_finished());
    client.send_bytes("x");
    server.advance(1s);
  }
  EXPECT_TRUE(client.client.is_finished());
}

TEST_F(ClientTest, ReadTimeoutAppliesOnlyToPartialRequests) {
  for (const char byte : encode_request({"PING"})) {
    client.send_bytes({&byte, 1});
    server.advance(2s);
  }
  EXPECT_EQ(client.receive(), "PONG");
  EXPECT_EQ(client.client.get_deadline(), no_deadline);
  for (int i = 0; i < 3; ++i) {
    EXPECT_FALSE(client.is_closed());
    client.send_bytes("x");
    server.advance(limits::io_timeout / 3);
  }
  EXPECT_TRUE(client.receive().is_error_with("ERR Protocol error", "read timeout"));
  EXPECT_EQ(other("PING"), "PONG");
}

TEST_F(ClientTest, FullOutputBufferAppliesBackpressure) {
  client.reads_replies = false;
  client.send_bytes(repeat_text(make_large_echo(), 36));
  EXPECT_GT(client.unread_input.size(), 2 * limits::mib);
  EXPECT_EQ(other("PING"), "PONG");
  client.reads_replies = true;
  server.run_until_idle();
  for (int i = 0; i < 36; ++i) ASSERT_EQ(client.receive().text.size(), limits::mib);
  EXPECT_EQ(client("PING"), "PONG");
  EXPECT_EQ(get_pooled_bytes(), 0U);
}

TEST_F(ClientTest, WriteTimeoutClosesConnectionAndKeepsLease) {
  client.reads_replies = false;
  client.send_bytes("LOCK k o EX 60\n" + make_large_echo());
  server.advance(limits::io_timeout - 1ms);
  EXPECT_FALSE(client.is_closed());
  server.advance(1ms);
  EXPECT_TRUE(client.is_closed());
  EXPECT_EQ(get_pooled_bytes(), 0U);
  EXPECT_EQ(other("ISLOCKED k"), 1);
}

TEST_F(ClientTest, SubscriberIsClosedAtOutputLimit) {
  const std::string key(limits::max_key_bytes, 'k');
  for (std::size_t star_count = 1; star_count <= 50; ++star_count)
    client("PSUBSCRIBE {}", repeat_text("*", star_count));
  client.reads_replies = false;
  std::size_t event_bytes = 0;
  for (; !client.is_closed(); event_bytes += key.size() * 50 * 2) {
    ASSERT_LE(event_bytes, limits::max_output_bytes);
    ASSERT_TRUE(other.call({"LOCK", key, "o"}).is_integer());
    ASSERT_EQ(other.call({"UNLOCK", key, "o"}), 1);
  }
  EXPECT_GT(event_bytes, limits::max_output_bytes / 2);
  EXPECT_EQ(server.state.channels.count(), 0U);
}

TEST_F(ClientTest, InputBehindBlockedLockIsLimited) {
  other("LOCK k holder");
  client.send_bytes("LOCK k o BLOCK 0\n" + repeat_text(make_large_echo(), 10));
  EXPECT_TRUE(client.receive().is_error_with("ERR", "behind a blocked command"));
  EXPECT_EQ(other("LOCKINFO k").get_field("waiters"), 0);
}

TEST_F(ClientTest, GrantedLockNeverRepliesWithError) {
  other("LOCK k holder");
  client.send("LOCK k o BLOCK 0");
  server.delays_notifications = true;
  other("UNLOCK k holder");
  client.send_bytes(repeat_text(make_large_echo(), 10));
  EXPECT_TRUE(client.is_closed());
  EXPECT_EQ(client.try_receive(), std::nullopt);
  EXPECT_EQ(other("TOUCH k o"), 1);
}

TEST_F(ClientTest, RequestsBehindBlockedLockCountAgainstBufferPool) {
  other("LOCK k holder");
  append_input("LOCK k o BLOCK 0\n" + make_large_echo());
  server.run_until_idle();
  client.send("PING");
  EXPECT_GT(get_pooled_bytes(), limits::mib / 2);
}

TEST_F(ClientTest, MultiQueueSizeIsLimited) {
  client.send_bytes("MULTI\nLOCK k o\n");
  for (int i = 0; i < 32; ++i) client.send_bytes(make_large_echo());
  for (int i = 0; i < 33; ++i) ASSERT_FALSE(client.receive().is_error());
  EXPECT_TRUE(client.receive().is_error_with("ERR", "MULTI queue"));
  EXPECT_TRUE(client("EXEC").is_error_with("EXECABORT"));
  EXPECT_EQ(other("ISLOCKED k"), 0);
}

TEST_F(ClientTest, ExhaustedBufferPoolRejectsOnlyLargeRequests) {
  server.state.pooled_buffer_bytes += limits::max_pooled_buffer_bytes;
  client.send_bytes(make_large_echo());
  EXPECT_TRUE(client.receive().is_error_with("ERR", "request buffer pool exhausted"));
  EXPECT_TRUE(other("LOCK k o").is_integer());
}

TEST_F(ClientTest, LargeReplyAboveTwiceThePoolLimitClosesConnection) {
  server.state.pooled_buffer_bytes += 2 * limits::max_pooled_buffer_bytes;
  client.send("EVAL {} 0", "return(string.rep('a',400000))");
  EXPECT_TRUE(client.is_closed());
  EXPECT_EQ(get_pooled_bytes(), 2 * limits::max_pooled_buffer_bytes);
}

TEST_F(ClientTest, GrantedWaiterGetsItsReplyAboveTwiceThePoolLimit) {
  for (int i = 0; i < 400; ++i) other("LOCK k {:01000} SHARED", i);
  TestClient& writer = server.connect();
  writer.send("LOCK k writer BLOCK 0");
  client.send("LOCK k reader SHARED BLOCK 0 WITHINFO");
  server.state.pooled_buffer_bytes += 2 * limits::max_pooled_buffer_bytes;
  writer.disconnect();
  EXPECT_EQ(client.receive()[1].get_field("holder_count"), 401);
  EXPECT_EQ(client("TOUCH k reader"), 1);
}

TEST_F(ClientTest, RunYieldsBeforeLargeInputIsExhausted) {
  for (const std::string& input : {repeat_text("PING\n", 5000), repeat_text("\n", 60'000)}) {
    append_input(input);
    client.client.run();
    EXPECT_TRUE(client.client.is_runnable());
    EXPECT_FALSE(client.client.can_accept_input());
    server.run_until_idle();
    EXPECT_FALSE(client.client.is_runnable());
  }
}

TEST_F(ClientTest, OtherClientsAreServedDuringLongListing) {
  const std::string key(2000, 'k');
  for (int i = 0; i < 200; ++i) other("LOCK {}{} o", key, i);
  append_input("LOCKS MATCH x" + key + "\nPING\n");
  client.client.run();
  EXPECT_TRUE(client.client.is_runnable());
  EXPECT_TRUE(other("LOCK k o").is_integer());
  server.run_until_idle();
  EXPECT_EQ(client.receive(), "[]");
  EXPECT_EQ(client.receive(), "PONG");
}

}  // namespace
}  // namespace holdfast::test
