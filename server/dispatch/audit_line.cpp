#include "server/dispatch/audit_line.hpp"

#include <format>

#include "server/base/limits.hpp"

namespace holdfast {

[[gnu::noinline]] Result<AuditLine> AuditLine::reserve(ClientState& client,
                                                       std::size_t max_description_bytes) {
  std::string text =
      std::format("forced release by user {}, client {} at {}: ", client.user()->name, client.id,
                  client.address);
  const std::size_t prefix_bytes = text.size();
  text += std::format(" in database {}", client.db);
  auto reservation = logging::AuditReservation::try_reserve(text.size() + max_description_bytes);
  if (!reservation) {
    return refuse(
        "forced release refused: the queue of audit lines is full (limit {} MiB); unblock the "
        "server's standard error, or force fewer releases in one transaction",
        limits::max_audit_queue_bytes / limits::mib);
  }
  // Slows a pipeline that outruns a working output, so that it is not refused.
  if (logging::get_output_statistics().audit_bytes > limits::max_audit_queue_bytes / 2) {
    client.is_throttled = true;
  }
  return AuditLine(std::move(*reservation), std::move(text), prefix_bytes);
}

}  // namespace holdfast
