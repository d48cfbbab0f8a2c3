#include "server/journal/records.hpp"

#include <gtest/gtest.h>

#include "server/base/limits.hpp"

namespace holdfast::test {
namespace {

using namespace std::literals;

std::string encode_record(const LogRecord& record) {
  RecordWriter writer;
  std::visit([&](const auto& fields) { writer.add(fields); }, record);
  return std::string(writer.bytes());
}

std::optional<LogRecord> decode_record(std::string_view bytes, std::uint8_t version = 2) {
  std::vector<LogRecord> records;
  if (read_records(bytes, version, 1, records) != DecodeStatus::ok || !bytes.empty()) {
    return std::nullopt;
  }
  return records.at(0);
}

DecodeStatus get_decode_status(std::string_view bytes, std::uint8_t version = 2) {
  std::vector<LogRecord> records;
  return read_records(bytes, version, SIZE_MAX, records);
}

using Examples = std::vector<std::pair<LogRecord, std::string_view>>;

void expect_decoding_and_no_prefix(const Examples& examples, std::uint8_t version) {
  for (const auto& [record, bytes] : examples) {
    EXPECT_EQ(decode_record(bytes, version), record);
    for (std::size_t size = 1; size < bytes.size(); ++size) {
      EXPECT_EQ(get_decode_status(bytes.substr(0, size), version), DecodeStatus::invalid);
    }
  }
}

TEST(RecordCodecTest, MatchesDocumentedEncodingAndRejectsTruncation) {
  const Examples examples{
      {Lease{"k", "o", "L", Token{0x0102}, 300ms, 298ms, 5ms, Mode{3}, 9, true, true, true},
       "\x01\x93\0\x79\x02\x01\0\0\0\0\0\x03\xac\x02\x02\x05\x01k\x01o\x01L"sv},
      {Lease{.key = "k", .owner = "o", .token = Token{7}, .ttl = 1ms, .user = "u"},
       "\x01\x94\0\x80\x04\x07\0\0\0\0\0\0\0\x01\x01\0\x01k\x01o\0\x01u"sv},
      {LeaseEnded{"k", Token{7}, 15}, "\x02\x8a\0\x0f\x07\0\0\0\0\0\0\x01k"sv},
      {StoreMetadata{9, Token{7}, 1ms, 2ms, 3ms, RunState::stopped_with_ttls, Token{6}, 4ms, true,
                     true, 5ms, 6ms, 7, 8ms},
       "\x03\x99\0\x09\x07\0\0\0\0\0\0\x01\x02\x03\x02\x06\0\0\0\0\0\0\x04\x03\x05\x06\x07\x08"sv},
      {Lease{.key = "k",
             .token = Token{1},
             .ttl = infinite_ttl,
             .remaining_ttl = 7ms,
             .is_string_key = true},
       "\x01\x96\0\xa0\x02\x01\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\x01\x07\0\x01k\0\0"sv},
      {ObjectChanged{{.key = "k",
                      .token = Token{1},
                      .ttl = 3ms,
                      .remaining_ttl = 2ms,
                      .is_durable = true,
                      .object_type = ObjectType::hash},
                     false,
                     {{"m", "v"}, {"n", std::nullopt}}},
       "\x07\x9b\x80\x80\x80\0\x80\x01\x01\0\0\0\0\0\0\0\x03\x01\0\x01k\0\0\x01\0\x02\x01m\x02v\x01n\0"sv},
      {ShortLeasesDropped{128ms}, "\x04\x82\0\x80\x01"sv},
      {Checkpoint{2}, "\x05\x81\0\x02"sv},
      {LeasesExtended{}, "\x06\x80\0"sv}};
  for (const auto& [record, bytes] : examples) EXPECT_EQ(encode_record(record), bytes);
  expect_decoding_and_no_prefix(examples, 2);
}

TEST(RecordCodecTest, IgnoresTrailingFieldsAndIgnorableTypes) {
  EXPECT_EQ(decode_record("\x05\x03\x02xy"), LogRecord{Checkpoint{2}});
  std::string_view bytes = "\x40\x02xy\x05\x01\x07";
  std::vector<LogRecord> records;
  EXPECT_EQ(read_records(bytes, 2, 2, records), DecodeStatus::ok);
  EXPECT_EQ(records, std::vector<LogRecord>{Checkpoint{7}});
}

TEST(RecordCodecTest, ReportsUnknownTypeOrFlagAsUnsupported) {
  EXPECT_EQ(get_decode_status("\x3f\x01x"), DecodeStatus::unsupported);
  EXPECT_EQ(get_decode_status("\x01\x02\x80\x08"), DecodeStatus::unsupported);
  EXPECT_EQ(get_decode_status("\x3f\x01x", 1), DecodeStatus::invalid);
}

TEST(RecordCodecTest, DecodesFormat1AndRejectsTruncation) {
  const Examples examples{
      {Lease{"k", "o", "L", Token{0x0102}, 300ms, 298ms, 5ms, Mode{3}, 9, true, true},
       "\x01\x39\x02\x01\0\0\0\0\0\x03\xac\x02\x02\x05\x01k\x01o\x01L"sv},
      {LeaseEnded{"k", Token{7}, 15}, "\x02\x0f\x07\0\0\0\0\0\0\x01k"sv},
      {StoreMetadata{9, Token{7}, 1ms, 2ms, 3ms, RunState::stopped_with_ttls, Token{7}, 0ms, true,
                     true},
       "\x03\x09\x07\0\0\0\0\0\0\x01\x02\x03\x02"sv},
      {ShortLeasesDropped{128ms}, "\x04\x80\x01"sv},
      {Checkpoint{2}, "\x05\x02"sv}};
  expect_decoding_and_no_prefix(examples, 1);
}

TEST(RecordCodecTest, RoundTripsMaximumValues) {
  const std::string key(limits::max_key_bytes, '\0');
  const std::string text(limits::max_owner_bytes, '\xff');
  for (const LogRecord& record : {LogRecord{Lease{key, text, text, max_token, infinite_ttl,
                                                  infinite_ttl, infinite_ttl, Mode::shared, 15}},
                                  LogRecord{StoreMetadata{UINT64_MAX, max_token, infinite_ttl,
                                                          infinite_ttl, infinite_ttl}}}) {
    EXPECT_EQ(decode_record(encode_record(record)), record);
  }
}

TEST(RecordCodecTest, RejectsOutOfRangeFields) {
  EXPECT_FALSE(decode_record(encode_record(LeaseEnded{"", Token{1}})));
  EXPECT_FALSE(decode_record(encode_record(LeaseEnded{"k", Token{1}, 16})));
  EXPECT_FALSE(
      decode_record(encode_record(LeaseEnded{"k", Token{std::to_underlying(max_token) + 1}})));
  EXPECT_FALSE(decode_record(
      encode_record(LeaseEnded{std::string(limits::max_key_bytes + 1, 'k'), Token{1}})));
  EXPECT_FALSE(decode_record(
      encode_record(Lease{.key = "k", .owner = "o", .ttl = 1ms, .remaining_ttl = 2ms})));
}

}  // namespace
}  // namespace holdfast::test
