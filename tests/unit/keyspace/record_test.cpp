#include "server/keyspace/record.hpp"

#include <array>
#include <string>

#include <gtest/gtest.h>

#include "tests/unit/keyspace/slab_fixture.hpp"

namespace holdfast::test {
namespace {

using RecordTest = SlabFixture;

TEST_F(RecordTest, FieldsCoverEveryHeaderBitExactlyOnce) {
  using namespace record_layout;
  std::array<std::uint64_t, word_count> used_bits{};
  for (const Field field : {token, owner_size, deadline, key_size, db, has_label, is_revoked, kind,
                            is_recovered, is_durable, granted_high, granted_low, prev, next, ttl}) {
    ASSERT_LE(field.shift + field.width, 64U);
    const std::uint64_t mask = field.max_value() << field.shift;
    EXPECT_EQ(used_bits.at(field.word) & mask, 0U) << field.word << ':' << field.shift;
    used_bits.at(field.word) |= mask;
  }
  for (const std::uint64_t word : used_bits) EXPECT_EQ(word, UINT64_MAX);
}

TEST_F(RecordTest, FillStoresMaximumValuesAndClearsFlagsAndLinks) {
  const std::string key(limits::max_key_bytes, 'k');
  const std::string owner(limits::max_owner_bytes, 'o');
  const std::size_t size = sizeof(Record) + key.size() + owner.size();
  const Instant now = no_deadline - Duration{10};
  Record& record = slab[allocate_record(size)];
  record.mark_labeled();
  record.set_revoked(true);
  record.set_prev(1);
  record.set_next(1);

  record.fill({key, 0, limits::database_count - 1},
              {RecordKind::shared_lease, infinite_ttl, max_token, owner}, now, no_deadline);
  EXPECT_EQ(record.key(), key);
  EXPECT_EQ(record.owner(), owner);
  EXPECT_EQ(record.size(), size);
  EXPECT_EQ(record.db(), limits::database_count - 1);
  EXPECT_EQ(record.kind(), RecordKind::shared_lease);
  EXPECT_EQ(record.token(), max_token);
  EXPECT_EQ(record.ttl(), infinite_ttl);
  EXPECT_EQ(record.deadline(), no_deadline);
  EXPECT_EQ(record.get_age(now + Duration{7}), Duration{7});
  EXPECT_FALSE(record.has_label());
  EXPECT_FALSE(record.is_revoked());
  EXPECT_EQ(record.prev(), no_handle);
  EXPECT_EQ(record.next(), no_handle);
}

TEST_F(RecordTest, GrantTimeBeforeProcessStartGivesCorrectAgeAndPreservesAdjacentFields) {
  Record& record = slab[allocate_record()];
  record.set_granted(Instant{Duration{-5000}});
  EXPECT_EQ(record.get_age(Instant{Duration{1000}}), Duration{6000});
  EXPECT_EQ(record.kind(), RecordKind::exclusive_lease);
  EXPECT_EQ(record.prev(), no_handle);
}

}  // namespace
}  // namespace holdfast::test
