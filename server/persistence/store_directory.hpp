#pragma once

#include "server/journal/journal_reader.hpp"
#include "server/persistence/record_file.hpp"

// The files of a store other than its live segments.
namespace holdfast {

// Returns nullopt if the state file is missing or invalid.
std::optional<RunRecord> read_state_file(Disk& disk);
// Durably and atomically replaces the state file.
RecordFile create_state_file(Disk& disk, const RunRecord& record);
// The same, but in place if possible, so that it also works on a full disk. `record` must have a
// higher generation than the file.
RecordFile write_state_file(Disk& disk, const RunRecord& record);

// Derives a record from the leases in a journal that has no state file. If the journal is
// corrupt, the wait is at least `max_ttl`.
RunRecord scan_journal(Disk& disk, Duration max_ttl);

// Renames every segment, and returns the suffix that it added, such as ".damaged-1" for the `label`
// "damaged".
std::string quarantine_segments(Disk& disk, std::string_view label);

// Version 0.1.0 marked a --recover that was in progress with a file. If there is one, this sets
// `contents.corruption` and raises its token ceiling.
void detect_unfinished_recovery(Disk& disk, JournalContents& contents);
void remove_recovery_markers(Disk& disk);

}  // namespace holdfast
