// The part of Transaction that only scripts, EXEC and changes to objects use.
#include <algorithm>

#include "server/store/transaction.hpp"

namespace holdfast {

void Transaction::enable_rollback() {
  if (std::exchange(can_roll_back_, true)) return;
  shards_ = {};
  size_ = {};
  for (LockedShard* locked : locked_shards()) {
    shards_.add(locked->index);
    locked->shard.begin_recording(size_);
  }
}

[[gnu::noinline]] void Transaction::roll_back() {
  if (!can_roll_back_) return;
  for (LockedShard* locked : locked_shards()) locked->shard.roll_back();
  messages_.clear();
  size_ = {};
}

[[gnu::noinline]] bool Transaction::lock_more_shards(const ShardSet& shards) {
  bool has_all = true;
  shards.for_each_ascending([&](std::size_t index) {
    if (!has_all || shards_.contains(index)) return;
    LockedShard& locked = *store_.shards_[index];
    has_all = locked.mutex.try_lock();
    if (!has_all) return;
    add_locked_shard(locked);
    shards_.add(index);
    locked.shard.begin_recording(size_);
    has_all = locked.shard.now() == now_;
  });
  return has_all;
}

bool Transaction::has_released() const {
  return std::ranges::any_of(
      locked_shards(), [](const LockedShard* locked) { return locked->shard.has_released(); });
}

bool Transaction::has_written_key_without_expiry() const {
  return std::ranges::any_of(locked_shards(), [](const LockedShard* locked) {
    return locked->shard.has_written_key_without_expiry();
  });
}

[[gnu::noinline]] void Transaction::publish_memory_use() {
  for (LockedShard* locked : locked_shards()) store_.publish_memory_use(*locked);
}

// Libraries split one lock over an object and other keys, so a power loss must keep all of them or
// none. Returns whether there are elements to free.
[[gnu::noinline]] bool Transaction::end_recording() {
  can_roll_back_ = false;
  if (std::exchange(pinned_time_offset_, std::nullopt)) store_.server_time_.unpin();
  bool changes_object = false;
  bool has_element_changes = false;
  for (LockedShard* locked : locked_shards()) {
    locked->shard.serve_list_waiters();
    changes_object = locked->shard.collect_object_changes() || changes_object;
    has_element_changes = has_element_changes || locked->shard.has_element_changes();
  }
  for (LockedShard* locked : locked_shards()) {
    if (changes_object || has_element_changes) locked->shard.mark_written_keys_durable();
    locked->shard.end_recording();
  }
  return has_element_changes;
}

}  // namespace holdfast
