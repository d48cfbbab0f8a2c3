#pragma once

#include <map>

#include "server/persistence/machine.hpp"
#include "tests/support/simulated_disk.hpp"

namespace holdfast::test {

// A machine's record directories, uptime and store locks, which outlive its processes.
class SimulatedMachine {
 public:
  explicit SimulatedMachine(std::uint64_t seed = 1) : tmpfs(seed), state_directory(seed) {}

  // Returns one process's view of the machine. Destroying it and the files that it created releases
  // that process's locks.
  std::unique_ptr<Machine> open(std::uint64_t network_namespace_id = 1, unsigned user_id = 1);

  // Makes the operations on both directories count towards the fault injected into `disk`.
  void share_faults_with(SimulatedDisk& disk) {
    tmpfs.fault_source = state_directory.fault_source = &disk;
  }
  // Clears the tmpfs, applies `loss` to the state directory, and resets the uptime. Every process
  // must have been destroyed. The stores' disks are not affected.
  void reboot(Loss loss);
  // Releases the locks of every process, as if each had been killed.
  void release_locks() {
    record_locks_.clear();
    store_locks_.clear();
  }

  // Monotonic time across all boots.
  std::function<Duration()> get_time = [] { return Duration{}; };
  // The directories that may contain a store. They are found by their paths.
  std::vector<SimulatedDisk*> disks;
  bool has_state_directory = true;

  SimulatedDisk tmpfs;
  SimulatedDisk state_directory;

 private:
  class Directory;
  class ProcessView;

  std::uint64_t boot_id_ = 1;
  Duration boot_time_{};
  // Each lock is held while its pointer has not expired.
  std::map<std::pair<const SimulatedDisk*, std::string>, std::weak_ptr<void>> record_locks_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<void>> store_locks_;
};

}  // namespace holdfast::test
