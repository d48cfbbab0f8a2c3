#include "server/journal/segment.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <format>

#include <boost/endian/arithmetic.hpp>

#include "server/journal/frame.hpp"

namespace holdfast {
namespace {

constexpr std::string_view segment_magic = "HOLDFAST";
constexpr std::string_view segment_prefix = "journal-";

struct StoredHeader {
  std::array<char, 8> magic;
  boost::endian::little_uint32_t version;
  boost::endian::little_uint64_t store_id;
  boost::endian::little_uint64_t salt;
  boost::endian::little_uint64_t checksum;
};
static_assert(sizeof(StoredHeader) == segment_header_size);

std::uint64_t compute_header_checksum(const StoredHeader& stored) {
  return compute_checksum(
      {reinterpret_cast<const char*>(&stored), offsetof(StoredHeader, checksum)}, 0);
}

}  // namespace

std::string format_segment_name(std::uint64_t number) {
  return std::format("{}{:010}.log", segment_prefix, number);
}

std::optional<std::uint64_t> parse_segment_name(const std::string& name) {
  if (!name.starts_with(segment_prefix)) return std::nullopt;
  std::uint64_t number = 0;
  std::from_chars(name.data() + segment_prefix.size(), name.data() + name.size(), number);
  return name == format_segment_name(number) ? std::optional(number) : std::nullopt;
}

std::vector<std::uint64_t> list_segments(Disk& disk) {
  std::vector<std::uint64_t> numbers;
  for (const std::string& name : disk.list()) {
    if (const auto number = parse_segment_name(name)) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::string encode_segment_header(const SegmentHeader& header) {
  StoredHeader stored{{}, header.version, header.store_id, header.salt, 0};
  std::ranges::copy(segment_magic, stored.magic.begin());
  stored.checksum = compute_header_checksum(stored);
  return {reinterpret_cast<const char*>(&stored), sizeof stored};
}

std::expected<SegmentHeader, SegmentHeaderError> decode_segment_header(std::string_view bytes,
                                                                       std::uint32_t max_version) {
  constexpr std::unexpected corrupt(SegmentHeaderError{});
  if (bytes.size() < segment_header_size || !bytes.starts_with(segment_magic)) return corrupt;
  StoredHeader stored{};
  std::memcpy(&stored, bytes.data(), sizeof stored);
  const SegmentHeader header{stored.version, stored.store_id, stored.salt};

  // A newer format may have another layout, so its checksum cannot be verified. To distinguish it
  // from a corrupt version field, find the supported version, if any, that the checksum matches.
  for (std::uint32_t version = max_version; version >= 1; --version) {
    stored.version = version;
    if (stored.checksum != compute_header_checksum(stored)) continue;
    if (header.version != version) return corrupt;
    return header;
  }
  if (header.version <= max_version) return corrupt;
  return std::unexpected(SegmentHeaderError{.newer_version = header.version});
}

}  // namespace holdfast
