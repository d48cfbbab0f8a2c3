// A record called NAME is the file holdfast-NAME.UID.endpoint, so each user replaces and removes
// only its own. It is world-readable, so that a server started by another user finds it.
#include <format>

#include <fcntl.h>
#include <sys/stat.h>

#include "server/base/file_descriptor.hpp"
#include "server/base/limits.hpp"
#include "server/journal/posix_disk.hpp"
#include "server/persistence/posix_machine.hpp"

namespace holdfast {
namespace {

constexpr std::string_view record_prefix = "holdfast-";
constexpr std::string_view record_suffix = ".endpoint";
constexpr std::string_view temporary_record_suffix = ".endpoint-new";

// Only a write lock conflicts with a read lock, and only the owner can open a record for writing.
bool has_write_lock(const FileDescriptor& fd) {
  struct flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return ::fcntl(fd.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

std::optional<RecordDirectory::Entry> read_record_entry(const std::filesystem::path& path) {
  const FileDescriptor fd(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  // These errors say nothing about the file, so ignoring it could hide a record.
  if (fd.get() < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
    check_syscall(-1, "open", path.native());
  }
  struct stat status{};
  if (::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  // The lock is tested first, so that an unlocked record is read after its server's last write.
  RecordDirectory::Entry entry{.name = path.stem().stem().native().substr(record_prefix.size()),
                               .is_locked = has_write_lock(fd),
                               .is_trusted = status.st_uid == ::geteuid() || status.st_uid == 0};
  entry.bytes.resize(
      std::min(static_cast<std::size_t>(status.st_size), limits::max_record_file_bytes));
  const ssize_t count = ::read(fd.get(), entry.bytes.data(), entry.bytes.size());
  entry.bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return entry;
}

// Removes what a crash during create() left. A recent file may be in use.
void remove_if_abandoned(const std::filesystem::path& path) {
  using Clock = std::filesystem::file_time_type::clock;
  std::error_code error;
  const auto write_time = std::filesystem::last_write_time(path, error);
  if (!error && Clock::now() - write_time > std::chrono::hours(1)) ::unlink(path.c_str());
}

class PosixRecordDirectory final : public RecordDirectory {
 public:
  explicit PosixRecordDirectory(const std::filesystem::path& path) : path_(resolve_path(path)) {}

  std::string path() const override { return path_; }

  std::vector<Entry> read_all() override {
    std::vector<Entry> entries;
    std::error_code error;
    for (const auto& file : std::filesystem::directory_iterator(path_, error)) {
      const std::string name = file.path().filename();
      if (!name.starts_with(record_prefix)) continue;
      if (name.ends_with(temporary_record_suffix)) remove_if_abandoned(file);
      if (!name.ends_with(record_suffix)) continue;
      if (std::optional<Entry> entry = read_record_entry(file))
        entries.push_back(std::move(*entry));
    }
    return entries;
  }

  std::unique_ptr<File> create(const std::string& name, std::string_view bytes) override {
    create_directories_durably(path_);
    const std::filesystem::path path = format_path(name, record_suffix);
    const std::filesystem::path temporary_path = format_path(name, temporary_record_suffix);
    ::unlink(temporary_path.c_str());
    FileDescriptor fd(check_syscall(
        ::open(temporary_path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR),
        "create an endpoint record in", path_.native()));
    try {
      check_syscall(::fchmod(fd.get(), S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH), "set the mode of",
                    path.native());
      check_syscall(try_lock_file(fd), "lock", path.native());
      std::unique_ptr<File> file = adopt_file(std::move(fd), path);
      file->append(bytes);
      file->sync();
      check_syscall(::rename(temporary_path.c_str(), path.c_str()), "create", path.native());
      sync_directory(path_);
      return file;
    } catch (const std::system_error&) {
      ::unlink(temporary_path.c_str());
      throw;
    }
  }

  void remove(const std::string& name) override {
    ::unlink(format_path(name, record_suffix).c_str());
  }

 private:
  std::filesystem::path format_path(const std::string& name, std::string_view suffix) const {
    return path_ / std::format("{}{}.{}{}", record_prefix, name, ::geteuid(), suffix);
  }

  std::filesystem::path path_;
};

}  // namespace

std::unique_ptr<RecordDirectory> open_record_directory(const std::filesystem::path& directory) {
  return std::make_unique<PosixRecordDirectory>(directory);
}

}  // namespace holdfast
