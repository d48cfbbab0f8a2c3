// The crash marker is a file on tmpfs, named after its store ID and run ID. It is memory-mapped, so
// a frame survives a crash of the process once it has been copied.
//
//   | MarkerHeader | ring ......... [ frames ] ......... |     the frames may wrap around
//
// The running server never reads the ring, so another program cannot make it lose a frame.
#include <atomic>
#include <csignal>
#include <format>
#include <utility>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "server/base/file_descriptor.hpp"
#include "server/base/limits.hpp"
#include "server/journal/posix_disk.hpp"

namespace holdfast {
namespace {

// Stored with one instruction, so that a crash cannot separate its fields.
struct alignas(8) RingRange {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

struct MarkerHeader {
  LogSequenceNumber written_lsn = 0;
  StoreTime store_time{};
  // Zero if the file was truncated and extended again, which would also reset `written_lsn`.
  std::uint64_t run_id = 0;
  RingRange frames;
};

constexpr std::size_t max_marker_bytes = sizeof(MarkerHeader) + limits::max_marker_ring_bytes;

// Only a later process relies on the mapped values, so only the compiler must keep their order. A
// stronger one would also make ThreadSanitizer hold a lock during an access, on which the SIGBUS
// handler would block.
template <typename Value>
void store_in_order(Value& field, Value value) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  std::atomic_ref(field).store(value, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// Shared with the signal handler.
std::atomic<char*> marker_address = nullptr;
std::atomic<bool> has_marker_faulted = false;
struct sigaction previous_bus_action;

// Accessing the mapping of a file that was truncated raises SIGBUS. With anonymous memory in place
// of that page, the instruction succeeds when it is retried. The other pages stay mapped, because a
// header that is still in the file must go on counting the frames that its ring lacks.
void handle_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  char* const marker = marker_address;
  const int saved_errno = errno;
  const auto page_bytes = static_cast<std::size_t>(::getpagesize());
  const auto offset =
      reinterpret_cast<std::uintptr_t>(info->si_addr) - reinterpret_cast<std::uintptr_t>(marker);
  if (marker == nullptr || offset >= max_marker_bytes ||
      ::mmap(marker + offset / page_bytes * page_bytes, page_bytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
    ::sigaction(signal, &previous_bus_action, nullptr);
    ::raise(signal);
  }
  has_marker_faulted = true;
  errno = saved_errno;
}

// A range that does not fit the file gives no frames, and so an incomplete journal.
std::string read_ring(const FileDescriptor& fd, std::size_t capacity, RingRange range) {
  if (range.offset > capacity || range.size > capacity) return {};
  std::string frames(range.size, '\0');
  const std::size_t first_size = std::min<std::size_t>(range.size, capacity - range.offset);
  const ssize_t read_size =
      ::pread(fd.get(), frames.data(), first_size, off_t{sizeof(MarkerHeader)} + range.offset) +
      ::pread(fd.get(), frames.data() + first_size, range.size - first_size, sizeof(MarkerHeader));
  return read_size == std::ssize(frames) ? frames : std::string();
}

// Frees the unused part of the ring of `path`, if that is this user's marker and its run has ended.
// The store of a killed server may never be started again, and only that removes its marker.
void trim_abandoned_marker(const std::filesystem::path& path) {
  const FileDescriptor fd(::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  MarkerHeader header;
  if (::fstat(fd.get(), &status) != 0 || status.st_uid != ::geteuid() ||
      ::flock(fd.get(), LOCK_EX | LOCK_NB) != 0 ||
      ::read(fd.get(), &header, sizeof header) != sizeof header) {
    return;
  }
  const auto free_range = [&](off_t begin_offset, off_t end_offset) {
    if (begin_offset >= end_offset) return;
    ::fallocate(fd.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                off_t{sizeof header} + begin_offset, end_offset - begin_offset);
  };
  const off_t capacity = status.st_size - off_t{sizeof header};
  const off_t frames_end = off_t{header.frames.offset} + header.frames.size;
  free_range(std::max<off_t>(frames_end - capacity, 0), header.frames.offset);
  free_range(frames_end, capacity);
}

bool is_on_tmpfs(const std::filesystem::path& path) {
  struct statfs filesystem{};
  return ::statfs(path.c_str(), &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC;
}

class PosixCrashMarker final : public CrashMarker {
 public:
  explicit PosixCrashMarker(std::filesystem::path directory) : directory_(std::move(directory)) {
    if (!is_on_tmpfs(directory_) || ::access(directory_.c_str(), R_OK | W_OK | X_OK) != 0) {
      throw std::runtime_error(
          std::format("--witness-dir {} is not a writable directory on tmpfs; choose a directory "
                      "that is cleared on power loss, such as /dev/shm",
                      directory_.native()));
    }
  }
  PosixCrashMarker(const PosixCrashMarker&) = delete;
  PosixCrashMarker& operator=(const PosixCrashMarker&) = delete;
  ~PosixCrashMarker() override {
    if (header_ == nullptr) return;
    ::sigaction(SIGBUS, &previous_bus_action, nullptr);
    marker_address = nullptr;
    ::munmap(header_, max_marker_bytes);
  }

  std::optional<Contents> read(std::uint64_t store_id, std::uint64_t run_id) override {
    const FileDescriptor fd(::open(format_path(store_id, run_id).c_str(),
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    // /dev/shm is world-writable, so a file that another user owns is not trusted.
    if (::fstat(fd.get(), &status) != 0 || status.st_uid != ::geteuid()) return std::nullopt;
    MarkerHeader stored;
    const ssize_t size = ::read(fd.get(), &stored, sizeof stored);
    // The marker of a format 1 store ends after `written_lsn`.
    if (size == sizeof stored.written_lsn && stored.written_lsn != 0) {
      return Contents{.written_lsn = stored.written_lsn};
    }
    if (size != sizeof stored || stored.run_id != run_id) return std::nullopt;
    const std::size_t capacity =
        std::min(static_cast<std::size_t>(status.st_size), max_marker_bytes) - sizeof stored;
    return Contents{stored.written_lsn, stored.store_time, read_ring(fd, capacity, stored.frames)};
  }

  void begin(std::uint64_t store_id, std::uint64_t run_id) override {
    prefix_ = format_prefix(store_id);
    path_ = format_path(store_id, run_id);
    run_id_ = run_id;
    for (const std::filesystem::path& path : list_markers("holdfast-")) trim_abandoned_marker(path);
    create_file({});
    struct sigaction action{};
    action.sa_sigaction = handle_bus_error;
    action.sa_flags = SA_SIGINFO;
    ::sigaction(SIGBUS, &action, &previous_bus_action);
  }

  std::size_t ring_capacity() const override { return ring_.size(); }

  void push_frame(std::string_view frame) override {
    const std::size_t end_offset = (frames_.offset + frames_.size) % ring_.size();
    const std::size_t first_size = frame.copy(&ring_[end_offset], ring_.size() - end_offset);
    frame.copy(ring_.data(), frame.size(), first_size);
    frames_.size += static_cast<std::uint32_t>(frame.size());
    store_in_order(header_->frames, frames_);
  }
  void pop_frames(std::size_t byte_count) override {
    frames_.size -= static_cast<std::uint32_t>(byte_count);
    // An empty ring starts again at its beginning, which is likely to be in the cache.
    frames_.offset = frames_.size == 0
                         ? 0
                         : static_cast<std::uint32_t>((frames_.offset + byte_count) % ring_.size());
    store_in_order(header_->frames, frames_);
  }
  void record_written(LogSequenceNumber written_lsn) override {
    store_in_order(header_->written_lsn, written_lsn);
  }
  void record_store_time(StoreTime store_time) override {
    store_in_order(header_->store_time, store_time);
  }

  bool is_intact() const override {
    struct stat status{};
    return ::lstat(path_.c_str(), &status) == 0 && status.st_ino == inode_ &&
           std::cmp_equal(status.st_size, sizeof *header_ + ring_.size()) &&
           std::atomic_ref(header_->run_id).load(std::memory_order_relaxed) == run_id_ &&
           !has_marker_faulted;
  }

  void recreate(LogSequenceNumber written_lsn, StoreTime store_time) override {
    create_directories_durably(directory_);
    // A marker that survived a power loss would hide it.
    if (!is_on_tmpfs(directory_)) {
      throw std::system_error(ENOTSUP, std::generic_category(),
                              directory_.native() + " is no longer on tmpfs");
    }
    ::unlink(path_.c_str());
    create_file({written_lsn, store_time});
  }

  void remove_old_markers() override {
    for (const std::filesystem::path& path : list_markers(prefix_)) {
      if (path != path_) ::unlink(path.c_str());
    }
  }

  void remove_current_marker() override { ::unlink(path_.c_str()); }

 private:
  static std::string format_prefix(std::uint64_t store_id) {
    return std::format("holdfast-{:016x}-", store_id);
  }
  std::string format_path(std::uint64_t store_id, std::uint64_t run_id) const {
    return directory_ / std::format("{}{:016x}.witness", format_prefix(store_id), run_id);
  }

  std::vector<std::filesystem::path> list_markers(std::string_view prefix) const {
    std::vector<std::filesystem::path> paths;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(directory_, error)) {
      const std::string name = entry.path().filename();
      if (name.starts_with(prefix) && name.ends_with(".witness")) paths.push_back(entry.path());
    }
    return paths;
  }

  // The file becomes valid only once it is mapped, since otherwise it would miss later frames.
  void create_file(const MarkerHeader& initial) {
    const FileDescriptor fd(check_syscall(
        ::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR),
        "create the crash marker", path_));
    // The mapping keeps this lock, which tells other servers that the run has not ended.
    check_syscall(::flock(fd.get(), LOCK_EX), "lock the crash marker", path_);
    // The endpoint record, the next run's marker and other programs need space too.
    const std::size_t capacity = std::min<std::size_t>(
        std::filesystem::space(directory_).available / 4, limits::max_marker_ring_bytes);
    // This allocates the pages, unlike ftruncate(), so a full tmpfs causes an error here instead of
    // SIGBUS later.
    check_syscall(::fallocate(fd.get(), 0, 0, static_cast<off_t>(sizeof initial + capacity)),
                  "write the crash marker", path_);
    struct stat status{};
    check_syscall(::fstat(fd.get(), &status), "get the status of", path_);
    void* memory = ::mmap(header_, max_marker_bytes, PROT_READ | PROT_WRITE,
                          MAP_SHARED | (header_ != nullptr ? MAP_FIXED : 0), fd.get(), 0);
    check_syscall(memory == MAP_FAILED ? -1 : 0, "map the crash marker", path_);
    marker_address = static_cast<char*>(memory);
    has_marker_faulted = false;
    header_ = new (memory) MarkerHeader(initial);
    ring_ = {marker_address + sizeof initial, capacity};
    frames_ = {};
    inode_ = status.st_ino;
    store_in_order(header_->run_id, run_id_);
  }

  std::filesystem::path directory_;
  std::string prefix_;
  std::string path_;
  std::uint64_t run_id_ = 0;
  ino_t inode_ = 0;
  MarkerHeader* header_ = nullptr;
  std::span<char> ring_;
  RingRange frames_;
};

}  // namespace

std::unique_ptr<CrashMarker> open_crash_marker(const std::filesystem::path& directory) {
  return std::make_unique<PosixCrashMarker>(directory);
}

}  // namespace holdfast
