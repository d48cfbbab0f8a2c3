#include "tests/support/process.hpp"

#include <algorithm>
#include <csignal>
#include <format>
#include <fstream>
#include <sstream>
#include <thread>

#include <netinet/in.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace holdfast::test {
namespace {

void append_inherited_variables(StringList& environment) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view prefix = variable.substr(0, variable.find('=') + 1);
    const bool is_overridden = std::ranges::any_of(
        environment, [prefix](const std::string& other) { return other.starts_with(prefix); });
    if (!is_overridden && !variable.starts_with("HOLDFAST_")) environment.emplace_back(variable);
  }
}

std::vector<char*> make_c_string_array(StringList& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

}  // namespace

bool wait_until(const std::function<bool()>& condition, std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::uint16_t find_unused_port() {
  const FileDescriptor socket(
      check_syscall(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket"));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  check_syscall(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), "bind a socket");
  check_syscall(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size),
                "get a socket's address");
  return ntohs(address.sin_port);
}

TemporaryDirectory::TemporaryDirectory(const std::filesystem::path& parent) {
  std::string name = parent / "holdfast-XXXXXX";
  check_syscall(::mkdtemp(name.data()) == nullptr ? -1 : 0, "create", name);
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Process::Process(StringList command, StringList environment, std::span<const int> cpus)
    : output_file_(check_syscall(::memfd_create("output", MFD_CLOEXEC), "create a memory file")) {
  // The parent may have other threads, so all allocation happens before the fork.
  append_inherited_variables(environment);
  const std::vector<char*> arguments = make_c_string_array(command);
  const std::vector<char*> variables = make_c_string_array(environment);
  cpu_set_t affinity{};
  for (const int cpu : cpus) CPU_SET(cpu, &affinity);

  pid_ = check_syscall(::fork(), "start", command.front());
  if (pid_ != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(output_file_.get(), STDOUT_FILENO);
  ::dup2(output_file_.get(), STDERR_FILENO);
  ::close_range(STDERR_FILENO + 1, ~0U, 0);
  if (cpus.empty() || ::sched_setaffinity(0, sizeof affinity, &affinity) == 0) {
    ::execvpe(arguments[0], arguments.data(), variables.data());
  }
  std::perror(arguments[0]);
  ::_exit(127);
}

Process::~Process() {
  send_signal(SIGKILL);
  reap(0);
}

// Reopening the file gives this read its own offset, separate from the child's.
std::string Process::read_output() const {
  return read_file("/proc/self/fd/" + std::to_string(output_file_.get()));
}

bool Process::is_running() {
  reap(WNOHANG);
  return !exit_status_;
}

void Process::send_signal(int signal_number) {
  if (is_running()) ::kill(pid_, signal_number);
}

int Process::wait(std::optional<std::chrono::seconds> timeout) {
  if (!timeout) {
    reap(0);
  } else if (!wait_until([&] { return !is_running(); }, *timeout)) {
    throw std::runtime_error(
        std::format("the process did not exit within {} s:\n{}", timeout->count(), read_output()));
  }
  return exit_status_.value();
}

void Process::reap(int options) {
  int status = 0;
  if (!exit_status_ && TEMP_FAILURE_RETRY(::waitpid(pid_, &status, options)) == pid_) {
    exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
}

}  // namespace holdfast::test
