#include "server/dispatch/transaction_budget.hpp"

#include "server/dispatch/call.hpp"

namespace holdfast {
namespace {

[[gnu::cold, gnu::noinline]] Failure make_time_limit_error() {
  return refuse("the transaction exceeded the time limit of {} ms; split it into smaller ones",
                limits::max_transaction_time.count());
}

[[gnu::cold, gnu::noinline]] Failure make_size_limit_error() {
  return refuse("the transaction's changes exceed the limit of {} MiB; split it into smaller ones",
                limits::max_transaction_bytes / limits::mib);
}

[[gnu::cold, gnu::noinline]] Failure make_log_capacity_error(Log& log, std::size_t added_bytes) {
  return fail(
      ErrorPrefix::oom, "{}: one transaction can add {} KiB now, and this one adds {} KiB or more",
      log.describe_shortage(), log.get_available_bytes() / limits::kib, added_bytes / limits::kib);
}

}  // namespace

Status check_transaction_time(const Context& context) {
  if (!context.executor.timer().has_exceeded(limits::max_transaction_time)) return {};
  return make_time_limit_error();
}

Status check_transaction_size(const Context& context) {
  const TransactionSize& size = context.transaction().size();
  if (size.total_bytes > limits::max_transaction_bytes) return make_size_limit_error();
  return check_log_capacity(context, size.added_bytes);
}

Status check_log_capacity(const Context& context, std::size_t added_bytes) {
  Log* const log = context.store().log();
  if (added_bytes <= limits::large_transaction_bytes || log == nullptr ||
      added_bytes <= log->get_available_bytes()) {
    return {};
  }
  return make_log_capacity_error(*log, added_bytes);
}

}  // namespace holdfast
