#include "server/journal/posix_disk.hpp"

#include <format>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "server/base/file_descriptor.hpp"

namespace holdfast {
namespace {

class PosixFile final : public File {
 public:
  PosixFile(FileDescriptor fd, std::string description)
      : path_(std::move(description)),
        fd_(std::move(fd)),
        size_(check_syscall(::lseek(fd_.get(), 0, SEEK_END), "get the size of", path_)) {}

  std::uint64_t size() const override { return static_cast<std::uint64_t>(size_); }

  void read(std::uint64_t offset, std::span<char> buffer) override {
    while (!buffer.empty()) {
      const ssize_t count = check_syscall(
          ::pread(fd_.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset)), "read",
          path_);
      if (count == 0) {
        throw std::system_error(EIO, std::generic_category(),
                                path_ + " was truncated during a read");
      }
      buffer = buffer.subspan(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    }
  }

  void append(std::string_view bytes) override { write_at(size_, bytes); }
  void overwrite(std::uint64_t offset, std::string_view bytes) override {
    auto position = static_cast<off_t>(offset);
    write_at(position, bytes);
  }

  bool is_intact() const override {
    struct stat status{};
    return ::fstat(fd_.get(), &status) == 0 && status.st_nlink > 0 &&
           status.st_size == std::max(size_, padded_size_);
  }

  void sync() override {
    if (::fdatasync(fd_.get()) == 0) return;
    // Linux marks pages clean after a failed writeback. Evicting them from the page cache makes the
    // next start read the data that is actually on disk.
    const int error = errno;
    ::posix_fadvise(fd_.get(), 0, 0, POSIX_FADV_DONTNEED);
    throw std::system_error(error, std::generic_category(), "cannot sync " + path_);
  }

  void truncate(std::uint64_t size) override {
    check_syscall(::ftruncate(fd_.get(), static_cast<off_t>(size)), "truncate", path_);
    size_ = reserved_size_ = padded_size_ = static_cast<off_t>(size);
  }

  bool reserve(std::uint64_t size) override {
    const off_t start_offset = std::max(size_, reserved_size_);
    const auto end_offset = static_cast<off_t>(size);
    if (end_offset <= start_offset) return true;
    const int result =
        ::fallocate(fd_.get(), FALLOC_FL_KEEP_SIZE, start_offset, end_offset - start_offset);
    if (result != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) return false;
    // If preallocation is unsupported or interrupted, the journal relies on its free space check
    // alone.
    if (result != 0 && (errno == EOPNOTSUPP || errno == EINTR)) return true;
    check_syscall(result, "reserve space for", path_);
    reserved_size_ = end_offset;
    return true;
  }

  std::uint64_t get_allocated_size() const override {
    struct stat status{};
    check_syscall(::fstat(fd_.get(), &status), "get the status of", path_);
    return static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE;
  }

  // Only shrinking a file frees blocks beyond its end on every filesystem. Truncating it to size()
  // would let another program take the space that is still needed.
  void release_reserved(std::uint64_t size) override {
    for (const std::uint64_t length : {std::max(size, get_allocated_size()), size}) {
      check_syscall(::ftruncate(fd_.get(), static_cast<off_t>(length)), "truncate", path_);
    }
    reserved_size_ = padded_size_ = static_cast<off_t>(size);
  }

 private:
  void write_at(off_t& position, std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = check_syscall(::pwrite(fd_.get(), bytes.data(), bytes.size(), position),
                                          "write to", path_);
      bytes.remove_prefix(static_cast<std::size_t>(count));
      position += count;
    }
  }

  std::string path_;
  FileDescriptor fd_;
  off_t size_;
  off_t reserved_size_ = 0;
  off_t padded_size_ = 0;  // the file has zeros from `size_` up to here
};

FileDescriptor open_directory_fd(const std::filesystem::path& path) {
  return FileDescriptor(check_syscall(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                      "open", path.native()));
}

bool is_same_file(const FileDescriptor& fd, const std::filesystem::path& path) {
  struct stat open_status{};
  struct stat named_status{};
  return ::fstat(fd.get(), &open_status) == 0 && ::stat(path.c_str(), &named_status) == 0 &&
         open_status.st_dev == named_status.st_dev && open_status.st_ino == named_status.st_ino;
}

class PosixDisk final : public Disk {
 public:
  explicit PosixDisk(const std::filesystem::path& path) : path_(resolve_path(path)) {
    run_or_report_unusable([&] {
      if (!std::filesystem::exists(path_)) return;
      lock_directory();
      if (std::filesystem::exists(path_ / lock_file_name)) lock_file(0);
    });
  }

