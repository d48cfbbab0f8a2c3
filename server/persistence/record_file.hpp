#pragma once

#include <memory>
#include <optional>

#include "server/journal/disk.hpp"
#include "server/persistence/run_record.hpp"

namespace holdfast {

// A file with two equal halves, each of which holds a RunRecord and ends on a block boundary. The
// valid record with the higher generation counts. A write never goes to the half that was synced
// last, so a torn write loses at most the unsynced generations, and needs no new disk space.
class RecordFile {
 public:
  // Returns the contents of a new file.
  static std::string encode(const RunRecord& record);
  static std::optional<RunRecord> decode(std::string_view bytes);
  static std::string read_bytes(File& file);

  // `file` must be synced.
  explicit RecordFile(std::unique_ptr<File> file);

  bool has_space_for(const RunRecord& record) const;
  bool is_intact() const { return file_->is_intact(); }
  void write(const RunRecord& record);
  // Does nothing if there was no write since the last call.
  void sync();

 private:
  std::unique_ptr<File> file_;
  std::size_t synced_half_ = 0;
  bool is_dirty_ = false;
};

}  // namespace holdfast
