// A reader must accept every older format, and must not mistake corruption for a newer one.
#include <gtest/gtest.h>

#include "server/journal/frame.hpp"
#include "server/journal/segment.hpp"

namespace holdfast::test {
namespace {

constexpr std::size_t segment_version_offset = 8;
constexpr std::size_t segment_salt_offset = 20;
constexpr std::size_t frame_version_offset = 3;
constexpr std::uint64_t frame_salt = 77;
constexpr std::unexpected corrupt_header(SegmentHeaderError{});

std::string make_segment_header(std::uint32_t version) {
  return encode_segment_header({.version = version, .store_id = 7, .salt = 9});
}

// Returns the version that a reader of the versions up to `max_version` decodes from `bytes`.
std::expected<std::uint32_t, SegmentHeaderError> decode_version(std::string_view bytes,
                                                                std::uint32_t max_version) {
  return decode_segment_header(bytes, max_version).transform([](const SegmentHeader& header) {
    return header.version;
  });
}

// Follows docs/journal-format.md instead of calling seal_frame(), which writes the latest version.
std::string make_version_1_frame() {
  const auto encode_uint64 = [](std::uint64_t value) {
    std::string bytes;
    for (int shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(value >> shift);
    return bytes;
  };
  const std::string body = encode_uint64(7) + encode_uint64(5) + encode_uint64(4) + "records";
  return "HFJ\x01" + encode_uint64(compute_checksum(body, frame_salt)) + body;
}

TEST(SegmentVersionTest, AcceptsEveryVersionUpToMaximum) {
  for (std::uint32_t max_version = 1; max_version <= 3; ++max_version) {
    for (std::uint32_t version = 1; version <= max_version; ++version) {
      const auto header = decode_segment_header(make_segment_header(version), max_version);
      ASSERT_TRUE(header) << "version " << version << ", max_version " << max_version;
      EXPECT_EQ(header->version, version);
      EXPECT_EQ(header->store_id, 7U);
      EXPECT_EQ(header->salt, 9U);
    }
  }
}

TEST(SegmentVersionTest, ReportsNewerVersionRegardlessOfChecksum) {
  const std::unexpected newer_format(SegmentHeaderError{.newer_version = 3});
  std::string bytes = make_segment_header(3);
  EXPECT_EQ(decode_version(bytes, 2), newer_format);
  bytes.back() ^= 1;
  EXPECT_EQ(decode_version(bytes, 2), newer_format);
}

TEST(SegmentVersionTest, ReportsModifiedVersionFieldAsCorruption) {
  for (const std::uint32_t version : {1U, 2U}) {
    for (std::uint32_t modified_version = 0; modified_version < 256; ++modified_version) {
      if (modified_version == version) continue;
      std::string bytes = make_segment_header(version);
      bytes[segment_version_offset] = static_cast<char>(modified_version);
      EXPECT_EQ(decode_version(bytes, 2), corrupt_header) << version << " to " << modified_version;
    }
  }
}

TEST(SegmentVersionTest, ReportsChecksumMismatchInOlderVersionAsCorruption) {
  std::string bytes = make_segment_header(1);
  bytes[segment_salt_offset] ^= 1;
  EXPECT_EQ(decode_version(bytes, 2), corrupt_header);
}

TEST(SegmentVersionTest, ReportsVersionZeroAsCorruption) {
  EXPECT_EQ(decode_version(make_segment_header(0), 2), corrupt_header);
}

TEST(FrameVersionTest, AcceptsVersion1UnderNewerReader) {
  const std::string bytes = make_version_1_frame();
  for (std::uint8_t max_version = 1; max_version <= 3; ++max_version) {
    EXPECT_EQ(read_frame_size(bytes, max_version), bytes.size());
    const std::optional<Frame> frame = decode_frame(bytes, frame_salt, max_version);
    ASSERT_TRUE(frame) << "max_version " << int{max_version};
    EXPECT_EQ(frame->sequence, 5U);
    EXPECT_EQ(frame->synced_lsn, 4U);
    EXPECT_EQ(frame->records, "records");
  }
}

TEST(FrameVersionTest, RejectsModifiedVersionField) {
  for (int modified_version = 0; modified_version < 256; ++modified_version) {
    if (modified_version == 1) continue;
    std::string bytes = make_version_1_frame();
    bytes[frame_version_offset] = static_cast<char>(modified_version);
    EXPECT_FALSE(decode_frame(bytes, frame_salt, 3)) << modified_version;
  }
}

}  // namespace
}  // namespace holdfast::test
