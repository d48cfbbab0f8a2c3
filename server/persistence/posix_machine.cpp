#include "server/persistence/posix_machine.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <format>
#include <fstream>
#include <utility>

#include <linux/magic.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>

#include "server/base/file_descriptor.hpp"
#include "server/journal/frame.hpp"
#include "server/journal/posix_disk.hpp"
#include "server/journal/segment.hpp"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

fs::path find_existing_parent(fs::path path) {
  for (std::error_code error; !fs::exists(path, error) && path.has_relative_path();) {
    path = path.parent_path();
  }
  return path;
}

// Follows the XDG Base Directory Specification. Returns an empty path if the user has no home.
fs::path find_state_directory() {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing changes the environment or reads other users
  const auto is_absolute = [](const char* path) { return path != nullptr && path[0] == '/'; };
  if (const char* state_home = std::getenv("XDG_STATE_HOME"); is_absolute(state_home)) {
    return fs::path(state_home) / "holdfast";
  }
  const char* home = std::getenv("HOME");
  if (!is_absolute(home)) {
    const passwd* user = ::getpwuid(::geteuid());
    home = user != nullptr ? user->pw_dir : nullptr;
  }
  // NOLINTEND(concurrency-mt-unsafe)
  return is_absolute(home) ? fs::path(home) / ".local/state/holdfast" : fs::path();
}

bool is_usable_state_directory(const fs::path& directory, const fs::path& data_directory) {
  const fs::path parent = find_existing_parent(directory);
  struct stat status{};
  // With sudo, HOME may belong to another user, in whose home root must not create directories.
  if (::stat(parent.c_str(), &status) != 0 || ::access(parent.c_str(), W_OK | X_OK) != 0 ||
      (status.st_uid != ::geteuid() && ::geteuid() == 0)) {
    return false;
  }
  const fs::path store = resolve_path(data_directory);
  const fs::path state = resolve_path(directory);
  return std::ranges::mismatch(store, state).in1 != store.end();
}

// Returns 0 if the file is missing or empty.
std::uint64_t hash_first_line(const char* path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line.empty() ? 0 : compute_checksum(line, 0);
}

FileDescriptor open_unix_socket() {
  return FileDescriptor(
      check_syscall(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "create", "a Unix socket"));
}

// The kernel reuses a namespace's inode number as soon as it is free, but never its cookie, which
// Linux has had since 5.14.
std::uint64_t get_network_namespace_id() {
  std::uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  if (::getsockopt(open_unix_socket().get(), SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) == 0) {
    return cookie;
  }
  struct stat status{};
  return ::stat("/proc/self/ns/net", &status) == 0 ? status.st_ino : 0;
}

// Returns the paths of the segments in `directory`, without locking it.
std::vector<fs::path> find_segment_paths(const fs::path& directory, std::error_code& error) {
  std::vector<fs::path> paths;
  for (const auto& entry : fs::directory_iterator(directory, error)) {
    if (parse_segment_name(entry.path().filename())) paths.push_back(entry.path());
  }
  return paths;
}

class PosixMachine final : public Machine {
 public:
  PosixMachine(const fs::path& tmpfs_directory, const fs::path& data_directory)
      : identity_{hash_first_line("/etc/machine-id"),
                  hash_first_line("/proc/sys/kernel/random/boot_id"), get_network_namespace_id()} {
    directories_.push_back(open_record_directory(tmpfs_directory));
    const fs::path state_directory = find_state_directory();
    if (!state_directory.empty() && is_usable_state_directory(state_directory, data_directory) &&
        resolve_path(state_directory) != resolve_path(tmpfs_directory)) {
      directories_.push_back(open_record_directory(state_directory));
    }
  }

  HostIdentity get_identity() const override { return identity_; }

  Duration get_uptime() const override {
    timespec time{};
    check_syscall(::clock_gettime(CLOCK_BOOTTIME, &time), "read", "CLOCK_BOOTTIME");
    return std::chrono::floor<Duration>(std::chrono::seconds(time.tv_sec) +
                                        std::chrono::nanoseconds(time.tv_nsec));
  }

  std::vector<RecordDirectory*> get_record_directories() override {
    std::vector<RecordDirectory*> directories;
    directories.reserve(directories_.size());
    for (const auto& directory : directories_) directories.push_back(directory.get());
    return directories;
  }

  // The lock is the name of an abstract socket that never listens. It has no file to delete, and
  // does not depend on the user or the --witness-dir.
  bool try_lock_store(std::uint64_t store_id) override {
    const std::string name = "holdfast-store-" + format_store_id(store_id);
    sockaddr_un address{.sun_family = AF_UNIX};
    name.copy(&address.sun_path[1], name.size());
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
    FileDescriptor socket = open_unix_socket();
    if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
      return errno != EADDRINUSE;
    }
    store_locks_.push_back(std::move(socket));
    return true;
  }

  bool may_have_store(const std::string& path, std::uint64_t store_id) override {
    std::error_code error;
    for (const fs::path& segment_path : find_segment_paths(path, error)) {
      if (!fs::is_regular_file(segment_path, error)) continue;
      std::string bytes(segment_header_size, '\0');
      std::ifstream(segment_path).read(bytes.data(), std::ssize(bytes));
      const auto header = decode_segment_header(bytes);
      if (!header || header->store_id == store_id) return true;
    }
    return error && error != std::errc::no_such_file_or_directory &&
           error != std::errc::not_a_directory;
  }

  std::shared_ptr<Disk> open_store(const std::string& path) override {
    std::error_code error;
    if (find_segment_paths(path, error).empty()) return nullptr;
    return open_directory(path);
  }

 private:
  HostIdentity identity_;
  std::vector<std::unique_ptr<RecordDirectory>> directories_;
  std::vector<FileDescriptor> store_locks_;
};

}  // namespace

std::unique_ptr<Machine> open_machine(const fs::path& tmpfs_directory,
                                      const fs::path& data_directory) {
  return std::make_unique<PosixMachine>(tmpfs_directory, data_directory);
}

bool is_on_ephemeral_filesystem(const fs::path& directory) {
  struct statfs filesystem{};
  return ::statfs(find_existing_parent(resolve_path(directory)).c_str(), &filesystem) == 0 &&
         (filesystem.f_type == TMPFS_MAGIC || std::cmp_equal(filesystem.f_type, RAMFS_MAGIC) ||
          filesystem.f_type == OVERLAYFS_SUPER_MAGIC);
}

}  // namespace holdfast
