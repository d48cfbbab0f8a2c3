// An LD_PRELOAD library that injects disk faults into the server. fdatasync blocks while the file
// named by HOLDFAST_TEST_STALL_FILE exists, and fails while the file named by
// HOLDFAST_TEST_FAIL_FILE exists. HOLDFAST_TEST_KILL_AT=renameat:2 raises SIGKILL instead of
// executing the second renameat. Each fdatasync appends a line with the inode number and the synced
// size to the file named by HOLDFAST_TEST_SYNC_LOG, so that a test can discard unsynced appends.
// disk_control.cpp adds the faults that affect only the data directory.
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/faults/disk_control.hpp"

namespace {

using holdfast::test::get_environment_variable;

bool is_fault_enabled(const char* variable) {
  return ::access(get_environment_variable(variable), F_OK) == 0;
}

void kill_if_requested(const std::string& function_name) {
  static std::atomic<int> call_count = 0;
  const std::string kill_point = get_environment_variable("HOLDFAST_TEST_KILL_AT");
  if (kill_point.starts_with(function_name + ":") &&
      kill_point == function_name + ":" + std::to_string(++call_count))
    ::raise(SIGKILL);
}

int sync_and_log(int fd) {
  const char* log_path = get_environment_variable("HOLDFAST_TEST_SYNC_LOG");
  struct stat status{};
  const bool is_logged = *log_path != 0 && ::fstat(fd, &status) == 0;
  const auto result = static_cast<int>(::syscall(SYS_fdatasync, fd));
  if (result != 0 || !is_logged) return result;
  const std::string line =
      std::to_string(status.st_ino) + " " + std::to_string(status.st_size) + "\n";
  const int log_fd = ::open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (::write(log_fd, line.data(), line.size()) != std::ssize(line)) std::abort();
  ::close(log_fd);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int fdatasync(int fd) {
  kill_if_requested("fdatasync");
  holdfast::test::stall_if_requested("fdatasync", fd);
  while (is_fault_enabled("HOLDFAST_TEST_STALL_FILE")) ::usleep(5000);
  if (is_fault_enabled("HOLDFAST_TEST_FAIL_FILE")) {
    errno = EIO;
    return -1;
  }
  return sync_and_log(fd);
}

extern "C" int fsync(int fd) {
  kill_if_requested("fsync");
  return static_cast<int>(::syscall(SYS_fsync, fd));
}

extern "C" int renameat(int from_directory, const char* from, int to_directory,
                        const char* to) noexcept {
  kill_if_requested("renameat");
  return static_cast<int>(::syscall(SYS_renameat2, from_directory, from, to_directory, to, 0));
}

extern "C" int unlinkat(int directory, const char* name, int flags) noexcept {
  kill_if_requested("unlinkat");
  return static_cast<int>(::syscall(SYS_unlinkat, directory, name, flags));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
