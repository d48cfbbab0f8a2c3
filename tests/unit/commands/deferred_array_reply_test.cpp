#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {
namespace {

struct DeferredArrayReplyTest : CommandTest {
  void lock_long_keys(std::size_t total_bytes) {
    const std::string padding(limits::max_key_bytes - 10, 'k');
    for (std::size_t i = 0; i <= total_bytes / padding.size(); ++i) {
      ASSERT_TRUE(client_a.call({"LOCK", padding + std::to_string(i), "o"}).is_integer());
    }
  }
};

TEST_F(DeferredArrayReplyTest, ReplyAboveSizeLimitIsRejected) {
  lock_long_keys(limits::max_reply_bytes);
  EXPECT_TRUE(client_a("KEYS *").is_error_with("ERR", "above the limit of 64 MiB"));
  EXPECT_TRUE(client_a("LOCKS LIMIT 100000").is_error_with("ERR", "above the limit of 64 MiB"));
  EXPECT_EQ(server.state.pooled_buffer_bytes, 0U);
}

TEST_F(DeferredArrayReplyTest, ExhaustedBufferPoolRejectsKeysButNotScan) {
  lock_long_keys(4 * limits::reserved_buffer_bytes);
  server.state.pooled_buffer_bytes += limits::max_pooled_buffer_bytes;
  EXPECT_TRUE(client_a("KEYS *").is_error_with("ERR", "reply buffer pool exhausted"));
  EXPECT_EQ(client_a("LOCKS LIMIT 2").elements.size(), 2U);
  EXPECT_EQ(client_a("SCAN 0 COUNT 100000").elements.size(), 2U);
  EXPECT_EQ(server.state.pooled_buffer_bytes, limits::max_pooled_buffer_bytes);
}

}  // namespace
}  // namespace holdfast::test
