#include "server/cli/startup_messages.hpp"

#include <array>

#include "server/base/logging.hpp"
#include "server/base/time.hpp"

namespace holdfast {
namespace {

void log_startup_reason(const StartReport& report, const std::string& directory) {
  switch (report.reason) {
    case StartupReason::new_store:
    case StartupReason::recovered:
    case StartupReason::lost_store:
      return logging::info("created a new store in {}", directory);
    case StartupReason::clean_stop:
      return logging::info("restored {} leases from {} after a clean stop", report.leases,
                           directory);
    case StartupReason::crash:
      return logging::info("restored {} leases from {} after a crash; no lease was lost",
                           report.leases, directory);
    case StartupReason::power_loss:
      return logging::warn(
          "restored {} long leases from {} after a power loss or a missing crash marker; short "
          "leases were discarded",
          report.leases, directory);
    case StartupReason::memory_only:
      return logging::info("storing leases in memory only");
  }
}

void log_grace_period(const StartReport& report) {
  // Indexed by GraceReason.
  constexpr std::array reasons{
      "",
      "as set by --grace",
      "to finish the previous run's grace period",
      "until every discarded short lease has expired",
      "until the leases of the corrupt store have expired",
      "until the leases of the lost store have expired; GRACE END FORCE ends it early"};
  if (report.grace_reason == GraceReason::none) return;
  logging::warn("grace period: granting no leases for {}, {}", format_duration(report.grace),
                reasons[static_cast<std::size_t>(report.grace_reason)]);
}

}  // namespace

void log_startup(const StartReport& report, const std::string& directory) {
  log_startup_reason(report, directory);
  log_grace_period(report);
}

}  // namespace holdfast
