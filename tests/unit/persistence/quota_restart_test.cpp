#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

TEST_F(DurabilityTest, KeysStayChargedToTheirUserAfterCrashAndCompaction) {
  const auto get_charged_bytes = [&]() -> std::size_t {
    return server->store.accounts().find_or_insert("default")->memory_bytes;
  };
  call("LOCK before-quota o EX 600");
  EXPECT_EQ(get_charged_bytes(), 0U);
  user_quotas = {{"*", {.memory_bytes = limits::mib}}};
  restart_after_kill();
  call("LOCK lease o EX 600 LABEL {}", std::string(500, 'l'));
  call("HSET hash first {}", std::string(500, 'v'));
  call("HSET hash second {}", std::string(500, 'v'));
  const std::size_t charged_bytes = get_charged_bytes();
  ASSERT_GT(charged_bytes, 1500U);

  restart_after_kill();
  EXPECT_EQ(get_charged_bytes(), charged_bytes);
  user_quotas.clear();
  restart_cleanly();
  restart_cleanly();
  EXPECT_EQ(get_charged_bytes(), charged_bytes);
  restart_after_power_loss();
  EXPECT_EQ(get_charged_bytes(), charged_bytes);
}

TEST_F(DurabilityTest, ReleaseThatCreatesKeyWorksFarAboveLoweredQuota) {
  user_quotas = {{"*", {.memory_bytes = 64 * limits::mib}}};
  restart_after_kill();
  for (int i = 0; i < 4000; ++i) call("LOCK {:01000} o EX 60", i);
  user_quotas = {{"*", {.memory_bytes = limits::mib}}};
  restart_after_kill();
  ASSERT_TRUE(call("LOCK new o EX 60").is_error_with("OOM", "quota"));

  TestClient& client = send("MULTI");
  client.send("UNLOCK {:01000} o", 0);
  client.send("SET marker 1 EX 5");
  client.send("EXEC");
  run_pending_syncs();
  EXPECT_EQ(call("GET marker"), "1");
}

}  // namespace
}  // namespace holdfast::test
