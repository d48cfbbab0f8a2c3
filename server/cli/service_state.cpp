#include "server/cli/service_state.hpp"

#include <atomic>
#include <chrono>
#include <format>
#include <system_error>

#include <systemd/sd-daemon.h>

#include "server/base/logging.hpp"

namespace holdfast {
namespace {

std::atomic<bool> is_ready_reported = false;

void notify_service_manager(const std::string& state) {
  if (const int result = ::sd_notify(0, state.c_str()); result < 0) {
    logging::warn("cannot send {} to NOTIFY_SOCKET: {}", state.substr(0, state.find('\n')),
                  std::generic_category().message(-result));
  }
}

}  // namespace

void report_ready() {
  is_ready_reported = true;
  notify_service_manager("READY=1");
}

void report_reloading() {
  // A unit with Type=notify-reload requires the timestamp.
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  notify_service_manager(
      std::format("RELOADING=1\nMONOTONIC_USEC={}", now / std::chrono::microseconds(1)));
}

void report_stopping() { notify_service_manager("STOPPING=1"); }

bool has_reported_ready() { return is_ready_reported; }

}  // namespace holdfast
