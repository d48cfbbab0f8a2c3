#include "tests/support/simulated_disk.hpp"

#include <algorithm>
#include <ranges>
#include <system_error>
#include <utility>

namespace holdfast::test {

class SimulatedDisk::OpenFile final : public File {
 public:
  OpenFile(SimulatedDisk& disk, std::shared_ptr<Inode> inode, std::shared_ptr<void> lock)
      : disk_(disk), inode_(std::move(inode)), lock_(std::move(lock)) {}

  std::uint64_t size() const override { return inode_->bytes.size(); }

  void read(std::uint64_t offset, std::span<char> buffer) override {
    if (inode_->bytes.copy(buffer.data(), buffer.size(), offset) != buffer.size()) {
      throw std::logic_error("read past the end of the file");
    }
  }

  void append(std::string_view bytes) override {
    if (disk_.on_file_append) disk_.on_file_append();
    disk_.begin_operation(
        [&](Fault) { inode_->bytes += bytes.substr(0, disk_.draw_random(0, bytes.size())); });
    if (!reserve(size() + bytes.size())) throw std::system_error(ENOSPC, std::generic_category());
    inode_->bytes += bytes;
  }

  void overwrite(std::uint64_t offset, std::string_view bytes) override {
    if (offset + bytes.size() > inode_->clean_size) throw std::logic_error("overwrite of the tail");
    const auto write_prefix = [&](std::size_t count) {
      inode_->bytes.replace(offset, count, bytes.substr(0, count));
      inode_->overwritten[offset] = std::max(inode_->overwritten[offset], count);
    };
    disk_.begin_operation([&](Fault) { write_prefix(disk_.draw_random(0, bytes.size())); });
    write_prefix(bytes.size());
  }

  bool is_intact() const override {
    return std::ranges::contains(disk_.entries_ | std::views::values, inode_);
  }

  void sync() override {
    const std::size_t synced_size = size();
    if (disk_.on_file_sync) disk_.on_file_sync();
    disk_.begin_operation([&](Fault fault) {
      if (fault == Fault::io_error) disk_.lose_unsynced_tail(*inode_, Loss::random);
    });
    disk_.lose_overwrites(*inode_, Loss::none);
    inode_->durable.resize(inode_->clean_size);
    inode_->durable.append(inode_->bytes, inode_->clean_size, synced_size - inode_->clean_size);
    inode_->clean_size = synced_size;
  }

  void truncate(std::uint64_t size) override {
    disk_.begin_operation();
    inode_->bytes.resize(size);
    inode_->clean_size = std::min<std::size_t>(inode_->clean_size, size);
    inode_->reserved_size = size;
  }

  bool reserve(std::uint64_t size) override {
    if (size > inode_->reserved_size + disk_.get_free_bytes()) return false;
    inode_->reserved_size = std::max(inode_->reserved_size, size);
    return true;
  }

  std::uint64_t get_allocated_size() const override { return inode_->reserved_size; }
  void release_reserved(std::uint64_t size) override { inode_->reserved_size = size; }

