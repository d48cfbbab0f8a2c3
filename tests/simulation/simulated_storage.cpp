#include "tests/simulation/simulated_storage.hpp"

#include <format>

#include "server/journal/journal_reader.hpp"

namespace holdfast::simulation {
namespace {

constexpr std::string_view operator_name = "operator";

JournalContents read_contents(Disk& disk) {
  return read_journal(disk, [](std::span<const LogRecord> /*records*/, StoreTime /*time*/) {});
}

// Returns the text between `prefix` and the next comma.
std::optional<std::string> find_remedy(std::string_view message, std::string_view prefix) {
  const std::size_t start = message.find(prefix);
  if (start == std::string_view::npos) return std::nullopt;
  message.remove_prefix(start + prefix.size());
  return std::string(message.substr(0, message.find(',')));
}

Duration parse_wait(const std::string& text) {
  std::size_t digit_count = 0;
  const int count = std::stoi(text, &digit_count);
  const auto* unit = std::ranges::find(time_units, text.substr(digit_count), &TimeUnit::name);
  if (unit == time_units.end()) throw InvariantViolation("a refusal has an invalid wait: " + text);
  return count * unit->duration;
}

}  // namespace

SimulatedStorage::SimulatedStorage(Simulator& simulator, const History& history,
                                   const std::function<void()>& on_file_sync)
    : simulator_(simulator),
      history_(history),
      fault_source_(simulator.draw()),
      directories_{test::SimulatedDisk(simulator.draw()), test::SimulatedDisk(simulator.draw())},
      machine_(simulator.draw()) {
  // A ring that holds no frame, a few frames, or all of them.
  fault_source_.marker_ring_capacity =
      simulator.one_of<std::size_t>({0, 200, 1000, 4000, limits::mib});
  directories_[0].directory_path = "/data";
  directories_[1].directory_path = "/other";
  copy_directory_.directory_path = "/copy";
  for (test::SimulatedDisk& directory : directories_) {
    directory.fault_source = &fault_source_;
    directory.on_file_sync = on_file_sync;
    directory.on_file_append = [&simulator, on_file_sync] {
      if (simulator.one_in(8)) on_file_sync();
    };
    machine_.disks.push_back(&directory);
  }
  machine_.share_faults_with(fault_source_);
  machine_.get_time = [&simulator] { return std::chrono::floor<Duration>(simulator.now()); };
}

void SimulatedStorage::take_copy(bool is_running) {
  simulator_.add_trace(operator_name, is_running ? "running store copied" : "stopped store copied");
  (is_running ? running_copy_ : stopped_copy_) = disk().files();
}

test::SimulatedDisk& SimulatedStorage::copy_running_store() {
  copy_directory_.set_files(stopped_copy_.value_or(Files{}));
  if (read_contents(copy_directory_).store_id != read_contents(disk()).store_id) {
    copy_directory_.set_files(disk().files());
  }
  return copy_directory_;
}

void SimulatedStorage::lose_unsynced(test::Loss loss) {
  for (test::SimulatedDisk& directory : directories_) directory.lose_unsynced(loss);
}

void SimulatedStorage::inject_fault(Fault fault, RecentCommits recent_commits, bool is_rebooting) {
  std::optional<Files> files;
  if (fault == Fault::store_deleted) {
    files.emplace();
  } else if (fault >= Fault::tail_corrupted) {
    files = damage_tail(fault == Fault::tail_zeroed);
  } else if (fault != Fault::other_directory) {
    const bool uses_running_copy =
        fault == Fault::running_copy_restored ||
        (fault == Fault::copy_in_other_directory && simulator_.one_in(2));
    files = uses_running_copy ? running_copy_ : stopped_copy_;
  }
  if (!files && fault != Fault::other_directory) return;
  const std::uint64_t store_id = read_contents(disk()).store_id;
  if (fault == Fault::other_directory || fault == Fault::copy_in_other_directory) {
    current_index_ = 1 - current_index_;
  }
  if (files) replace_files(*files);

  const JournalContents contents = read_contents(disk());
  const bool lacks_commits =
      contents.store_id == store_id && contents.last_lsn < recent_commits.committed_lsn;
  if (lacks_commits) rolled_back_index_ = current_index_;
  if (lacks_commits && recent_commits.durably_recorded_lsn <= contents.last_lsn) {
    // The guarantee does not cover a loss that leaves no evidence.
    machine_.state_directory.lose_unsynced(test::Loss::none);
  }
  constexpr std::array<std::string_view, fault_count> names{"store deleted",
                                                            "other directory",
                                                            "running copy restored",
                                                            "stopped copy restored",
                                                            "copy in other directory",
                                                            "tail corrupted",
                                                            "tail zeroed"};
  simulator_.record_event(operator_name, std::format("{}{}", names.at(std::to_underlying(fault)),
                                                     is_rebooting ? " with reboot" : ""));
}

void SimulatedStorage::delete_running_store() {
  simulator_.record_event(operator_name, "running store deleted");
  replace_files({});
  may_be_replaced_ = true;
}

std::optional<SimulatedStorage::Files> SimulatedStorage::damage_tail(bool writes_zeros) {
  const std::vector<std::uint64_t> segments = list_segments(disk());
  if (segments.empty()) return std::nullopt;
  Files files = disk().files();
  std::string& bytes = files.at(format_segment_name(segments.back()));
  const auto block_size = simulator_.one_of<std::size_t>({128, 512, 512, 4096});
  for (std::size_t offset = (bytes.size() - 1) / block_size * block_size; offset < bytes.size();
       ++offset) {
    bytes[offset] = writes_zeros ? '\0' : static_cast<char>(simulator_.draw());
  }
  return files;
}

void SimulatedStorage::replace_files(const Files& files) {
  if (current_index_ == serving_index_ && !original_files_) original_files_ = disk().files();
  disk().set_files(files);
}

void SimulatedStorage::record_start() {
  serving_index_ = current_index_;
  rolled_back_index_.reset();
  original_files_.reset();
  first_refusal_time_.reset();
  may_be_replaced_ = uses_recover_option_ = false;
}

void SimulatedStorage::record_interrupted_start() {
  if (!is_intact()) {
    simulator_.count_event("start interrupted after a storage fault");
    may_be_replaced_ = true;
  }
  uses_recover_option_ = uses_recover_option_ && simulator_.one_in(2);
  // A reboot may follow, after which only the uptime counts.
  first_refusal_time_.reset();
}

Time SimulatedStorage::handle_refusal(std::string_view message) {
  simulator_.add_trace(operator_name, message);
  if (is_intact())
    throw InvariantViolation(std::format("an intact store was refused: {}", message));
  const std::optional<std::string> path = find_remedy(message, "start with only --dir ");
  const std::optional<std::string> wait = find_remedy(message, " wait ");
  if (wait) check_wait(parse_wait(*wait));

  if (message.contains("start once with --recover") && !uses_recover_option_) {
    simulator_.record_event(operator_name, "started with --recover");
    uses_recover_option_ = true;
  } else if (wait && (!path || simulator_.one_in(3))) {
    simulator_.record_event(operator_name, "waited as a refusal said");
    // The server rounds the end of the previous run up to a millisecond.
    return parse_wait(*wait) + 1ms;
  } else if (path) {
    simulator_.record_event(operator_name, "returned to the named directory");
    current_index_ = *path == directories_[0].directory_path ? 0 : 1;
  } else if (message.contains("had a key with no expiry")) {
    // No wait can replace such a store, and --replace-store is a forced release.
    simulator_.record_event(operator_name, "original files put back");
    current_index_ = serving_index_;
    rolled_back_index_.reset();
    if (original_files_) disk().set_files(*original_files_);
    original_files_.reset();
  } else {
    throw InvariantViolation(std::format("a refusal names no safe remedy: {}", message));
  }
  return simulator_.draw_up_to(100ms);
}

void SimulatedStorage::check_wait(Time wait) {
  const Time now = simulator_.now();
  first_refusal_time_ = first_refusal_time_.value_or(now);
  // A refusal rounds its wait up to a second.
  if (now + wait > *first_refusal_time_ + compute_max_grace(history_, {now, infinite_ttl}) + 1s) {
    throw InvariantViolation("a refusal's wait exceeds twice the longest TTL");
  }
}

}  // namespace holdfast::simulation
