#pragma once

#include "tests/simulation/history.hpp"
#include "tests/support/simulated_machine.hpp"

namespace holdfast::simulation {

// The frames that were committed so recently that only tmpfs must have a record of them. If a power
// loss and another fault remove both, no evidence of them is left.
struct RecentCommits {
  LogSequenceNumber durably_recorded_lsn = 0;
  LogSequenceNumber committed_lsn = 0;
};

// A machine with two store directories, the mistakes and faults that affect a store as a whole, and
// an operator who follows only the safe remedies in a refusal.
class SimulatedStorage {
 public:
  enum class Fault : std::uint8_t {
    store_deleted,
    other_directory,
    running_copy_restored,
    stopped_copy_restored,
    copy_in_other_directory,
    tail_corrupted,
    tail_zeroed,
  };
  static constexpr std::size_t fault_count = 7;

  SimulatedStorage(Simulator& simulator, const History& history,
                   const std::function<void()>& on_file_sync);

  test::SimulatedMachine& machine() { return machine_; }
  // The current --dir.
  test::SimulatedDisk& disk() { return directories_.at(current_index_); }
  // Holds the crash markers, and decides when an operation in any directory fails.
  test::SimulatedDisk& fault_source() { return fault_source_; }

  void take_copy(bool is_running);
  // Returns a third directory, with a copy of the running store.
  test::SimulatedDisk& copy_running_store();
  // Applies `loss` to the store directories.
  void lose_unsynced(test::Loss loss);
  // No process may be running. Does nothing if there is no copy or journal for `fault` to use.
  void inject_fault(Fault fault, RecentCommits recent_commits, bool is_rebooting);
  void delete_running_store();

  // Whether the next start will find the store that served last, as that run left it.
  bool is_intact() const {
    return current_index_ == serving_index_ && !original_files_ && !may_be_replaced_;
  }
  // Whether the next start will find that store without some of its committed frames.
  bool is_rolled_back() const { return rolled_back_index_ == current_index_ && !may_be_replaced_; }
  bool uses_recover_option() const { return uses_recover_option_; }
  void record_start();
  void record_interrupted_start();
  // Applies a remedy for the refusal, and returns the delay before the next start.
  Time handle_refusal(std::string_view message);

 private:
  using Files = test::SimulatedDisk::Files;

  std::optional<Files> damage_tail(bool writes_zeros);
  void replace_files(const Files& files);
  void check_wait(Time wait);

  Simulator& simulator_;
  const History& history_;
  test::SimulatedDisk fault_source_;
  std::array<test::SimulatedDisk, 2> directories_;
  test::SimulatedDisk copy_directory_;
  test::SimulatedMachine machine_;
  std::size_t current_index_ = 0;
  std::size_t serving_index_ = 0;
  std::optional<std::size_t> rolled_back_index_;
  std::optional<Files> running_copy_;
  std::optional<Files> stopped_copy_;
  std::optional<Files> original_files_;  // of the store that served last, if a fault changed them
  bool may_be_replaced_ = false;
  bool uses_recover_option_ = false;
  std::optional<Time> first_refusal_time_;
};

}  // namespace holdfast::simulation
