#pragma once

#include <utility>

#include "server/store/transaction.hpp"

// Operations on the whole keyspace. They run in slices, so that no shard stays locked for long.
namespace holdfast {

// Removes the expired leases of the shards `first_shard`, `first_shard + stride`, and so on.
class ExpirySweeper {
 public:
  explicit ExpirySweeper(std::size_t first_shard = 0, std::size_t stride = 1)
      : first_shard_(first_shard), stride_(stride), next_shard_(first_shard) {}

  // Examines at most `budget` leases. Returns when the next step is due, which is no later than the
  // transaction's time if the budget was exhausted.
  Instant step(const Store& store, Transaction& transaction, std::size_t budget);
  std::size_t expired_count() const { return expired_count_; }

 private:
  std::size_t first_shard_;
  std::size_t stride_;
  std::size_t next_shard_;
  std::size_t expired_count_ = 0;
};

// Visits exactly once each lease that stays live from the first step to the last.
class LeaseCursor {
 public:
  bool is_done() const { return shard_index_ == Store::shard_count; }
  std::size_t shard_index() const { return shard_index_; }

  // Calls `visit(shard, handle)` for the next leases of one shard, and subtracts the cost that each
  // call returns from `budget`, until that is 0. Returns the LSN of Transaction::scan_shard().
  template <typename Visit>
  [[nodiscard]] LogSequenceNumber step(Transaction& transaction, std::size_t& budget, Visit visit) {
    const Handle first = std::exchange(next_, no_handle);
    const LogSequenceNumber required_lsn = transaction.scan_shard(shard_index_, [&](Shard& shard) {
      for (next_ = shard.seek(first); next_ != no_handle && budget > 0;
           next_ = shard.seek(next_ + 1)) {
        budget -= std::min<std::size_t>(budget, shard.is_live(next_) ? visit(shard, next_) : 1);
      }
    });
    if (next_ == no_handle) ++shard_index_;
    return required_lsn;
  }

 private:
  std::size_t shard_index_ = 0;
  Handle next_ = no_handle;
};

// Logs every live lease again, after which the log can discard all earlier records.
class Snapshot {
 public:
  explicit Snapshot(Store& store) : store_(store), transaction_(store) {}

  // Appends one slice. Returns false once the snapshot is complete.
  bool step();

 private:
  Store& store_;
  Transaction transaction_;
  LeaseCursor cursor_;
};

}  // namespace holdfast
