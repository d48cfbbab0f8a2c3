#include "bench/process.hpp"

#include <csignal>
#include <cstdlib>

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

namespace holdfast::bench {
namespace {

volatile std::sig_atomic_t is_interrupted = 0;

}  // namespace

void install_signal_handlers() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { is_interrupted = 1; });
  // OpenSSL writes without MSG_NOSIGNAL. Unlike SIG_IGN, a handler is not inherited across exec.
  std::signal(SIGPIPE, [](int) {});
}

void throw_if_interrupted() {
  if (is_interrupted != 0) throw_error("interrupted");
}

void raise_descriptor_limit() {
  rlimit limit{};
  check_syscall(getrlimit(RLIMIT_NOFILE, &limit), "get the descriptor limit");
  limit.rlim_cur = limit.rlim_max;
  check_syscall(setrlimit(RLIMIT_NOFILE, &limit), "set the descriptor limit");
}

const std::vector<int>& get_allowed_cpus() {
  static const std::vector<int> initial_cpus = [] {
    cpu_set_t set;
    check_syscall(sched_getaffinity(0, sizeof set, &set), "get the CPU affinity");
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
    }
    return cpus;
  }();
  return initial_cpus;
}

std::vector<int> select_cpus(int cpu) {
  return cpu == all_cpus ? get_allowed_cpus() : std::vector{cpu};
}

void pin_to_cpu(int cpu) {
  cpu_set_t set{};
  for (const int selected : select_cpus(cpu)) CPU_SET(selected, &set);
  check_syscall(sched_setaffinity(0, sizeof set, &set), "set the CPU affinity");
}

// This clock is the counter that /proc/PID/stat reports, without the rounding to 10 ms ticks.
Seconds get_process_cpu_time(pid_t pid) {
  clockid_t clock{};
  if (clock_getcpuclockid(pid, &clock) != 0) {
    throw_error("cannot read the CPU clock of process {}", pid);
  }
  timespec time{};
  check_syscall(clock_gettime(clock, &time), "read a CPU clock");
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

double get_process_resident_bytes(pid_t pid) {
  return 1024 * parse_number_after(read_file(std::format("/proc/{}/status", pid)), "VmRSS:");
}

double get_process_descriptor_count(pid_t pid) {
  const fs::directory_iterator entries(std::format("/proc/{}/fd", pid));
  return static_cast<double>(std::distance(entries, {}));
}

double get_process_written_bytes(pid_t pid) {
  return parse_number_after(read_file(std::format("/proc/{}/io", pid)), "\nwrite_bytes:");
}

double get_directory_size_bytes(const fs::path& directory) {
  double total = 0;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    std::error_code size_error;  // Set for a directory or a file that was just deleted.
    const auto size = entry.file_size(size_error);
    if (!size_error) total += static_cast<double>(size);
  }
  return total;
}

StringList split(std::string_view text, std::string_view separator) {
  StringList parts;
  while (!text.empty()) {
    parts.emplace_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + separator.size()));
  }
  return parts;
}

double parse_number_after(std::string_view text, std::string_view label) {
  const size_t offset = text.find(label);
  if (offset == std::string_view::npos) {
    throw_error("label {:?} not found in {:?}", label, text.substr(0, 200));
  }
  return std::stod(std::string(text.substr(offset + label.size(), 32)));
}

std::vector<fs::path> find_on_path(std::string_view program) {
  const char* const path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): never modified
  std::vector<fs::path> found;
  for (const std::string& directory : split(path != nullptr ? path : "", ":")) {
    const fs::path candidate = fs::path(directory) / program;
    if (access(candidate.c_str(), X_OK) == 0) found.push_back(candidate);
  }
  return found;
}

std::string run_and_capture_output(const StringList& arguments, int cpu) {
  Process process(arguments, {}, select_cpus(cpu));
  if (process.wait(std::nullopt) != 0)
    throw_error("{} failed: {}", arguments[0], process.read_output());
  return process.read_output();
}

}  // namespace holdfast::bench
