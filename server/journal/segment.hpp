#pragma once

#include <cstdint>
#include <expected>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/journal/disk.hpp"

// The journal is a sequence of numbered segment files, each a header followed by frames:
//
//   | "HOLDFAST" | format version | store id | salt | checksum of the header so far | frames
//   0            8                12         20     28                              36
namespace holdfast {

inline constexpr std::uint32_t format_version = 2;
inline constexpr std::size_t segment_header_size = 36;

struct SegmentHeader {
  std::uint32_t version = format_version;
  std::uint64_t store_id = 0;
  std::uint64_t salt = 0;
};

struct Segment {
  std::uint64_t number = 0;
  std::uint64_t salt = 0;
  std::shared_ptr<File> file;
  std::uint32_t version = format_version;
};

std::string format_segment_name(std::uint64_t number);
std::optional<std::uint64_t> parse_segment_name(const std::string& name);
std::vector<std::uint64_t> list_segments(Disk& disk);

std::string encode_segment_header(const SegmentHeader& header);

struct SegmentHeaderError {
  // Set if a newer program wrote the header. Otherwise the header is corrupt.
  std::optional<std::uint32_t> newer_version;

  bool operator==(const SegmentHeaderError&) const = default;
};

// Accepts every format version from 1 to `max_version`.
std::expected<SegmentHeader, SegmentHeaderError> decode_segment_header(
    std::string_view bytes, std::uint32_t max_version = format_version);

}  // namespace holdfast
