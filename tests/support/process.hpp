#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>

#include <sys/types.h>

#include "server/base/file_descriptor.hpp"
#include "tests/support/string_list.hpp"

// Helpers for running child processes, shared by the tests and the benchmark.
namespace holdfast::test {

// Polls `condition` in real time until it is true. Returns false after `timeout`.
[[nodiscard]] bool wait_until(const std::function<bool()>& condition,
                              std::chrono::milliseconds timeout = std::chrono::seconds(20));

// Returns an empty string if `path` cannot be read.
std::string read_file(const std::filesystem::path& path);

// Returns a loopback TCP port that was unused during the call. Another process may bind it later.
std::uint16_t find_unused_port();

class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(
      const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// A child process that is killed when this object is destroyed or the parent exits.
class Process {
 public:
  // Searches PATH for `command[0]`. The child's environment is the NAME=value entries in
  // `environment` plus the parent's variables, except those named HOLDFAST_*, which would override
  // the server's defaults. If `cpus` is not empty, it is the child's CPU affinity.
  explicit Process(StringList command, StringList environment = {}, std::span<const int> cpus = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  // Its standard output and standard error so far, interleaved.
  std::string read_output() const;
  bool is_running();
  void send_signal(int signal_number);
  // Waits for the process to exit. Returns its exit status, or 128 plus the terminating signal.
  // Throws after `timeout`; std::nullopt waits indefinitely, without polling.
  int wait(std::optional<std::chrono::seconds> timeout = std::chrono::seconds(60));

 private:
  // Calls waitpid with `options`, unless the exit status is already known.
  void reap(int options);

  FileDescriptor output_file_;
  pid_t pid_ = 0;
  std::optional<int> exit_status_;
};

}  // namespace holdfast::test
