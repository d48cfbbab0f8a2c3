#include <csignal>
#include <cstdlib>
#include <exception>

#include <fcntl.h>
#include <unistd.h>

#include "server/base/limits.hpp"
#include "server/base/logging.hpp"
#include "server/cli/security_config.hpp"
#include "server/cli/serve.hpp"
#include "server/cli/service_state.hpp"

// jemalloc's configuration. Unlike the C library's allocator, jemalloc releases free pages between
// allocated ones, so the memory of labels, queues and indexes returns to the OS after a peak.
// With retain:false its address space does too, which RLIMIT_AS counts.
const char* malloc_conf =
    "background_thread:true,max_background_threads:1,retain:false,dirty_decay_ms:250,muzzy_decay_"
    "ms:0";

namespace {

void flush_log_after_error() {
  holdfast::logging::flush(holdfast::has_reported_ready()
                               ? holdfast::limits::fatal_log_stall_timeout
                               : holdfast::limits::log_stall_timeout);
}

// An uncaught exception on any thread exits without unwinding, so that the other threads stop
// acknowledging requests as soon as possible.
[[noreturn]] void log_exception_and_exit() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  } catch (const std::exception& error) {
    holdfast::logging::write_line(holdfast::logging::Level::critical, error.what());
    flush_log_after_error();
    std::_Exit(EXIT_FAILURE);
  }
  flush_log_after_error();
  std::abort();
}

// Otherwise a socket or a file of the store could become descriptor 2 and receive the log lines.
void open_closed_standard_descriptors() {
  int descriptor = ::open("/dev/null", O_RDWR);
  while (descriptor >= 0 && descriptor <= STDERR_FILENO) descriptor = ::dup(descriptor);
  if (descriptor >= 0) ::close(descriptor);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): the terminate handler logs the exception
int main(int argc, char** argv) {
  open_closed_standard_descriptors();
  // All threads inherit this mask, so SIGHUP neither kills the process nor interrupts a syscall.
  const sigset_t signals = holdfast::get_reload_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const auto config = holdfast::read_config(argc, argv);
  if (const int* exit_status = std::get_if<int>(&config)) return *exit_status;

  std::set_terminate(log_exception_and_exit);
  // With these signals ignored, a write fails with EPIPE or EFBIG instead of killing the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  holdfast::logging::start_output_thread();
  holdfast::serve(std::get<holdfast::Config>(config));
  holdfast::logging::flush(holdfast::limits::log_stall_timeout);
}
