#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "server/journal/records.hpp"
#include "server/journal/segment.hpp"

namespace holdfast {

// The result of reading a journal.
struct JournalContents {
  std::vector<Segment> segments;  // empty for a new store
  std::uint64_t store_id = 0;
  LogSequenceNumber last_lsn = 0;    // the last frame applied
  LogSequenceNumber synced_lsn = 0;  // the last frame that another frame reports as synced
  StoreTime store_time{};            // that of the last frame applied
  std::optional<StoreMetadata> metadata;
  Token token_ceiling = Token::none;  // the highest found, even after a corrupt frame
  // Likewise for the TTLs of all leases in the journal, including those that have ended.
  Duration longest_ttl{};
  bool has_no_expiry = false;

  // The offset in the last segment after which every byte is zero, unless there is a torn tail.
  std::uint64_t end_offset = 0;

  // The location of the first invalid or out-of-sequence frame.
  struct TornTail {
    std::size_t segment_index;
    std::uint64_t offset;
  };
  std::optional<TornTail> torn_tail;

  // The crash marker of the last run, if it was given and still exists. Its `frames` are only those
  // that were applied after the files' frames, and their checksums are for the segment that
  // remains the last one without the torn tail.
  std::optional<CrashMarker::Contents> marker;

  // Set if synced data is missing or invalid. The message names the file.
  std::optional<std::string> corruption;
};

using RecordSink = std::function<void(std::span<const LogRecord>, StoreTime frame_time)>;

// Passes the records to `apply` in order, up to the first torn or missing frame. Modifies no file.
// Continues with the frames in `crash_marker`, if that is not null. Throws if the journal's format
// is newer than this program supports.
JournalContents read_journal(Disk& disk, const RecordSink& apply,
                             CrashMarker* crash_marker = nullptr);

}  // namespace holdfast
