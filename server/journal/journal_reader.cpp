#include "server/journal/journal_reader.hpp"

#include <algorithm>
#include <format>
#include <utility>

#include "server/base/limits.hpp"
#include "server/journal/frame.hpp"

namespace holdfast {
namespace {

// Reads a file sequentially through a sliding buffer, so that memory use does not grow with the
// journal.
class BufferedReader {
 public:
  explicit BufferedReader(File& file) : file_(file) {}

  // Returns at least `count` bytes starting at `offset`, or fewer if the file ends first.
  std::string_view read_at(std::uint64_t offset, std::uint64_t count) {
    const std::uint64_t remaining_bytes = file_.size() - offset;
    if (offset < buffer_offset_ ||
        offset + std::min(count, remaining_bytes) > buffer_offset_ + buffer_.size()) {
      buffer_.resize(std::min(remaining_bytes, std::max<std::uint64_t>(count, 256 * limits::kib)));
      file_.read(offset, buffer_);
      buffer_offset_ = offset;
    }
    return std::string_view(buffer_).substr(offset - buffer_offset_);
  }

  std::optional<Frame> read_frame_at(std::uint64_t offset, std::uint64_t salt) {
    const auto size = read_frame_size(read_at(offset, frame_header_size));
    if (!size || *size > file_.size() - offset) return std::nullopt;
    return decode_frame(read_at(offset, *size).substr(0, *size), salt);
  }

  // Returns the next offset after `offset` at which a frame could begin.
  std::uint64_t find_next_candidate(std::uint64_t offset) {
    const std::string_view bytes = read_at(offset + 1, 1);
    return offset + 1 + std::min(bytes.find(frame_marker.front()), bytes.size());
  }

  bool is_zero_from(std::uint64_t offset) {
    while (offset < file_.size()) {
      const std::string_view bytes = read_at(offset, 1);
      if (bytes.find_first_not_of('\0') != std::string_view::npos) return false;
      offset += bytes.size();
    }
    return true;
  }

 private:
  File& file_;
  std::uint64_t buffer_offset_ = 0;
  std::string buffer_;
};

class JournalReader {
 public:
  JournalReader(Disk& disk, const RecordSink& apply) : disk_(disk), apply_(apply) {}

  JournalContents read(CrashMarker* crash_marker) && {
    for (const std::uint64_t number : list_segments(disk_)) open_segment(number);
    if (contents_.segments.empty()) return std::move(contents_);

    has_complete_base_ = contents_.segments.front().number == 1;
    for (std::size_t index = 0; index < contents_.segments.size(); ++index) read_frames(index);

    if (contents_.torn_tail && contents_.synced_lsn > contents_.last_lsn) {
      report_corruption(
          contents_.segments[contents_.torn_tail->segment_index].number,
          std::format("has a corrupt or missing frame at byte {}", contents_.torn_tail->offset));
    }
    if (!has_complete_base_ || !contents_.metadata) {
      report_corruption(contents_.segments.front().number,
                        "is truncated, or the previous segment is missing");
    }
    if (crash_marker != nullptr && contents_.metadata) {
      contents_.marker = crash_marker->read(contents_.store_id, contents_.metadata->run_id);
    }
    if (contents_.marker) read_marker_frames(contents_.marker->frames);
    return std::move(contents_);
  }

 private:
  void open_segment(std::uint64_t number) {
    std::shared_ptr<File> file = disk_.open(format_segment_name(number));
    const auto header =
        decode_segment_header(BufferedReader(*file).read_at(0, segment_header_size));
    if (!header) {
      const std::optional<std::uint32_t> newer_version = header.error().newer_version;
      if (!newer_version) return report_corruption(number, "has a corrupt header");
      throw std::runtime_error(std::format(
          "{} has format {}, and this Holdfast reads up to format {}; run the newer version that "
          "wrote it",
          get_segment_path(number), *newer_version, format_version));
    }
    if (contents_.segments.empty()) contents_.store_id = header->store_id;
    if (header->store_id != contents_.store_id) {
      report_corruption(number, "belongs to another store");
    }
    contents_.segments.push_back({number, header->salt, std::move(file), header->version});
  }

