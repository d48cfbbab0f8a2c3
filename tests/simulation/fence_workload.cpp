#include "tests/simulation/fence_workload.hpp"

#include <format>
#include <ranges>

#include "server/base/text.hpp"

namespace holdfast::simulation {

void FenceChecker::check_value(const OperationInterval& interval, std::int64_t value) {
  for (const auto& [other_value, other] :
       std::ranges::subrange(intervals_.lower_bound(value), intervals_.end())) {
    if (other_value == value || other.precedes(interval)) {
      throw InvariantViolation(std::format("fence value {} is not above the value {} of #{}", value,
                                           other_value, other.number));
    }
  }
  intervals_.emplace(value, interval);
}

Request FenceWorkload::generate_request(std::size_t /*client_index*/) {
  const char* increment = is_hash_field_ ? "HINCRBY fence value 1" : "INCR fence";
  const char* read = is_hash_field_ ? "HGET fence value" : "GET fence";
  if (simulator_.one_in(2)) {
    return {.calls = parse_calls({is_hash_field_ ? increment : "INCRBY fence 3"}),
            .on_execution = [this](const Execution& execution) {
              if (execution.reply == nullptr) return;
              checker_.check_value(execution, execution.reply->integer());
            }};
  }
  // The BLPOP delays the transaction within one request. A second request could be retried on a
  // connection that watches nothing.
  const std::string delay =
      "BLPOP absent " + format_seconds(2ms + simulator_.draw_up_to(time_unit_));
  return {.calls = parse_calls({increment}),
          .transaction = Request::Transaction::multi,
          .prelude = parse_calls({"UNWATCH", "WATCH fence", read, delay}),
          .on_execution = std::bind_front(&FenceWorkload::record_watched_increment, this)};
}

void FenceWorkload::record_watched_increment(const Execution& execution) {
  if (execution.reply == nullptr) return;
  if (execution.reply->is_nil()) return simulator_.count_event("watched key changed");
  const std::int64_t value = (*execution.reply)[0].integer();
  checker_.check_value(execution, value);
  const Reply& watch_reply = execution.prelude_replies[1];
  const Reply& old_value = execution.prelude_replies[2];
  if (watch_reply.is_error() || old_value.is_error()) return;
  // An absent counter reads as nil, or as the placeholder of a grace period.
  if (value != parse_integer(old_value.text).value_or(0) + 1) {
    throw InvariantViolation("EXEC ran although a watched key had changed");
  }
  simulator_.count_event("watched key unchanged");
}

}  // namespace holdfast::simulation
