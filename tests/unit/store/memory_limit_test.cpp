// --max-memory applies to the pages that are held, not only to the bytes that are in use.
#include <format>

#include <gmock/gmock.h>

#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

struct MemoryLimitTest : testing::Test {
  static constexpr std::size_t max_memory = 4 * limits::mib;

  std::size_t get_used_memory() {
    return std::stoul(client("INFO memory").get_info_field("used_memory"));
  }
  // Sends LOCKs with `arguments` until one is refused, and returns how many were granted.
  int fill_memory(std::string_view arguments) {
    int count = 0;
    while (client("LOCK key:{:06} {}", count, arguments).is_integer()) ++count;
    return count;
  }
  // Leaves one lease in about each page of 12 MiB of pages, which puts the keyspace just above its
  // limit. A replay is not subject to that limit.
  void pin_pages(const std::string& owner, const std::string& label) {
    Recovery recovery(server.store);
    const auto apply_record = [&](const LogRecord& record) { recovery.apply({&record, 1}, {}); };
    std::vector<std::string> keys;
    while (server.store.memory_bytes() < max_memory + 8 * limits::mib + 200 * limits::kib) {
      keys.push_back(std::format("pin:{:06}", keys.size()));
      apply_record(Lease{keys.back(), owner, label, Token{1}, 1h, 1h});
    }
    std::array<std::size_t, Store::shard_count> key_counts{};
    for (const std::string& key : keys) {
      const std::size_t shard_index = Store::get_shard_index(server.store.make_key(key).hash);
      if (key_counts[shard_index]++ % 7 != 0) apply_record(LeaseEnded{key, Token{1}});
    }
    server.store.publish_all_stats();
  }

  TestServer server{{.settings = {.max_memory = max_memory}}};
  TestClient& client = server.connect();
};

TEST_F(MemoryLimitTest, PinnedPagesAreCountedAndTheirFreeSlotsAreUsable) {
  const std::string owner(470, 'o');
  pin_pages(owner, "");
  ASSERT_LT(server.store.get_lease_bytes(), max_memory / 2);
  const std::size_t used_memory = get_used_memory();
  EXPECT_GE(used_memory, max_memory);
  EXPECT_TRUE(client("LOCK new {}", std::string(1000, 'o')).is_error_with("OOM", "--max-memory"));

  for (int i = 0; i < 300; ++i) {
    ASSERT_TRUE(client("LOCK key:{:06} {}", i, owner).is_integer()) << i;
    ASSERT_EQ(client("SET str:{:06} {}", i, owner.substr(150)), "OK") << "in a larger slot";
  }
  EXPECT_LT(get_used_memory(), used_memory + 100 * limits::kib);
}

// With AddressSanitizer, labels and elements are blocks of the heap.
#ifndef HOLDFAST_SANITIZED
TEST_F(MemoryLimitTest, PinnedPagesOfLabelsAreCounted) {
  pin_pages("o", std::string(490, 'l'));
  ASSERT_LT(server.store.get_lease_bytes(), max_memory / 2);
  EXPECT_GE(get_used_memory(), max_memory / 4 * 3);
}
#endif

TEST_F(MemoryLimitTest, ReleasedLeaseCanBeGrantedAgainAtLimit) {
  const std::string arguments = std::format("o LABEL {}", std::string(1024, 'l'));
  const int lease_count = fill_memory(arguments);
  EXPECT_GT(lease_count, 2500);
  for (int i = 0; i < 20; ++i) ASSERT_EQ(client("UNLOCK key:{:06} o", i), 1);
  for (int i = 0; i < 18; ++i) EXPECT_TRUE(client("LOCK key:{:06} {}", i, arguments).is_integer());
}

TEST_F(MemoryLimitTest, BatchCannotExceedLimitByItsSize) {
  StringList mlock{"MLOCK", "o", "LABEL", std::string(1024, 'l'), "KEYS", "9000"};
  StringList mset{"MSET"};
  for (int i = 0; i < 9000; ++i) mlock.push_back(std::to_string(i));
  EXPECT_TRUE(client.call(mlock).is_error_with("OOM", "would exceed --max-memory"));
  EXPECT_EQ(client("DBSIZE"), 0);

  for (int i = 0; i < 3000; ++i)
    mset.append_range(StringList{std::to_string(i), std::string(1000, 'v')});
  EXPECT_EQ(client.call(mset), "OK");
  EXPECT_EQ(client.call(mset), "OK") << "the same values add nothing";
  client("SELECT 1");
  EXPECT_TRUE(client.call(mset).is_error_with("OOM", "would exceed --max-memory"));
}

TEST(SmallMemoryLimitTest, HoldsLeasesOfManySizeClasses) {
  TestServer server({.settings = {.max_memory = limits::mib}});
  TestClient& client = server.connect();
  std::size_t record_bytes = 0;
  for (std::size_t i = 0;; ++i) {
    const std::string owner(1 + i * 37 % 400, 'o');
    if (!client("LOCK {:06} {}", i, owner).is_integer()) break;
    record_bytes += sizeof(Record) + 6 + owner.size();
  }
  EXPECT_GT(record_bytes, limits::mib * 2 / 3);
}

TEST_F(MemoryLimitTest, ReplayFailsClearlyIfStoreDoesNotFitInProcess) {
  server.store.set_max_restored_bytes(2 * limits::mib);
  EXPECT_THAT(
      [&] { pin_pages(std::string(1000, 'o'), ""); },
      testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("does not fit in memory")));
}

}  // namespace
}  // namespace holdfast::test
