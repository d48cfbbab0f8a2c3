#include "tests/support/faults/disk_control.hpp"

#include <algorithm>
#include <cerrno>
#include <optional>
#include <string>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

namespace holdfast::test {
namespace {

// Returns the path of the control file `name` if it exists and `fd` is on the controlled disk.
std::optional<std::filesystem::path> find_control_file(const char* name, int fd) {
  const char* control_directory = get_environment_variable("HOLDFAST_TEST_DISK_CONTROL");
  if (*control_directory == 0) return std::nullopt;
  std::filesystem::path path = std::filesystem::path(control_directory) / name;
  if (!std::filesystem::exists(path)) return std::nullopt;
  const std::string target =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd)).native() + '/';
  if (!target.starts_with(std::string(get_environment_variable("HOLDFAST_TEST_DISK_DIR")) + '/')) {
    return std::nullopt;
  }
  return path;
}

// Returns std::nullopt if no capacity applies to `fd`.
std::optional<std::int64_t> get_free_bytes(int fd) {
  const auto capacity_file = find_control_file("capacity", fd);
  if (!capacity_file) return std::nullopt;
  const auto capacity = static_cast<std::int64_t>(std::filesystem::file_size(*capacity_file));
  return std::max<std::int64_t>(
      0, capacity - get_allocated_bytes(get_environment_variable("HOLDFAST_TEST_DISK_DIR")));
}

// Returns whether the file can grow to `end_offset`, and otherwise sets errno. The file must have
// no holes.
bool check_space(int fd, off_t end_offset) {
  const auto free_bytes = get_free_bytes(fd);
  struct stat status{};
  if (!free_bytes || ::fstat(fd, &status) != 0) return true;
  if (end_offset - status.st_blocks * S_BLKSIZE <= *free_bytes) return true;
  errno = ENOSPC;
  return false;
}

template <typename Function>
Function* find_next_definition(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

void stall_if_requested(const char* function_name, int fd) {
  const auto stall_file = find_control_file(function_name, fd);
  if (!stall_file) return;
  ::close(::open((stall_file->parent_path() / "blocked").c_str(), O_CREAT | O_CLOEXEC, 0600));
  while (std::filesystem::exists(*stall_file)) ::usleep(5000);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  static const auto next = find_next_definition<ssize_t(int, const void*, size_t, off_t)>("pwrite");
  stall_if_requested("pwrite", fd);
  return check_space(fd, offset + static_cast<off_t>(size)) ? next(fd, bytes, size, offset) : -1;
}

extern "C" int fallocate(int fd, int mode, off_t offset, off_t size) {
  static const auto next = find_next_definition<int(int, int, off_t, off_t)>("fallocate");
  stall_if_requested("fallocate", fd);
  const bool frees_space = (mode & FALLOC_FL_PUNCH_HOLE) != 0;
  return frees_space || check_space(fd, offset + size) ? next(fd, mode, offset, size) : -1;
}

extern "C" int fstatvfs(int fd, struct statvfs* file_system) noexcept {
  static const auto next = find_next_definition<int(int, struct statvfs*)>("fstatvfs");
  if (next(fd, file_system) != 0) return -1;
  if (const auto free_bytes = get_free_bytes(fd)) {
    file_system->f_bfree = file_system->f_bavail = *free_bytes / file_system->f_frsize;
  }
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace holdfast::test
