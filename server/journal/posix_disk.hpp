#pragma once

#include <filesystem>
#include <memory>

#include "server/base/file_descriptor.hpp"
#include "server/journal/disk.hpp"

namespace holdfast {

// Locks `directory` if it exists, and throws if it is in use. Creates nothing before Disk::claim().
std::unique_ptr<Disk> open_directory(const std::filesystem::path& directory);

// `directory` must be on tmpfs. A process may have only one marker, which handles SIGBUS.
std::unique_ptr<CrashMarker> open_crash_marker(const std::filesystem::path& directory);

// Returns a normalized absolute path with no trailing slash. `path` need not exist.
std::filesystem::path resolve_path(const std::filesystem::path& path);
void sync_directory(const std::filesystem::path& path);
// Syncs the parent of each new directory, so that a power loss cannot remove it with its files.
void create_directories_durably(const std::filesystem::path& path);
// Takes a write lock that lasts until `fd` is closed. Returns the result of fcntl().
int try_lock_file(const FileDescriptor& fd);
// `description` names the file in error messages.
std::unique_ptr<File> adopt_file(FileDescriptor fd, std::string description);

}  // namespace holdfast