 private:
  SimulatedDisk& disk_;
  std::shared_ptr<Inode> inode_;
  std::shared_ptr<void> lock_;
};

std::vector<std::string> SimulatedDisk::list() {
  return entries_ | std::views::keys | std::ranges::to<std::vector>();
}

std::unique_ptr<File> SimulatedDisk::open(const std::string& name) {
  return open_with_lock(name, nullptr);
}

std::unique_ptr<File> SimulatedDisk::open_with_lock(const std::string& name,
                                                    std::shared_ptr<void> lock) {
  return std::make_unique<OpenFile>(*this, entries_.at(name), std::move(lock));
}

std::unique_ptr<File> SimulatedDisk::create(const std::string& name) {
  change_entry({.to = name, .inode = std::make_shared<Inode>()});
  return open(name);
}

void SimulatedDisk::rename(const std::string& from, const std::string& to) {
  change_entry({from, to, entries_.at(from)});
}

void SimulatedDisk::remove(const std::string& name) {
  change_entry({.from = name, .inode = entries_.at(name)});
}

void SimulatedDisk::sync() {
  begin_operation();
  durable_entries_ = entries_;
  unsynced_changes_.clear();
}

std::uint64_t SimulatedDisk::get_free_bytes() {
  std::uint64_t used_bytes = 0;
  for (const auto& [name, inode] : entries_) used_bytes += inode->reserved_size;
  return capacity - std::min(capacity, used_bytes);
}

void SimulatedDisk::EntryChange::apply(Entries& entries) const {
  entries.erase(from);
  if (!to.empty()) entries[to] = inode;
}

void SimulatedDisk::change_entry(EntryChange change) {
  begin_operation();
  change.apply(entries_);
  unsynced_changes_.push_back(std::move(change));
}

void SimulatedDisk::fail_after(std::uint64_t operation_count, Fault fault) {
  fault_operation_index_ = operation_count_ + operation_count;
  fault_ = fault;
}

void SimulatedDisk::begin_operation(const std::function<void(Fault)>& on_fault) {
  if (fault_source != nullptr) return fault_source->begin_operation(on_fault);
  if (killed_) throw ProcessKilled();
  if (operation_count_++ != fault_operation_index_) return;
  fault_operation_index_.reset();
  if (on_fault) on_fault(fault_);
  if (fault_ == Fault::io_error) throw std::system_error(EIO, std::generic_category());
  killed_ = true;
  throw ProcessKilled();
}

void SimulatedDisk::lose_unsynced(Loss loss) {
  for (const EntryChange& change : unsynced_changes_) {
    if (loss == Loss::none || (loss == Loss::random && draw_random(0, 1) == 0)) {
      change.apply(durable_entries_);
    }
  }
  unsynced_changes_.clear();
  entries_ = durable_entries_;
  for (const auto& [name, inode] : entries_) lose_unsynced_tail(*inode, loss);
}

void SimulatedDisk::lose_overwrites(Inode& inode, Loss loss) {
  for (const auto& [offset, size] : std::exchange(inode.overwritten, {})) {
    std::size_t kept_size = loss == Loss::all ? 0 : size;
    if (loss == Loss::random && draw_random(0, 1) == 0) kept_size = draw_random(0, size);
    inode.durable.replace(offset, kept_size, inode.bytes, offset, kept_size);
  }
}

void SimulatedDisk::lose_unsynced_tail(Inode& inode, Loss loss) {
  lose_overwrites(inode, loss);
  if (loss == Loss::random && draw_random(0, 1) == 0) {
    loss = draw_random(0, 1) == 0 ? Loss::all : Loss::none;
  }
  if (loss == Loss::none) inode.durable = inode.bytes;
  if (loss == Loss::random) {
    // Ranges that were not written back contain zeros, or old data whose truncation was lost.
    if (draw_random(0, 1) == 0) inode.durable.resize(inode.clean_size);
    const std::size_t end = draw_random(0, 1) == 0
                                ? inode.bytes.size()
                                : draw_random(inode.clean_size, inode.bytes.size());
    const std::size_t hole_start = draw_random(inode.clean_size, end);
    const std::size_t hole_end = draw_random(0, 1) == 0 ? hole_start : draw_random(hole_start, end);
    inode.durable.resize(std::max(inode.durable.size(), end));
    inode.bytes.copy(inode.durable.data() + inode.clean_size, hole_start - inode.clean_size,
                     inode.clean_size);
    inode.bytes.copy(inode.durable.data() + hole_end, end - hole_end, hole_end);
  }
  inode.bytes = inode.durable;
  inode.reserved_size = inode.clean_size = inode.bytes.size();
}

SimulatedDisk::Files SimulatedDisk::files() const {
  Files files;
  for (const auto& [name, inode] : entries_) files[name] = inode->bytes;
  return files;
}

void SimulatedDisk::set_files(const Files& files) {
  entries_.clear();
  for (const auto& [name, bytes] : files) {
    entries_[name] = std::make_shared<Inode>(Inode{bytes, bytes, bytes.size(), bytes.size()});
  }
  durable_entries_ = entries_;
  unsynced_changes_.clear();
}

std::optional<CrashMarker::Contents> SimulatedDisk::SimulatedCrashMarker::read(
    std::uint64_t store_id, std::uint64_t run_id) {
  const auto found = contents_by_run.find({store_id, run_id});
  return found == contents_by_run.end() ? std::nullopt : std::optional(found->second);
}

void SimulatedDisk::SimulatedCrashMarker::begin(std::uint64_t store_id, std::uint64_t run_id) {
  disk.begin_operation();
  current_run = {store_id, run_id};
  contents_by_run[current_run] = {};
}

CrashMarker::Contents& SimulatedDisk::SimulatedCrashMarker::begin_access() {
  if (!disk.fault_operation_index_ || disk.fault_ == Fault::kill) disk.begin_operation();
  const auto found = contents_by_run.find(current_run);
  return found != contents_by_run.end() ? found->second : deleted_contents = {};
}

void SimulatedDisk::SimulatedCrashMarker::push_frame(std::string_view frame) {
  std::string& frames = begin_access().frames;
  frames += frame;
  if (frames.size() > ring_capacity()) throw std::logic_error("the crash marker's ring overflowed");
}

void SimulatedDisk::SimulatedCrashMarker::pop_frames(std::size_t byte_count) {
  begin_access().frames.erase(0, byte_count);
}

void SimulatedDisk::SimulatedCrashMarker::record_written(LogSequenceNumber written_lsn) {
  begin_access().written_lsn = written_lsn;
}

void SimulatedDisk::SimulatedCrashMarker::record_store_time(StoreTime store_time) {
  const auto found = contents_by_run.find(current_run);
  if (found != contents_by_run.end()) found->second.store_time = store_time;
}

void SimulatedDisk::SimulatedCrashMarker::recreate(LogSequenceNumber written_lsn,
                                                   StoreTime store_time) {
  disk.begin_operation();
  contents_by_run[current_run] = {written_lsn, store_time};
}

void SimulatedDisk::SimulatedCrashMarker::remove_old_markers() {
  disk.begin_operation();
  std::erase_if(contents_by_run, [&](const auto& run) { return run.first != current_run; });
}

void SimulatedDisk::SimulatedCrashMarker::remove_current_marker() {
  disk.begin_operation();
  contents_by_run.erase(current_run);
}

}  // namespace holdfast::test
