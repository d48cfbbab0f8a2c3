#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/journal/disk.hpp"
#include "server/persistence/run_record.hpp"

// The operating system interfaces that endpoint records use. Failures are thrown as
// std::system_error.
namespace holdfast {

// A directory of endpoint records, which other servers and users may share.
class RecordDirectory {
 public:
  struct Entry {
    std::string name;
    std::string bytes;
    bool is_locked = false;  // a process still has the file that create() returned
    bool is_trusted = true;  // this user or root owns it
  };

  virtual ~RecordDirectory() = default;

  virtual std::string path() const = 0;
  // Returns nothing if the directory is missing.
  virtual std::vector<Entry> read_all() = 0;
  // Atomically and durably creates or replaces a record, and any missing directory. The record is
  // locked until the result is destroyed.
  virtual std::unique_ptr<File> create(const std::string& name, std::string_view bytes) = 0;
  // Does nothing if the record is missing or belongs to another user.
  virtual void remove(const std::string& name) = 0;
};

// The state of a machine that outlives a store, as one process sees it.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual HostIdentity get_identity() const = 0;
  // CLOCK_BOOTTIME, rounded down.
  virtual Duration get_uptime() const = 0;

  // The first is on tmpfs. A second, if there is one, survives a reboot.
  virtual std::vector<RecordDirectory*> get_record_directories() = 0;

  // Takes a lock that lasts as long as this object. Returns false if another process holds it.
  virtual bool try_lock_store(std::uint64_t store_id) = 0;
  // Whether `path` has a journal with that ID, or cannot be read.
  virtual bool may_have_store(const std::string& path, std::uint64_t store_id) = 0;
  // Returns nullptr if `path` has no journal that this user can read. Throws if it is in use.
  virtual std::shared_ptr<Disk> open_store(const std::string& path) = 0;
};

}  // namespace holdfast
