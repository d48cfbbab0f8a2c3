#include "server/persistence/run_recorder.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "server/base/logging.hpp"
#include "server/persistence/store_directory.hpp"

namespace holdfast {

void RunRecorder::add_state_file(Disk& disk, const LeaseBounds& bounds) {
  set_bounds(bounds);
  copies_.push_back({.disk = &disk, .file = write_state_file(disk, record_)});
}

void RunRecorder::begin_serving(const EndpointOptions& options, LogSequenceNumber synced_lsn,
                                const LeaseBounds& bounds) {
  const std::scoped_lock lock(mutex_);
  machine_ = options.machine;
  record_.is_starting = false;
  record_.synced_lsn = synced_lsn;
  set_bounds(bounds);
  write_copies();
  sync_copies();
  if (machine_ == nullptr || options.endpoints.empty()) return;

  const std::size_t tmpfs_index = copies_.size();
  for (RecordDirectory* directory : machine_->get_record_directories()) {
    copies_.push_back({.directory = directory});
  }
  try {
    create_file(copies_[tmpfs_index]);
  } catch (const std::system_error& error) {
    throw std::system_error(
        error.code(), std::format("--witness-dir {} must be a writable directory with free space",
                                  copies_[tmpfs_index].directory->path()));
  }
  for_each_copy([&](Copy& copy) {
    if (!copy.file) create_file(copy);
  });
}

void RunRecorder::update(LogSequenceNumber synced_lsn,
                         const std::function<LeaseBounds()>& get_bounds) {
  const std::scoped_lock lock(mutex_);
  if (record_.is_starting) return;
  const LeaseBounds bounds = get_bounds();
  const bool has_risen = bounds.token_ceiling > record_.token_ceiling ||
                         bounds.max_ttl > record_.wait ||
                         (bounds.has_no_expiry && !record_.has_no_expiry);
  if (!has_risen && synced_lsn <= record_.synced_lsn && bounds.max_ttl == record_.wait &&
      bounds.has_no_expiry == record_.has_no_expiry) {
    return;
  }
  record_.synced_lsn = std::max(record_.synced_lsn, synced_lsn);
  set_bounds(bounds);
  write_copies();
  if (has_risen) sync_copies();
}

void RunRecorder::clear_awaited_run() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(record_.awaited_run, {}).run_id == 0) return;
  write_copies();
  sync_copies();
}

void RunRecorder::run_maintenance_step(Instant now) {
  // With a step at least every 250 ms, a write is synced within a second.
  constexpr Duration sync_interval{700};
  const std::scoped_lock lock(mutex_);
  for_each_copy([&](Copy& copy) {
    if (copy.has_failed && now < next_sync_time_) return;
    if (copy.has_failed || !copy.file->is_intact()) create_file(copy);
  });
  if (now < next_sync_time_) return;
  next_sync_time_ = now + sync_interval;
  sync_copies();
}

void RunRecorder::end_run(const LeaseBounds& bounds) {
  const std::scoped_lock lock(mutex_);
  set_bounds(bounds);
  if (machine_ != nullptr) record_.end_uptime = machine_->get_uptime() + Duration{1};
  for_each_copy([&](Copy& copy) {
    if (copy.has_failed || !copy.file->is_intact()) create_file(copy);
  });
  write_copies();
  sync_copies();
}

RunRecord RunRecorder::get_record() const {
  const std::scoped_lock lock(mutex_);
  return record_;
}

void RunRecorder::set_bounds(const LeaseBounds& bounds) {
  record_.token_ceiling = std::max(record_.token_ceiling, bounds.token_ceiling);
  record_.wait = bounds.max_ttl;
  record_.has_no_expiry = bounds.has_no_expiry;
}

void RunRecorder::create_file(Copy& copy) {
  if (copy.disk != nullptr) {
    copy.file = create_state_file(*copy.disk, record_);
    return;
  }
  copy.file = RecordFile(copy.directory->create(EndpointRegistry::format_record_name(record_),
                                                RecordFile::encode(record_)));
  if (std::exchange(copy.has_failed, false)) {
    logging::info("wrote the endpoint record in {} again", copy.directory->path());
  }
}

void RunRecorder::write_copies() {
  ++record_.generation;
  for_each_copy([&](Copy& copy) {
    if (!copy.has_failed) copy.file->write(record_);
  });
}

void RunRecorder::sync_copies() {
  for_each_copy([](Copy& copy) {
    if (!copy.has_failed) copy.file->sync();
  });
}

void RunRecorder::for_each_copy(const std::function<void(Copy&)>& operation) {
  for (Copy& copy : copies_) {
    try {
      operation(copy);
    } catch (const std::system_error& error) {
      if (copy.disk != nullptr) throw;
      if (std::exchange(copy.has_failed, true)) continue;
      logging::warn("{}; this copy of the endpoint record is out of date until a retry succeeds",
                    error.what());
    }
  }
}

}  // namespace holdfast