  // Frames in the torn tail are not applied, but they are still decoded, because a later frame may
  // show that the torn part had been synced.
  void read_frames(std::size_t index) {
    const Segment& segment = contents_.segments[index];
    BufferedReader reader(*segment.file);
    contents_.end_offset = segment.file->size();
    for (std::uint64_t offset = segment_header_size; offset < segment.file->size();) {
      const std::optional<Frame> frame = reader.read_frame_at(offset, segment.salt);
      // A segment may be preallocated with zeros. If they replaced frames, the next segment is out
      // of sequence, or the synced sequence number in the state file is not reached.
      if (!frame && !contents_.torn_tail && reader.is_zero_from(offset)) {
        contents_.end_offset = offset;
        return;
      }
      const bool is_in_sequence = frame && (frame->sequence == contents_.last_lsn + 1 ||
                                            (contents_.last_lsn == 0 && !has_complete_base_));
      if (!is_in_sequence && !contents_.torn_tail) contents_.torn_tail = {index, offset};
      if (!frame) {
        offset = reader.find_next_candidate(offset);
        continue;
      }
      contents_.synced_lsn = std::max(contents_.synced_lsn, frame->synced_lsn);
      process_frame(*frame, !contents_.torn_tail, segment.number, offset);
      offset += frame->size;
    }
  }

  // The ring may begin with frames that are in the files too, and lacks those that did not fit.
  void read_marker_frames(std::string& frames) {
    const std::string ring = std::exchange(frames, {});
    const Segment& last = contents_.torn_tail
                              ? contents_.segments[contents_.torn_tail->segment_index]
                              : contents_.segments.back();
    for (std::string_view bytes = ring; !contents_.corruption;) {
      const std::uint64_t size = read_frame_size(bytes).value_or(0);
      std::optional<Frame> frame;
      for (const Segment& segment : contents_.segments) {
        if (!frame) frame = decode_frame(bytes.substr(0, size), segment.salt);
      }
      if (!frame || frame->sequence > contents_.last_lsn + 1) return;
      if (frame->sequence > contents_.last_lsn) {
        process_frame(*frame, true, last.number, last.file->size() + frames.size());
        frames += bytes.substr(0, size);
        reseal_frame(std::span(frames).last(size), last.salt);
      }
      bytes.remove_prefix(size);
    }
  }

  // `segment_number` and `offset` locate the frame in an error message.
  void process_frame(const Frame& frame, bool is_applied, std::uint64_t segment_number,
                     std::uint64_t offset) {
    if (is_applied) {
      contents_.last_lsn = frame.sequence;
      contents_.store_time = frame.store_time;
    }
    const DecodeStatus status = process_records(frame, is_applied);
    if (status == DecodeStatus::unsupported) {
      throw std::runtime_error(std::format(
          "{} has a record at byte {} that this Holdfast cannot read; run the newer version that "
          "wrote it",
          get_segment_path(segment_number), offset));
    }
    if (status == DecodeStatus::invalid) {
      report_corruption(segment_number,
                        std::format("has an invalid record in the frame at byte {}", offset));
    }
  }

  DecodeStatus process_records(const Frame& frame, bool is_applied) {
    constexpr std::size_t batch_size = 32;
    for (std::string_view bytes = frame.records; !bytes.empty();) {
      records_.clear();
      const DecodeStatus status = read_records(bytes, frame.version, batch_size, records_);
      if (status != DecodeStatus::ok) return status;
      for (const LogRecord& record : records_) update_contents(record, is_applied);
      if (is_applied) apply_(records_, frame.store_time);
    }
    return DecodeStatus::ok;
  }

  void update_contents(const LogRecord& record, bool is_applied) {
    if (const Lease* lease = find_put_lease(record)) {
      if (lease->ttl == infinite_ttl) {
        contents_.has_no_expiry = true;
      } else {
        contents_.longest_ttl = std::max(contents_.longest_ttl, lease->ttl);
      }
    } else if (const auto* metadata = std::get_if<StoreMetadata>(&record)) {
      contents_.token_ceiling = std::max(contents_.token_ceiling, metadata->token_ceiling);
      if (is_applied) contents_.metadata = *metadata;
    } else if (const auto* checkpoint = std::get_if<Checkpoint>(&record)) {
      if (is_applied && checkpoint->segment_number >= contents_.segments.front().number) {
        has_complete_base_ = true;
      }
    }
  }

  std::string get_segment_path(std::uint64_t number) const {
    return std::format("{}/{}", disk_.path(), format_segment_name(number));
  }
  void report_corruption(std::uint64_t number, std::string_view description) {
    if (!contents_.corruption)
      contents_.corruption = std::format("{} {}", get_segment_path(number), description);
  }

  Disk& disk_;
  const RecordSink& apply_;
  JournalContents contents_;
  bool has_complete_base_ = false;  // the segments include segment 1 or a checkpoint
  std::vector<LogRecord> records_;
};

}  // namespace

JournalContents read_journal(Disk& disk, const RecordSink& apply, CrashMarker* crash_marker) {
  return JournalReader(disk, apply).read(crash_marker);
}

}  // namespace holdfast
