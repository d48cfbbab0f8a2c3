#pragma once

#include <atomic>

#include "server/base/mutex.hpp"
#include "server/store/pending_commits.hpp"
#include "server/types/shard.hpp"

namespace holdfast {

// A shard with its mutex. The atomic members can be read without holding the mutex.
struct alignas(64) LockedShard {
  LockedShard(std::size_t shard_index, const KeyHasher& hasher, std::pmr::memory_resource& pages)
      : index(shard_index), shard(hasher, pages, 32 + shard_index % 16) {}

  bool has_pending_changes() const {
    return !shard.changes().empty() || !shard.wakeups().empty() || shard.has_handoffs() ||
           !pending_commits.empty();
  }

  Mutex mutex;
  std::atomic<bool> is_empty = true;  // no lease, no pending commit and no active transaction
  std::atomic<Instant> next_expiry = no_deadline;
  std::atomic<std::size_t> lease_bytes = 0;
  std::size_t reported_memory_bytes = 0;  // this shard's share of the store's total
  std::atomic<bool> has_many_shared_leases = false;
  PendingCommits pending_commits;
  const std::size_t index;
  Shard shard;
};

}  // namespace holdfast
