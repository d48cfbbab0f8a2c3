#include "server/dispatch/atomic_run.hpp"

#include <tuple>

namespace holdfast {

AtomicAttempts::AtomicAttempts(const Context& context)
    : context_(context), reply_size_(context.reply.buffer().size()), db_(context.client.db) {
  begin();
}

void AtomicAttempts::begin() {
  context_.executor.atomic_run() = {};
  context_.transaction().enable_rollback();
}

// These two depend on the state at commit: a release may create a key before it deletes one, and a
// script may give a key its expiry after creating it.
void AtomicAttempts::check_result(Status& status) const {
  AtomicRun& run = context_.executor.atomic_run();
  const Transaction& transaction = context_.transaction();
  if (Status size_status = check_transaction_size(context_); !size_status) {
    status = std::move(size_status);
  } else if (run.capacity_error && !run.has_released && !transaction.has_released()) {
    status = Failure(std::move(*run.capacity_error));
    if (run.exceeded_account != nullptr) ++run.exceeded_account->memory_refusals;
  } else if (!context_.server().settings.allows_no_expiry &&
             transaction.has_written_key_without_expiry()) {
    status = make_no_expiry_error();
  }
}

bool AtomicAttempts::finish(Status& status) {
  AtomicRun& run = context_.executor.atomic_run();
  if (run.refusal) {
    status = Failure(std::move(*run.refusal));
  } else if (status || !status.error().is_refusal()) {
    check_result(status);
  }
  if (run.missing_shards.empty() && (status || !status.error().is_refusal())) return true;

  context_.executor.roll_back();
  context_.reply.buffer().truncate(reply_size_);
  context_.client.db = db_;
  if (run.missing_shards.empty()) return true;

  Transaction& transaction = context_.transaction();
  ShardSet shards = transaction.shards();
  shards.add(run.missing_shards);
  // The attempts share the time limit, which leaves room for only two long ones.
  if (std::exchange(is_repeated_, true) ||
      context_.executor.timer().has_exceeded(limits::max_script_time / 10)) {
    shards.add_all();
  }
  // No reply reveals what the attempt has read.
  std::ignore = transaction.commit();
  transaction.begin(shards);
  begin();
  return false;
}

}  // namespace holdfast
