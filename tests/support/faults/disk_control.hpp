#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include <sys/stat.h>

// Faults that affect only the files under the directory HOLDFAST_TEST_DISK_DIR, which must be a
// canonical path. Files in the directory HOLDFAST_TEST_DISK_CONTROL enable them:
// - While `pwrite`, `fallocate` or `fdatasync` exists, that function blocks. A call that blocks
//   creates the file `blocked`.
// - The size of `capacity` is the size of the disk. fstatvfs reports what remains of it, and pwrite
//   and fallocate fail with ENOSPC if they need more.
namespace holdfast::test {

inline const char* get_environment_variable(const char* variable) {
  const char* value =
      std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): setenv is never called
  return value != nullptr ? value : "";
}

// Returns the disk space of the files in `directory`, including their preallocated space.
inline std::int64_t get_allocated_bytes(const std::filesystem::path& directory) {
  std::int64_t total = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    struct stat status{};
    if (::stat(entry.path().c_str(), &status) == 0) total += status.st_blocks * S_BLKSIZE;
  }
  return total;
}

void stall_if_requested(const char* function_name, int fd);

}  // namespace holdfast::test
