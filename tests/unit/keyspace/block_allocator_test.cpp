#include "server/keyspace/block_allocator.hpp"

#include <cstring>
#include <random>
#include <string>

#include <gtest/gtest.h>

#include "server/keyspace/slab.hpp"

namespace holdfast::test {
namespace {

struct BlockAllocatorTest : testing::Test {
  CountedMemory pages;
  MemoryLedger ledger;
  BlockAllocator blocks{pages, ledger};
};

TEST_F(BlockAllocatorTest, BlocksOfEverySizeAreAlignedAndDoNotOverlap) {
  std::mt19937 random(1);
  std::vector<std::span<char>> live(3000);
  for (int step = 0; step < 30'000; ++step) {
    const std::size_t index = random() % live.size();
    const auto fill_byte = static_cast<char>(index);
    std::span<char>& block = live[index];
    if (!block.empty()) {
      ASSERT_EQ(std::string_view(block), std::string(block.size(), fill_byte));
      blocks.deallocate(block.data(), block.size());
    }
    const std::size_t size = 1 + random() % (step % 2 == 0 ? 300 : 5000);
    block = {static_cast<char*>(std::memset(blocks.allocate(size), fill_byte, size)), size};
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(block.data()) % alignof(std::max_align_t), 0U);
  }
  for (const std::span<char> block : live) {
    if (!block.empty()) blocks.deallocate(block.data(), block.size());
  }
  EXPECT_EQ(ledger.total().used_bytes, 0U);
  EXPECT_EQ(ledger.total().held_bytes, pages.bytes());
  EXPECT_LE(pages.bytes(), 6 * Slab::page_bytes);
}

TEST_F(BlockAllocatorTest, DeallocationCreditsAccountThatAllocated) {
  Account first{1, "first"};
  Account second{2, "second"};
  for (const std::size_t size : {std::size_t{100}, limits::max_key_bytes + 1}) {
    ledger.set_current_account(&first);
    void* const block = blocks.allocate(size);
    EXPECT_GE(first.memory_bytes, size);
    ledger.set_current_account(&second);
    EXPECT_FALSE(blocks.has_free_slot(size));
    blocks.deallocate(block, size);
    EXPECT_EQ(first.memory_bytes, 0U);
    EXPECT_EQ(second.memory_bytes, 0U);
  }
}

}  // namespace
}  // namespace holdfast::test
