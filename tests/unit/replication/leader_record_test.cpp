#include <format>

#include <gmock/gmock.h>

#include "server/replication/etcd_keys.hpp"

namespace holdfast::test {
namespace {

std::string make_record_text(std::uint64_t format, int clock_ms = 18) {
  return std::format(R"({{"format":{},"store_id":11,"epoch":12,"run_id":13,"beat":14,)"
                     R"("first":15,"last":16,"first_grace_ms":17,"active":"node:1"{}}})",
                     format, format == 1 ? "" : std::format(R"(,"clock_ms":{})", clock_ms));
}

void expect_decode_error(std::string_view text, std::uint64_t max_format,
                         const std::string& expected_message) {
  EXPECT_THAT([&] { LeaderRecord::decode(text, max_format); },
              testing::ThrowsMessage<UnreadableStore>(testing::HasSubstr(expected_message)))
      << text;
}

TEST(LeaderRecordTest, EncodesStoredFieldNames) {
  const LeaderRecord record{.store_id = 11,
                            .epoch = 12,
                            .run_id = 13,
                            .write_counter = 14,
                            .first_entry = 15,
                            .last_entry = 16,
                            .initial_grace = Duration{17},
                            .active_address = "node:1",
                            .store_time = StoreTime{18}};
  EXPECT_EQ(record.encode(), make_record_text(cluster_format));
}

TEST(LeaderRecordTest, AcceptsEveryFormatUpToMaximum) {
  for (const std::uint64_t format : {1U, 2U}) {
    EXPECT_EQ(LeaderRecord::decode(make_record_text(format), 2).encode(),
              make_record_text(cluster_format, format == 1 ? 0 : 18));
  }
}

TEST(LeaderRecordTest, ReportsNewerFormatRegardlessOfOtherFields) {
  const std::string expected_message = "has format 3, and this Holdfast reads up to format 2";
  expect_decode_error(make_record_text(3), 2, expected_message);
  expect_decode_error(R"({"format":3})", 2, expected_message);
}

TEST(LeaderRecordTest, RejectsFormatZeroMissingFieldsAndInvalidJson) {
  const std::string expected_message = "not a Holdfast leader record";
  expect_decode_error(make_record_text(0), 2, expected_message);
  expect_decode_error(R"({"format":1})", 2, expected_message);
  expect_decode_error("not JSON", 2, expected_message);
}

}  // namespace
}  // namespace holdfast::test
