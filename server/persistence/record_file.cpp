#include "server/persistence/record_file.hpp"

#include <algorithm>

#include "server/base/limits.hpp"

namespace holdfast {
namespace {

std::optional<RunRecord> decode_half(std::string_view bytes, std::size_t index) {
  return decode_run_record(bytes.substr(index * (bytes.size() / 2)));
}

std::size_t find_latest_half(std::string_view bytes) {
  const auto get_generation = [&](std::size_t index) {
    return decode_half(bytes, index).transform([](const RunRecord& half) {
      return half.generation;
    });
  };
  return get_generation(1) > get_generation(0) ? 1 : 0;
}

}  // namespace

std::string RecordFile::encode(const RunRecord& record) {
  constexpr std::size_t block_size = 4 * limits::kib;
  std::string half = encode_run_record(record);
  half.resize((half.size() + block_size - 1) / block_size * block_size);
  return half + half;
}

std::optional<RunRecord> RecordFile::decode(std::string_view bytes) {
  return decode_half(bytes, find_latest_half(bytes));
}

std::string RecordFile::read_bytes(File& file) {
  std::string bytes(std::min<std::uint64_t>(file.size(), limits::max_record_file_bytes), '\0');
  file.read(0, bytes);
  return bytes;
}

RecordFile::RecordFile(std::unique_ptr<File> file)
    : file_(std::move(file)), synced_half_(find_latest_half(read_bytes(*file_))) {}

bool RecordFile::has_space_for(const RunRecord& record) const {
  return encode(record).size() == file_->size();
}

void RecordFile::write(const RunRecord& record) {
  is_dirty_ = true;
  file_->overwrite((1 - synced_half_) * (file_->size() / 2), encode_run_record(record));
}

void RecordFile::sync() {
  if (!is_dirty_) return;
  file_->sync();
  synced_half_ = 1 - synced_half_;
  is_dirty_ = false;
}

}  // namespace holdfast