  void claim() override {
    run_or_report_unusable([&] {
      if (fd_.get() < 0) {
        create_directories_durably(path_);
        lock_directory();
      }
      // If the file has appeared since the constructor, another process has used the store.
      if (lock_fd_.get() < 0) lock_file(O_CREAT | O_EXCL);
    });
  }

  bool is_intact() const override {
    return is_same_file(fd_, path_) && is_same_file(lock_fd_, path_ / lock_file_name);
  }

  std::string path() const override { return path_; }

  std::vector<std::string> list() override {
    std::vector<std::string> names;
    if (fd_.get() < 0) return names;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  bool contains(const std::string& name) override {
    struct stat status{};
    if (fd_.get() < 0) return false;
    const int result = ::fstatat(fd_.get(), name.c_str(), &status, 0);
    return (result == 0 || errno != ENOENT) &&
           check_syscall(result, "find", (path_ / name).native()) == 0;
  }

  std::unique_ptr<File> open(const std::string& name) override {
    return adopt_file(open_fd(name, 0), path_ / name);
  }
  std::unique_ptr<File> create(const std::string& name) override {
    // A new file is renamed soon after creation, so its temporary name would be misleading in a
    // later error message.
    return adopt_file(open_fd(name, O_CREAT | O_TRUNC), "a file in " + path_.native());
  }
  void rename(const std::string& from, const std::string& to) override {
    check_syscall(::renameat(fd_.get(), from.c_str(), fd_.get(), to.c_str()), "rename",
                  (path_ / from).native());
  }
  void remove(const std::string& name) override {
    check_syscall(::unlinkat(fd_.get(), name.c_str(), 0), "remove", (path_ / name).native());
  }
  void sync() override { check_syscall(::fsync(fd_.get()), "sync", path_.native()); }

  std::uint64_t get_free_bytes() override {
    struct statvfs filesystem{};
    check_syscall(::fstatvfs(fd_.get(), &filesystem), "get the free space of", path_.native());
    return filesystem.f_bavail * filesystem.f_frsize;
  }

 private:
  static constexpr const char* lock_file_name = "lock";

  FileDescriptor open_fd(const std::string& name, int flags) const {
    return FileDescriptor(check_syscall(
        ::openat(fd_.get(), name.c_str(), flags | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR), "open",
        (path_ / name).native()));
  }

  // Version 0.1.0 locks only the directory. Not every filesystem supports that.
  void lock_directory() {
    check_syscall(::access(path_.c_str(), R_OK | W_OK), "write to", path_.native());
    fd_ = open_directory_fd(path_);
    if (::flock(fd_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) report_in_use();
  }

  // NFS enforces a lock on a regular file across hosts, but a lock on a directory only locally.
  void lock_file(int flags) {
    try {
      lock_fd_ = open_fd(lock_file_name, flags);
    } catch (const std::system_error& error) {
      if (error.code() == std::errc::file_exists) report_in_use();
      throw;
    }
    const int result = try_lock_file(lock_fd_);
    if (result != 0 && (errno == EAGAIN || errno == EACCES)) report_in_use();
    check_syscall(result, "lock", path_.native());
  }

  [[noreturn]] void report_in_use() const {
    throw std::runtime_error(std::format(
        "{} is in use by another Holdfast process; stop that process, or choose another --dir",
        path_.native()));
  }

  void run_or_report_unusable(const std::function<void()>& operation) const {
    try {
      operation();
    } catch (const std::system_error& error) {
      throw std::runtime_error(
          std::format("cannot use {} as the data directory: {}; specify a writable directory with "
                      "--dir, or run with --memory-only",
                      path_.native(), error.code().message()));
    }
  }

  std::filesystem::path path_;
  FileDescriptor fd_{-1};  // open once the directory exists
  FileDescriptor lock_fd_{-1};
};

}  // namespace

std::filesystem::path resolve_path(const std::filesystem::path& path) {
  const std::filesystem::path resolved = std::filesystem::absolute(path).lexically_normal();
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

void sync_directory(const std::filesystem::path& path) {
  check_syscall(::fsync(open_directory_fd(path).get()), "sync", path.native());
}

void create_directories_durably(const std::filesystem::path& path) {
  if (std::filesystem::exists(path)) return;
  create_directories_durably(path.parent_path());
  if (::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    check_syscall(-1, "create", path.native());
  }
  sync_directory(path.parent_path());
}

int try_lock_file(const FileDescriptor& fd) {
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return ::fcntl(fd.get(), F_OFD_SETLK, &lock);
}

std::unique_ptr<File> adopt_file(FileDescriptor fd, std::string description) {
  return std::make_unique<PosixFile>(std::move(fd), std::move(description));
}

std::unique_ptr<Disk> open_directory(const std::filesystem::path& directory) {
  return std::make_unique<PosixDisk>(directory);
}

}  // namespace holdfast
