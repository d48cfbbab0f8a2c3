#include "server/keyspace/key_entry.hpp"

#include <gtest/gtest.h>

#include "tests/unit/keyspace/colliding_hasher.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

struct KeyEntryTest : testing::Test {
  KeyEntry open_key(std::string_view name = "k", std::uint8_t db = 0) {
    return {storage, {name, 0, db}};
  }
  void advance_time(Duration duration) { storage.advance_time(storage.now() + duration); }
  Handle find_expired() {
    std::size_t budget = SIZE_MAX;
    return storage.find_expired(budget);
  }

  CollidingHasher hasher;
  CountedMemory pages;
  ShardStorage storage{hasher, pages, 32};
  const KeyCounts& counts = storage.key_counts();
};

TEST_F(KeyEntryTest, InsertedRecordIsFoundOnlyByItsNameAndDatabase) {
  EXPECT_FALSE(open_key("k", 3).exists());
  const Handle handle = open_key("k", 3).insert({.kind = RecordKind::string, .ttl = 2s});

  const KeyEntry entry = open_key("k", 3);
  ASSERT_EQ(entry.primary(), handle);
  EXPECT_EQ(entry.kind(), RecordKind::string);
  EXPECT_EQ(entry.ttl(), 2s);
  EXPECT_EQ(entry.deadline(), storage.now() + 2s);
  EXPECT_FALSE(open_key("k", 0).exists());
  EXPECT_FALSE(open_key("other", 3).exists());
  EXPECT_EQ(counts.keys[3], 1U);
  EXPECT_EQ(counts.keys[0], 0U);
}

TEST_F(KeyEntryTest, ErasedRecordIsUnindexedAndUnscheduledButReadableUntilFreed) {
  KeyEntry entry = open_key();
  const Handle handle = entry.insert({.ttl = 1s, .owner = "value"});
  entry.erase(handle);
  EXPECT_FALSE(entry.exists());
  EXPECT_FALSE(open_key().exists());
  EXPECT_FALSE(storage.is_live(handle));
  EXPECT_EQ(counts.keys[0], 0U);
  advance_time(2s);
  EXPECT_EQ(find_expired(), no_handle);

  EXPECT_EQ(storage.record(handle).owner(), "value");
  storage.free_record(handle);
  EXPECT_EQ(storage.seek(0), no_handle);
}

TEST_F(KeyEntryTest, KeyWithSeveralRecordsCountsOnceAndSuccessorBecomesPrimary) {
  KeyEntry entry = open_key();
  const RecordContents contents{.kind = RecordKind::shared_lease, .ttl = 1s};
  const Handle first = entry.insert(contents);
  const Handle second = entry.insert(contents);
  const Handle third = entry.insert(contents);
  EXPECT_EQ(counts.keys[0], 1U);

  entry.erase(second, third);
  EXPECT_EQ(open_key().primary(), first);
  entry.erase(first, third);
  EXPECT_EQ(entry.primary(), third);
  EXPECT_EQ(open_key().primary(), third);
  EXPECT_EQ(counts.keys[0], 1U);
  entry.erase(third);
  EXPECT_EQ(counts.keys[0], 0U);
}

TEST_F(KeyEntryTest, NoExpiryCountTracksInsertSetTtlAndErase) {
  KeyEntry entry = open_key();
  const Handle handle = entry.insert({.ttl = infinite_ttl});
  EXPECT_EQ(entry.deadline(), no_deadline);
  EXPECT_EQ(counts.keys_with_no_expiry[0], 1U);
  entry.set_ttl(handle, 1s);
  EXPECT_EQ(counts.keys_with_no_expiry[0], 0U);
  entry.set_ttl(handle, infinite_ttl);
  EXPECT_EQ(counts.keys_with_no_expiry[0], 1U);
  entry.erase(handle);
  EXPECT_EQ(counts.keys_with_no_expiry[0], 0U);
}

TEST_F(KeyEntryTest, ExtendDeadlineOnlyPostponesExpiry) {
  KeyEntry entry = open_key();
  const Handle handle = entry.insert({.ttl = 1s});
  entry.extend_deadline(handle, storage.now() + 5s);
  entry.extend_deadline(handle, storage.now() + 2s);
  advance_time(5s);
  EXPECT_FALSE(entry.is_expired());
  EXPECT_EQ(find_expired(), no_handle);
  advance_time(1ms);
  EXPECT_TRUE(entry.is_expired());
  EXPECT_EQ(find_expired(), handle);
}

TEST_F(KeyEntryTest, ShortenDeadlineOnlyAdvancesExpiryAndReschedulesTimer) {
  KeyEntry entry = open_key();
  const Handle handle = entry.insert({.ttl = 1h});
  entry.shorten_deadline(handle, storage.now() + 1s);
  entry.shorten_deadline(handle, storage.now() + 5s);
  advance_time(1001ms);
  EXPECT_LE(storage.next_due(), storage.now());
  EXPECT_EQ(find_expired(), handle);
}

}  // namespace
}  // namespace holdfast::test
