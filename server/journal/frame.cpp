#include "server/journal/frame.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <boost/endian/arithmetic.hpp>
#include <xxhash.h>

namespace holdfast {
namespace {

struct FrameHeader {
  std::array<char, 3> magic;
  std::uint8_t version;
  boost::endian::little_uint64_t checksum;
  boost::endian::little_uint64_t records_size;
  boost::endian::little_uint64_t sequence;
  boost::endian::little_uint64_t synced_lsn;
  boost::endian::little_uint64_t store_time;
};
static_assert(sizeof(FrameHeader) == frame_header_size);

constexpr std::string_view frame_magic = frame_marker.substr(0, offsetof(FrameHeader, version));
constexpr std::size_t checksummed_offset = offsetof(FrameHeader, records_size);

constexpr std::size_t get_header_size(std::uint8_t version) {
  return version == 1 ? offsetof(FrameHeader, store_time) : frame_header_size;
}

// Fields that `bytes` is too short to contain are 0.
FrameHeader load_frame_header(std::string_view bytes) {
  FrameHeader header{};
  std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof header));
  if (header.version == 1) header.store_time = 0;
  return header;
}

// The version field precedes the checksummed bytes, so it is mixed into the seed. Otherwise
// corruption that changed one supported version into another would go undetected. The seed of
// version 1 is `salt` itself.
std::uint64_t compute_frame_checksum(std::string_view frame, std::uint8_t version,
                                     std::uint64_t salt) {
  return compute_checksum(frame.substr(checksummed_offset), salt + version - 1);
}

}  // namespace

std::uint64_t compute_checksum(std::string_view bytes, std::uint64_t salt) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), salt);
}

void seal_frame(std::span<char> frame, LogSequenceNumber sequence, LogSequenceNumber synced_lsn,
                StoreTime store_time, std::uint64_t salt) {
  FrameHeader header{{},
                     frame_version,
                     0,
                     frame.size() - frame_header_size,
                     sequence,
                     synced_lsn,
                     static_cast<std::uint64_t>(store_time.count())};
  std::ranges::copy(frame_magic, header.magic.begin());
  std::memcpy(frame.data(), &header, sizeof header);
  reseal_frame(frame, salt);
}

void reseal_frame(std::span<char> frame, std::uint64_t salt) {
  FrameHeader header = load_frame_header(std::string_view(frame));
  header.checksum = compute_frame_checksum(std::string_view(frame), frame_version, salt);
  std::memcpy(frame.data(), &header, checksummed_offset);
}

std::optional<std::uint64_t> read_frame_size(std::string_view header, std::uint8_t max_version) {
  if (!header.starts_with(frame_magic)) return std::nullopt;
  const FrameHeader fields = load_frame_header(header);
  if (fields.version < 1 || fields.version > max_version) return std::nullopt;
  const std::size_t header_size = get_header_size(fields.version);
  const std::uint64_t records_size = fields.records_size;
  if (header.size() < header_size || records_size > UINT64_MAX - header_size) return std::nullopt;
  return header_size + records_size;
}

std::optional<Frame> decode_frame(std::string_view bytes, std::uint64_t salt,
                                  std::uint8_t max_version) {
  if (read_frame_size(bytes, max_version) != bytes.size()) return std::nullopt;
  const FrameHeader header = load_frame_header(bytes);
  if (header.checksum != compute_frame_checksum(bytes, header.version, salt)) return std::nullopt;
  return Frame{
      .sequence = header.sequence,
      .synced_lsn = header.synced_lsn,
      .store_time = StoreTime{std::min<std::uint64_t>(header.store_time, max_store_time.count())},
      .version = header.version,
      .size = bytes.size(),
      .records = bytes.substr(get_header_size(header.version))};
}

}  // namespace holdfast
