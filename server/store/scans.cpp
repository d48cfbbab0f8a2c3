#include "server/store/scans.hpp"

#include <tuple>

namespace holdfast {

Instant ExpirySweeper::step(const Store& store, Transaction& transaction, std::size_t budget) {
  // Round robin keeps one shard with a backlog from delaying the waiters of the others.
  constexpr std::size_t max_budget_per_shard = 256;
  const std::size_t start_shard = next_shard_;
  Instant earliest = no_deadline;
  do {
    if (budget == 0) return transaction.now();
    Instant next_expiry = store.get_next_expiry(next_shard_);
    if (next_expiry <= transaction.now()) {
      std::size_t shard_budget = std::min(budget, max_budget_per_shard);
      budget -= shard_budget;
      // A sweep has no reply, and each notification carries its own LSN.
      std::ignore = transaction.with_shard(next_shard_, [&](Shard& shard) {
        expired_count_ += shard.expire_leases(shard_budget);
        next_expiry = shard.next_due();
      });
      // The commit hands keys to waiters, whose leases have deadlines too. Inside MULTI the store's
      // published value is stale until then.
      if (!transaction.is_active()) next_expiry = store.get_next_expiry(next_shard_);
      budget += shard_budget;
    }
    earliest = std::min(earliest, next_expiry);
    next_shard_ = next_shard_ + stride_ < Store::shard_count ? next_shard_ + stride_ : first_shard_;
  } while (next_shard_ != start_shard);
  return earliest;
}

bool Snapshot::step() {
  std::size_t budget_bytes = 64 * limits::kib;
  transaction_.set_time(store_.clock().now());
  while (budget_bytes > 0 && !cursor_.is_done()) {
    // A snapshot has no reply to defer.
    std::ignore = cursor_.step(transaction_, budget_bytes, [&](const Shard& shard, Handle handle) {
      return transaction_.append_snapshot_record(shard, handle, shard.get_lease(handle), true);
    });
  }
  if (cursor_.is_done()) store_.append_metadata(RunState::running, SyncMode::deferred);
  return !cursor_.is_done();
}

}  // namespace holdfast
