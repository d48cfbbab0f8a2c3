#include "server/keyspace/slab.hpp"

#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/unit/keyspace/slab_fixture.hpp"

namespace holdfast::test {
namespace {

using SlabTest = SlabFixture;

TEST_F(SlabTest, RecordsOfEverySizeDoNotOverlapAndSeekVisitsThemAll) {
  std::map<Handle, std::string> expected_keys;
  const std::size_t max_size = limits::max_key_bytes + limits::max_owner_bytes;
  for (std::size_t size = 2; size <= max_size; size += size < 600 ? 1 : 20) {
    for (int copy = 0; copy < 3; ++copy) {
      const auto key_byte = static_cast<char>(random());
      expected_keys[allocate_record(sizeof(Record) + size, key_byte)].assign(size, key_byte);
    }
  }
  std::erase_if(expected_keys, [&](const auto& handle_and_key) {
    if (random() % 3 != 0) return false;
    slab.free(handle_and_key.first);
    return true;
  });
  std::map<Handle, std::string> visited_keys;
  for (Handle handle = slab.seek(0); handle != no_handle; handle = slab.seek(handle + 1)) {
    visited_keys[handle] = slab[handle].key();
  }
  EXPECT_TRUE(visited_keys == expected_keys);
}

TEST_F(SlabTest, ReusesFreedRecordWithoutAllocatingPage) {
  const Handle first = allocate_record();
  const std::size_t bytes = pages.bytes();
  slab.free(first);
  EXPECT_EQ(pages.bytes(), bytes);
  EXPECT_EQ(allocate_record(), first);
}

TEST_F(SlabTest, MemoryStaysBoundedUnderChurnAndEmptyPagesAreFreed) {
  std::vector<Handle> live(5000);
  for (Handle& handle : live) handle = allocate_record(40 + random() % 60);
  const std::size_t initial_bytes = pages.bytes();
  for (int step = 0; step < 100'000; ++step) {
    Handle& handle = live[random() % live.size()];
    slab.free(handle);
    handle = allocate_record(40 + random() % 60);
  }
  EXPECT_LT(pages.bytes(), initial_bytes * 5 / 4);
  for (const Handle handle : live) slab.free(handle);
  EXPECT_EQ(slab.record_bytes(), 0U);
  EXPECT_LT(pages.bytes(), 2 * Slab::page_bytes);
}

}  // namespace
}  // namespace holdfast::test
