#pragma once

#include <string>
#include <string_view>

#include "server/base/logging.hpp"
#include "server/dispatch/client_state.hpp"
#include "server/dispatch/error.hpp"

namespace holdfast {

// The log line of one forced release, with its reserved space in the log's queue. Destroying it
// before write() discards the line, as a rollback requires.
class AuditLine {
 public:
  // Fails with a refusal if the audit queue is full. Throttles `client` if it is half full.
  static Result<AuditLine> reserve(ClientState& client, std::size_t max_description_bytes);

  // False once it has been moved from or written.
  bool is_pending() const { return reservation_.is_held(); }
  void set_description(std::string_view description) { text_.insert(prefix_bytes_, description); }
  void write() { reservation_.write_line(std::move(text_)); }

 private:
  AuditLine(logging::AuditReservation reservation, std::string text, std::size_t prefix_bytes)
      : reservation_(std::move(reservation)), text_(std::move(text)), prefix_bytes_(prefix_bytes) {}

  logging::AuditReservation reservation_;
  std::string text_;
  std::size_t prefix_bytes_;  // the offset of the description in `text_`
};

}  // namespace holdfast
