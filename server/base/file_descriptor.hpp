#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <unistd.h>

namespace holdfast {

// Returns `result` if it is not negative, and otherwise throws std::system_error with the message
// "cannot <action> <path>: <reason>". `path` is optional.
template <typename Result>
Result check_syscall(Result result, std::string_view action, std::string_view path = {}) {
  if (result >= 0) return result;
  const int error = errno;
  std::string message = std::string("cannot ").append(action);
  if (!path.empty()) message.append(" ").append(path);
  throw std::system_error(error, std::generic_category(), message);
}

class FileDescriptor {
 public:
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }
  // The caller has transferred the ownership of get().
  void release() { fd_ = -1; }

 private:
  int fd_;
};

}  // namespace holdfast
