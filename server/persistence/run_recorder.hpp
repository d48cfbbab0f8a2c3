#pragma once

#include <functional>
#include <mutex>

#include "server/persistence/endpoint_registry.hpp"
#include "server/persistence/record_file.hpp"
#include "server/store/metadata_reservation.hpp"

namespace holdfast {

// Keeps the copies of the current run's record up to date: the state file and the endpoint record.
// update() and run_maintenance_step() may run on different threads.
//
// An error on the state file is thrown, like any error on the store's disk. A copy of the endpoint
// record that fails is logged and retried, since the store still protects the leases.
class RunRecorder {
 public:
  explicit RunRecorder(RunRecord record) : record_(std::move(record)) {}

  // Durably writes the record to the state file of `disk`.
  void add_state_file(Disk& disk, const LeaseBounds& bounds);
  // Ends the `is_starting` state, and durably writes every copy. Throws if the copy on tmpfs
  // cannot be created.
  void begin_serving(const EndpointOptions& options, LogSequenceNumber synced_lsn,
                     const LeaseBounds& bounds);

  // Writes every copy if anything changed, and syncs them only if a bound rose. `get_bounds` is
  // called under the mutex, so that a lower and earlier value cannot overwrite a later one.
  void update(LogSequenceNumber synced_lsn, const std::function<LeaseBounds()>& get_bounds);
  // Durably clears RunRecord::awaited_run, if it is set.
  void clear_awaited_run();
  // Creates any deleted copy again, and syncs the writes that have been pending for some time.
  void run_maintenance_step(Instant now);
  // Records a clean stop, from which `bounds.max_ttl` counts.
  void end_run(const LeaseBounds& bounds);

  RunRecord get_record() const;

 private:
  struct Copy {
    Disk* disk = nullptr;  // exactly one of `disk` and `directory` is set
    RecordDirectory* directory = nullptr;
    std::optional<RecordFile> file;
    bool has_failed = false;
  };

  void set_bounds(const LeaseBounds& bounds);
  void create_file(Copy& copy);
  void write_copies();
  void sync_copies();
  void for_each_copy(const std::function<void(Copy&)>& operation);

  mutable std::mutex mutex_;
  RunRecord record_;
  Machine* machine_ = nullptr;
  std::vector<Copy> copies_;
  Instant next_sync_time_{};
};

}  // namespace holdfast
