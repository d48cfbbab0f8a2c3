#include "server/persistence/store_directory.hpp"

#include <algorithm>
#include <charconv>
#include <format>
#include <map>
#include <ranges>

namespace holdfast {
namespace {

constexpr const char* state_file_name = "state";
constexpr const char* temporary_state_file_name = "state.new";
// The rest of the name is the corrupt store's token ceiling.
constexpr std::string_view recovery_marker_prefix = "recovering-";

std::vector<std::string> list_recovery_markers(Disk& disk) {
  std::vector<std::string> names = disk.list();
  std::erase_if(names,
                [](const std::string& name) { return !name.starts_with(recovery_marker_prefix); });
  return names;
}

std::string find_unused_suffix(Disk& disk, std::string_view label) {
  const std::vector<std::string> names = disk.list();
  for (int number = 1;; ++number) {
    std::string suffix = std::format(".{}-{}", label, number);
    const auto has_suffix = [&](const std::string& name) { return name.ends_with(suffix); };
    if (std::ranges::none_of(names, has_suffix)) return suffix;
  }
}

}  // namespace

std::optional<RunRecord> read_state_file(Disk& disk) {
  if (!disk.contains(state_file_name)) return std::nullopt;
  return RecordFile::decode(RecordFile::read_bytes(*disk.open(state_file_name)));
}

RecordFile create_state_file(Disk& disk, const RunRecord& record) {
  const std::unique_ptr<File> file = disk.create(temporary_state_file_name);
  file->append(RecordFile::encode(record));
  file->sync();
  disk.rename(temporary_state_file_name, state_file_name);
  disk.sync();
  return RecordFile(disk.open(state_file_name));
}

RecordFile write_state_file(Disk& disk, const RunRecord& record) {
  if (!read_state_file(disk)) return create_state_file(disk, record);
  // The previous run may have crashed before it synced the file or its name.
  std::unique_ptr<File> file = disk.open(state_file_name);
  file->sync();
  disk.sync();
  RecordFile state_file(std::move(file));
  if (!state_file.has_space_for(record)) return create_state_file(disk, record);
  state_file.write(record);
  state_file.sync();
  return state_file;
}

RunRecord scan_journal(Disk& disk, Duration max_ttl) {
  std::map<std::tuple<std::uint8_t, std::string, Token>, Lease> leases;
  const JournalContents contents =
      read_journal(disk, [&](std::span<const LogRecord> records, StoreTime /*frame_time*/) {
        for (const LogRecord& record : records) {
          if (const Lease* lease = find_put_lease(record)) {
            leases[{lease->db, std::string(lease->key), lease->token}] = {
                .ttl = lease->ttl, .remaining_ttl = lease->remaining_ttl};
          } else if (const auto* ended = std::get_if<LeaseEnded>(&record)) {
            leases.erase({ended->db, std::string(ended->key), ended->token});
          }
        }
      });
  const StoreMetadata metadata = contents.metadata.value_or(StoreMetadata{});
  RunRecord record{.store_id = contents.store_id,
                   .location = disk.path(),
                   .run_id = metadata.run_id,
                   .token_ceiling = contents.token_ceiling,
                   .wait = std::max(metadata.grace_end - contents.store_time, Duration{})};
  if (contents.corruption) record.wait = std::max(record.wait, max_ttl);
  // A power loss may have lost the records of short leases.
  if (metadata.state == RunState::running) {
    record.wait = std::max(record.wait, metadata.max_short_ttl);
  }
  for (const Lease& lease : leases | std::views::values) {
    const bool is_exact = metadata.state == RunState::stopped_with_ttls;
    if (lease.ttl == infinite_ttl) {
      record.has_no_expiry = true;
    } else {
      record.wait = std::max(record.wait, is_exact ? lease.remaining_ttl : lease.ttl);
    }
  }
  return record;
}

std::string quarantine_segments(Disk& disk, std::string_view label) {
  std::string suffix = find_unused_suffix(disk, label);
  for (const std::uint64_t number : list_segments(disk)) {
    disk.rename(format_segment_name(number), format_segment_name(number) + suffix);
  }
  disk.sync();
  return suffix;
}

void detect_unfinished_recovery(Disk& disk, JournalContents& contents) {
  for (const std::string& name : list_recovery_markers(disk)) {
    std::uint64_t token_ceiling = 0;
    std::from_chars(name.data() + recovery_marker_prefix.size(), name.data() + name.size(),
                    token_ceiling);
    contents.token_ceiling = std::clamp(Token{token_ceiling}, contents.token_ceiling, max_token);
    contents.corruption = std::format("{}/{} marks an unfinished recovery", disk.path(), name);
  }
}

void remove_recovery_markers(Disk& disk) {
  for (const std::string& name : list_recovery_markers(disk)) disk.remove(name);
  disk.sync();
}

}  // namespace holdfast
