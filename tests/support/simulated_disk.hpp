#pragma once

#include <functional>
#include <map>
#include <random>

#include "server/journal/disk.hpp"

namespace holdfast::test {

// Thrown by the operation at which the process is killed, and by every later operation.
struct ProcessKilled : std::exception {};

enum class Fault : std::uint8_t { kill, io_error };

// Which unsynced changes a power loss discards.
enum class Loss : std::uint8_t {
  all,
  none,
  // Each file's tail is lost, kept, torn or given a hole. Each directory change is lost or kept.
  random,
};

// An in-memory directory and crash marker that give only the guarantees of POSIX. An operation is a
// call that modifies or syncs something.
class SimulatedDisk final : public Disk {
 public:
  using Files = std::map<std::string, std::string>;

  explicit SimulatedDisk(std::uint64_t seed = 1) : random_(seed) {}

  void claim() override {}
  bool is_intact() const override { return true; }
  std::string path() const override { return directory_path; }
  std::vector<std::string> list() override;
  bool contains(const std::string& name) override { return entries_.contains(name); }
  std::unique_ptr<File> open(const std::string& name) override;
  std::unique_ptr<File> create(const std::string& name) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& name) override;
  void sync() override;
  std::uint64_t get_free_bytes() override;

  // The result owns `lock`.
  std::unique_ptr<File> open_with_lock(const std::string& name, std::shared_ptr<void> lock);

  CrashMarker& crash_marker() { return crash_marker_; }

  // Injects `fault` after `operation_count` more operations have succeeded. A failing write is
  // torn, and a sync that fails with an I/O error may lose its dirty data, as on Linux.
  void fail_after(std::uint64_t operation_count, Fault fault);
  std::uint64_t operation_count() const { return operation_count_; }
  // Clears the killed state, so that a new process can use the disk.
  void reset_fault() { killed_ = false; }

  // Simulates detaching and remounting the volume. The crash marker is kept.
  void lose_unsynced(Loss loss);
  void lose_crash_marker() { crash_marker_.contents_by_run.clear(); }

  Files files() const;
  // Durably replaces the directory's contents with `files`.
  void set_files(const Files& files);

  std::string directory_path = "/simulated";
  // If set, that disk counts this one's operations and decides when they fail.
  SimulatedDisk* fault_source = nullptr;
  std::uint64_t capacity = std::uint64_t{1} << 40;
  std::size_t marker_ring_capacity = 8 * limits::mib;  // it must not change during a run
  // Called while an append to a file is in progress, before its data is written.
  std::function<void()> on_file_append;
  // Called while a file's sync is in progress. That sync does not include data written by the
  // callback.
  std::function<void()> on_file_sync;

 private:
  struct Inode {
    std::string bytes;
    std::string durable;
    std::size_t clean_size = 0;  // up to here, only `overwritten` ranges are not durable
    std::uint64_t reserved_size = 0;
    std::map<std::size_t, std::size_t> overwritten;  // the offsets and sizes of unsynced ranges
  };
  using Entries = std::map<std::string, std::shared_ptr<Inode>>;
  // An atomic directory change. `from` is empty for a creation, and `to` for a removal.
  struct EntryChange {
    std::string from;
    std::string to;
    std::shared_ptr<Inode> inode;

    void apply(Entries& entries) const;
  };
  class OpenFile;

  struct SimulatedCrashMarker final : CrashMarker {
    explicit SimulatedCrashMarker(SimulatedDisk& owner) : disk(owner) {}

    std::optional<Contents> read(std::uint64_t store_id, std::uint64_t run_id) override;
    void begin(std::uint64_t store_id, std::uint64_t run_id) override;
    std::size_t ring_capacity() const override { return disk.marker_ring_capacity; }
    void push_frame(std::string_view frame) override;
    void pop_frames(std::size_t byte_count) override;
    void record_written(LogSequenceNumber written_lsn) override;
    void record_store_time(StoreTime store_time) override;
    bool is_intact() const override { return contents_by_run.contains(current_run); }
    void recreate(LogSequenceNumber written_lsn, StoreTime store_time) override;
    void remove_old_markers() override;
    void remove_current_marker() override;

    // Counts an access to the mapped marker, which a kill can interrupt but which cannot fail.
    // Returns a discarded copy if the marker has been deleted.
    Contents& begin_access();

    using Run = std::pair<std::uint64_t, std::uint64_t>;
    SimulatedDisk& disk;
    std::map<Run, Contents> contents_by_run;
    Run current_run;
    Contents deleted_contents;
  };

  // Counts an operation. If the injected fault is due, calls `on_fault` and then throws.
  void begin_operation(const std::function<void(Fault)>& on_fault = {});
  void change_entry(EntryChange change);
  void lose_overwrites(Inode& inode, Loss loss);
  void lose_unsynced_tail(Inode& inode, Loss loss);
  std::size_t draw_random(std::size_t min_value, std::size_t max_value) {
    return min_value + random_() % (max_value - min_value + 1);
  }

  std::mt19937_64 random_;
  Entries entries_;
  Entries durable_entries_;
  std::vector<EntryChange> unsynced_changes_;
  SimulatedCrashMarker crash_marker_{*this};
  std::uint64_t operation_count_ = 0;
  std::optional<std::uint64_t> fault_operation_index_;
  Fault fault_ = Fault::kill;
  bool killed_ = false;
};

}  // namespace holdfast::test
