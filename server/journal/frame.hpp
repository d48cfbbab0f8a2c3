#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "server/journal/log.hpp"
#include "server/journal/store_clock.hpp"

// A frame is the log's unit of atomicity: it is either stored completely or lost completely.
//
//   | "HFJ", version | checksum of the rest | records' size | sequence | synced | clock | records
//   0                4                      12              20         28       36      44
//
// A version 1 frame has no clock field.
namespace holdfast {

// The magic bytes and the version with which every new frame begins. Readers detect a newer format
// from the segment header or the leader record, so raising this version requires raising theirs.
inline constexpr std::string_view frame_marker = "HFJ\x02";
inline constexpr auto frame_version = static_cast<std::uint8_t>(frame_marker.back());
inline constexpr std::size_t frame_header_size = 44;

struct Frame {
  LogSequenceNumber sequence = 0;
  LogSequenceNumber synced_lsn = 0;  // the last frame known to be durable when this was sealed
  StoreTime store_time{};            // the times in `records` are relative to this; 0 in version 1
  std::uint8_t version = frame_version;
  std::size_t size = 0;  // including the header
  std::string_view records;
};

// Fills in the header at the start of `frame`. `salt` seeds the checksum, so that neither a
// client's key nor a stale disk block can be mistaken for a frame.
void seal_frame(std::span<char> frame, LogSequenceNumber sequence, LogSequenceNumber synced_lsn,
                StoreTime store_time, std::uint64_t salt);

// Recomputes the checksum of a sealed frame of the current version with `salt`.
void reseal_frame(std::span<char> frame, std::uint64_t salt);

// Returns the total frame size that `header` declares. The checksum is not verified, so the size is
// untrusted. Accepts every frame version from 1 to `max_version`.
std::optional<std::uint64_t> read_frame_size(std::string_view header,
                                             std::uint8_t max_version = frame_version);

// Returns nullopt unless `bytes` is exactly one frame with a valid checksum and a version from 1
// to `max_version`.
std::optional<Frame> decode_frame(std::string_view bytes, std::uint64_t salt,
                                  std::uint8_t max_version = frame_version);

std::uint64_t compute_checksum(std::string_view bytes, std::uint64_t salt);

}  // namespace holdfast
