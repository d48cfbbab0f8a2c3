#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/journal/log.hpp"
#include "server/journal/store_clock.hpp"

// The operating system interfaces that the journal uses. Failures are thrown as std::system_error.
namespace holdfast {

class File {
 public:
  virtual ~File() = default;

  virtual std::uint64_t size() const = 0;
  virtual void read(std::uint64_t offset, std::span<char> buffer) = 0;
  virtual void append(std::string_view bytes) = 0;
  // The range must be within the file.
  virtual void overwrite(std::uint64_t offset, std::string_view bytes) = 0;
  // Returns false if another program has removed, replaced or resized the file.
  virtual bool is_intact() const = 0;
  // May run concurrently with append() on another thread.
  virtual void sync() = 0;
  virtual void truncate(std::uint64_t size) = 0;
  // Preallocates space for the file to grow to `size` bytes. Returns false if the disk has too
  // little free space.
  virtual bool reserve(std::uint64_t size) = 0;
  // The disk space that the file occupies, including what any process has preallocated.
  virtual std::uint64_t get_allocated_size() const = 0;
  // Frees the preallocated space beyond `size`, which must be at least size(). After a crash the
  // file may end in zeros.
  virtual void release_reserved(std::uint64_t size) = 0;
};

// One directory. Creating, renaming or removing a file is durable only after sync().
class Disk {
 public:
  virtual ~Disk() = default;

  // Creates and locks the directory. Call it before the first modification, once it is certain that
  // the server will start.
  virtual void claim() = 0;
  // Returns false if the claimed directory or its lock has been removed or replaced.
  virtual bool is_intact() const = 0;

  virtual std::string path() const = 0;
  virtual std::vector<std::string> list() = 0;
  // Unlike list(), this needs no free file descriptor.
  virtual bool contains(const std::string& name) = 0;
  virtual std::unique_ptr<File> open(const std::string& name) = 0;
  // Creates an empty file, replacing any existing file called `name`.
  virtual std::unique_ptr<File> create(const std::string& name) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  virtual void remove(const std::string& name) = 0;
  virtual void sync() = 0;
  virtual std::uint64_t get_free_bytes() = 0;
};

// Storage that survives a process crash but not a power loss. It holds a ring of the frames that
// are not in the journal's files yet, and the sequence number of the last frame that a run may have
// acknowledged without a sync. If the files and the ring reach that frame, nothing was lost.
class CrashMarker {
 public:
  virtual ~CrashMarker() = default;

  struct Contents {
    LogSequenceNumber written_lsn = 0;
    StoreTime store_time{};  // the run's latest reading, which may be later than any frame's
    std::string frames;
  };

  virtual std::optional<Contents> read(std::uint64_t store_id, std::uint64_t run_id) = 0;
  virtual void begin(std::uint64_t store_id, std::uint64_t run_id) = 0;
  virtual std::size_t ring_capacity() const = 0;

  // The next three make no system call. The caller keeps the ring within its capacity.
  virtual void push_frame(std::string_view frame) = 0;
  virtual void pop_frames(std::size_t byte_count) = 0;
  virtual void record_written(LogSequenceNumber written_lsn) = 0;
  // May run concurrently with those on another thread.
  virtual void record_store_time(StoreTime store_time) = 0;
  // Returns false if another program has removed, replaced or truncated the current marker.
  virtual bool is_intact() const = 0;
  // Creates the current marker again, with an empty ring. No other function may run concurrently.
  virtual void recreate(LogSequenceNumber written_lsn, StoreTime store_time) = 0;
  virtual void remove_old_markers() = 0;
  virtual void remove_current_marker() = 0;
};

}  // namespace holdfast
