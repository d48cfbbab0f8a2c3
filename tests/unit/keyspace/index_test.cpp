#include "server/keyspace/index.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "server/keyspace/counted_memory.hpp"

namespace holdfast::test {
namespace {

struct IndexTest : testing::Test {
  // A quarter of the hashes share a few tags at each end of the range, so that probe sequences
  // collide and wrap around.
  void insert_random_key() {
    std::uint64_t hash = random();
    if (hash % 4 == 0) hash = (random() % 6 - 3) << 32;
    hashes[++last_handle] = hash;
    index.insert(hash, last_handle);
  }
  void erase_key(Handle handle) { index.erase(hashes.extract(handle).mapped(), handle); }
  bool contains_handle(std::uint64_t hash, Handle expected) const {
    return index.find(hash, [&](Handle handle) { return handle == expected; }) == expected;
  }

  std::mt19937_64 random{4};
  CountedMemory memory;
  Index index{32, memory};
  std::map<Handle, std::uint64_t> hashes;
  Handle last_handle = 0;
};

TEST_F(IndexTest, FindsEveryKeyWhileGrowingAndShrinking) {
  const std::size_t initial_bytes = memory.bytes();
  while (last_handle < 1500) insert_random_key();
  index.replace(hashes[1], 1, 9999);
  EXPECT_TRUE(contains_handle(hashes[1], 9999));
  index.replace(hashes[1], 9999, 1);
  for (Handle handle = 1; handle <= last_handle; ++handle) {
    const std::uint64_t hash = hashes[handle];
    ASSERT_TRUE(contains_handle(hash, handle));
    erase_key(handle);
    ASSERT_FALSE(contains_handle(hash, handle));
  }
  EXPECT_EQ(index.size(), 0U);
  EXPECT_LE(memory.bytes(), 3 * initial_bytes);
}

TEST_F(IndexTest, ScanReturnsEachPersistentKeyOnceAcrossResizes) {
  constexpr Handle persistent_count = 100;
  while (last_handle < persistent_count) insert_random_key();
  std::vector<Handle> found;
  std::uint32_t cursor = 0;
  do {
    cursor = index.scan(cursor, 10, found);
    if (hashes.size() > persistent_count) {
      while (hashes.size() > persistent_count) erase_key(hashes.rbegin()->first);
    } else {
      while (hashes.size() < 1200) insert_random_key();
    }
  } while (cursor != 0);
  for (Handle handle = 1; handle <= persistent_count; ++handle) {
    EXPECT_EQ(std::ranges::count(found, handle), 1) << handle;
  }
}

}  // namespace
}  // namespace holdfast::test
