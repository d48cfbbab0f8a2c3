#pragma once

#include <optional>

#include "server/journal/journal.hpp"
#include "server/persistence/run_recorder.hpp"
#include "server/store/recovery.hpp"
#include "server/store/scans.hpp"

namespace holdfast {

// Connects a store to a journal for one run: replay, maintenance and clean shutdown. It starts no
// threads; JournalThreads does, or a test calls the steps directly.
class DurableStore {
 public:
  struct Options {
    std::uint64_t run_id = 0;
    std::uint64_t entropy = 0;
    Duration sync_above{};
    Duration max_ttl = limits::max_ttl;
    Duration grace{};
    std::optional<Duration> recovery_grace;  // see StartPolicy
    std::optional<std::uint64_t> replaced_store_id;
    EndpointOptions endpoint;
    CommitListener on_commit;
  };

  // On return, `store` is started and ready to serve. Throws, without modifying any of its files,
  // if the journal has a newer format, or if decide_start() refuses it.
  DurableStore(Store& store, Disk& disk, CrashMarker& crash_marker, const Options& options);

  Journal& journal() { return *journal_; }
  // Describes each store that was found lost or corrupt at startup, and the quarantined files.
  const std::vector<std::string>& warnings() const { return warnings_; }
  RunRecord get_record() const { return recorder_->get_record(); }

  // Runs one short step of maintenance, always from the same thread. Returns true if the next step
  // should run immediately.
  bool run_maintenance_step();
  // Starts a compaction, which run_maintenance_step() continues. Returns false if there is not
  // enough disk space.
  bool begin_compaction();

  // Logs each lease's remaining TTL and the clean shutdown. No client may be served during or after
  // the call.
  void close();

 private:
  void run_periodic_work();
  void check_files();
  LeaseBounds get_promised_bounds() const;
  void update_record(LogSequenceNumber synced_lsn);

  Store& store_;
  CrashMarker& crash_marker_;
  StoreTime last_check_time_{};
  StoreTime last_clock_sync_time_{};
  bool had_grace_ = false;  // at `last_clock_sync_time_`
  Duration initial_grace_{};
  Instant next_file_check_time_{};
  std::optional<RunRecorder> recorder_;
  std::optional<Journal> journal_;
  std::optional<Snapshot> snapshot_;
  std::vector<std::string> warnings_;
};

}  // namespace holdfast
