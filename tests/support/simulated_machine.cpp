#include "tests/support/simulated_machine.hpp"

#include <algorithm>
#include <format>

#include "server/journal/segment.hpp"

namespace holdfast::test {

// A file is called NAME.USER. User 0 is root.
class SimulatedMachine::Directory final : public RecordDirectory {
 public:
  Directory(SimulatedMachine& machine, SimulatedDisk& disk, unsigned user_id)
      : machine_(machine), disk_(disk), user_suffix_(std::format(".{}", user_id)) {}

  std::string path() const override { return &disk_ == &machine_.tmpfs ? "/tmpfs" : "/state"; }

  std::vector<Entry> read_all() override {
    std::vector<Entry> entries;
    for (const auto& [name, bytes] : disk_.files()) {
      if (name.ends_with(".new")) continue;
      entries.push_back({.name = name.substr(0, name.rfind('.')),
                         .bytes = bytes,
                         .is_locked = !machine_.record_locks_[{&disk_, name}].expired(),
                         .is_trusted = name.ends_with(user_suffix_) || name.ends_with(".0")});
    }
    return entries;
  }

  std::unique_ptr<File> create(const std::string& name, std::string_view bytes) override {
    const std::string file_name = name + user_suffix_;
    const std::unique_ptr<File> file = disk_.create(file_name + ".new");
    file->append(bytes);
    file->sync();
    disk_.rename(file_name + ".new", file_name);
    disk_.sync();
    const auto lock = std::make_shared<bool>();
    machine_.record_locks_[{&disk_, file_name}] = lock;
    return disk_.open_with_lock(file_name, lock);
  }

  void remove(const std::string& name) override {
    if (disk_.contains(name + user_suffix_)) disk_.remove(name + user_suffix_);
  }

 private:
  SimulatedMachine& machine_;
  SimulatedDisk& disk_;
  std::string user_suffix_;
};

class SimulatedMachine::ProcessView final : public Machine {
 public:
  ProcessView(SimulatedMachine& machine, std::uint64_t network_namespace_id, unsigned user_id)
      : machine_(machine),
        network_namespace_id_(network_namespace_id),
        tmpfs_(machine, machine.tmpfs, user_id),
        state_directory_(machine, machine.state_directory, user_id) {}

  HostIdentity get_identity() const override {
    return {1, machine_.boot_id_, network_namespace_id_};
  }
  Duration get_uptime() const override { return machine_.get_time() - machine_.boot_time_; }

  std::vector<RecordDirectory*> get_record_directories() override {
    if (!machine_.has_state_directory) return {&tmpfs_};
    return {&tmpfs_, &state_directory_};
  }

  bool try_lock_store(std::uint64_t store_id) override {
    std::weak_ptr<void>& holder = machine_.store_locks_[{network_namespace_id_, store_id}];
    if (!holder.expired()) return false;
    holder = lock_;
    return true;
  }

  bool may_have_store(const std::string& path, std::uint64_t store_id) override {
    const std::shared_ptr<Disk> disk = open_store(path);
    return disk && std::ranges::any_of(list_segments(*disk), [&](std::uint64_t number) {
             const std::unique_ptr<File> file = disk->open(format_segment_name(number));
             std::string bytes(std::min<std::uint64_t>(file->size(), segment_header_size), '\0');
             file->read(0, bytes);
             const auto header = decode_segment_header(bytes);
             return !header || header->store_id == store_id;
           });
  }

  std::shared_ptr<Disk> open_store(const std::string& path) override {
    const auto found = std::ranges::find(machine_.disks, path, &SimulatedDisk::directory_path);
    if (found == machine_.disks.end() || list_segments(**found).empty()) return nullptr;
    return {std::shared_ptr<void>(), *found};
  }

 private:
  SimulatedMachine& machine_;
  std::uint64_t network_namespace_id_;
  Directory tmpfs_;
  Directory state_directory_;
  std::shared_ptr<void> lock_ = std::make_shared<bool>();
};

std::unique_ptr<Machine> SimulatedMachine::open(std::uint64_t network_namespace_id,
                                                unsigned user_id) {
  return std::make_unique<ProcessView>(*this, network_namespace_id, user_id);
}

void SimulatedMachine::reboot(Loss loss) {
  tmpfs.set_files({});
  state_directory.lose_unsynced(loss);
  ++boot_id_;
  boot_time_ = get_time();
}

}  // namespace holdfast::test
