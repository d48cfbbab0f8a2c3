#pragma once

#include <array>
#include <memory>
#include <optional>

#include "server/base/memory_reserve.hpp"
#include "server/pubsub/channel_store.hpp"
#include "server/store/account_table.hpp"
#include "server/store/locked_shard.hpp"
#include "server/store/metadata_reservation.hpp"
#include "server/store/page_pool.hpp"
#include "server/store/server_time.hpp"
#include "server/store/start_report.hpp"
#include "server/store/xx_hasher.hpp"

namespace holdfast {

// The sharded keyspace: shards behind mutexes, and the log that records their changes. Commands
// access it through a Transaction; Recovery fills it and starts it.
class Store {
 public:
  // Many small shards keep contention low and each index resize short.
  static constexpr std::size_t shard_count = 64;

  // `entropy` seeds the hash function.
  Store(const Clock& clock, Notifier& notifier, ChannelStore& channels, std::size_t max_memory,
        std::string_view entropy);

  const Clock& clock() const { return clock_; }
  const StoreClock& store_clock() const { return store_clock_; }
  ServerTime& server_time() { return server_time_; }

  Key make_key(std::string_view name, std::uint8_t db = 0) const {
    return {name, hasher_(name), db};
  }
  static std::size_t get_shard_index(std::uint64_t hash) { return hash % shard_count; }

  // Cache hints, most effective in this order and some time apart. None blocks on a mutex.
  void prefetch_index(std::uint64_t hash) const {
    get_shard(hash).shard.index().prefetch_slot(hash);
  }
  void prefetch_record(std::uint64_t hash) const;
  void prefetch_object(std::uint64_t hash, Shard::PrefetchStep step) const;

  // nullptr for a memory-only store.
  Log* log() const { return log_; }
  void flush() {
    if (log_ != nullptr) log_->flush();
  }
  LogSequenceNumber request_read_barrier() {
    return log_ != nullptr && log_->needs_read_barrier() ? log_->request_read_barrier() : 0;
  }
  LogSequenceNumber committed_lsn() const { return log_ != nullptr ? log_->committed_lsn() : 0; }

  AccountTable& accounts() { return accounts_; }
  std::size_t memory_bytes() const { return memory_bytes_.load(std::memory_order_relaxed); }
  // If false, get_memory_limit() may still find that there is.
  bool has_free_memory() const {
    return memory_bytes() < max_memory_ && !MemoryReserve::is_released();
  }
  // Returns --max-memory. From a failed allocation until the system has memory again, it returns
  // the size that the keyspace had then.
  std::size_t get_memory_limit();
  // The lowest use that a check of the headroom has seen in this run.
  std::atomic<std::size_t>& lowest_memory_bytes() { return lowest_memory_bytes_; }
  std::size_t max_memory() const { return max_memory_; }
  bool has_log_space() const { return log_ == nullptr || log_->has_free_space(); }
  bool has_log_headroom() const { return log_ == nullptr || log_->has_headroom(); }
  // Whether a holder may reclaim a lease with `token` during the grace period.
  bool accepts_reclaim(Token token) const;

  Duration get_remaining_grace() const {
    return std::max(grace_end_.load() - clock_.now(), Duration{});
  }
  // For a grace period: false if it follows a power loss, which no object or long lease is lost to.
  bool may_have_lost_long_keys() const { return may_have_lost_long_keys_.load(); }
  Instant get_next_expiry(std::size_t shard_index) const {
    return shards_[shard_index]->next_expiry.load();
  }
  // Whether any key could have too many holders for a request to expire them all in one step.
  bool has_many_shared_leases() const {
    return many_shared_shard_count_.load(std::memory_order_relaxed) > 0;
  }
  // Whether that many may have expired by `now` in one shard.
  bool may_have_many_expired(std::size_t shard_index, Instant now) const {
    return shards_[shard_index]->has_many_shared_leases && get_next_expiry(shard_index) <= now;
  }
  std::uint64_t get_lease_bytes() const;
  StartReport get_start_report() const {
    const std::scoped_lock lock(report_mutex_);
    return report_;
  }

  // Thread-safe. No lease beyond these bounds is acknowledged before a frame that was appended with
  // SyncMode::immediate after they rose has been committed.
  LeaseBounds get_bounds() const { return reservation_.get_bounds(); }

  // The next three lock the shards, so no transaction may be active on the calling thread.

  // Logs the store's metadata again.
  void append_metadata(RunState state, SyncMode sync_mode = SyncMode::immediate);
  // Ends any grace period. Returns the LSN to commit before that is acknowledged.
  [[nodiscard]] LogSequenceNumber end_grace();
  // Lowers the bounds to what the current keys need, and logs the server time if that has drifted.
  // Returns whether any lease is long.
  bool refresh_metadata();

  // The rest is the interface for recovery.

  // Sets the log before any other thread uses the store. This is required if threads will read the
  // store while a run begins, as on a standby.
  void set_log(Log& log) { log_ = &log; }

  // The size of the keyspace that the process's memory limit can hold, beyond which a replay fails.
  // It must be set before any other thread uses the store.
  std::size_t max_restored_bytes() const { return max_restored_bytes_; }
  void set_max_restored_bytes(std::size_t byte_count) { max_restored_bytes_ = byte_count; }

  // Calls `modify(shard)` with the key's shard locked. Nothing is logged, and the shard's other
  // statistics than its memory are not published until the next modify_all_shards() or transaction.
  template <typename Modify>
  void modify_shard(const Key& key, Modify modify) {
    LockedShard& locked = get_shard(key.hash);
    const std::scoped_lock lock(locked.mutex);
    modify(locked.shard);
    publish_memory_use(locked);
    locked.is_empty.store(false, std::memory_order_relaxed);
  }
  // Calls `modify(shard)` for each shard in order, with that shard locked. Nothing is logged.
  template <typename Modify>
  void modify_all_shards(Modify modify) {
    for (const auto& locked : shards_) {
      const std::scoped_lock lock(locked->mutex);
      modify(locked->shard);
      publish_stats(*locked);
    }
  }

  void publish_all_stats() {
    modify_all_shards([](const Shard& /*shard*/) {});
  }

  struct Run {
    Log* log;
    std::uint64_t run_id;
    Duration sync_above;
    Duration max_ttl;
    Token first_token;
    StoreTime store_time;
    StartReport report;
    bool may_have_lost_long_keys = false;
    std::optional<Boot> boot;
    Instant grace_end{};
    TtlSummary restored_ttls;
  };
  // Adds the run's metadata to `first_frame` and appends that frame to the log, if there is one.
  void begin_run(const Run& run, RecordWriter& first_frame);

 private:
  friend class Transaction;

  LockedShard& get_shard(std::uint64_t hash) const { return *shards_[get_shard_index(hash)]; }
  void publish_stats(LockedShard& locked);
  void publish_memory_use(LockedShard& locked);
  bool has_objects() const;
  void measure_server_time(StoreMetadata& metadata);

  const Clock& clock_;
  StoreClock store_clock_{clock_};
  Notifier& notifier_;
  ChannelStore& channels_;
  XxHasher hasher_;
  PagePool pages_;
  AccountTable accounts_;
  std::array<std::unique_ptr<LockedShard>, shard_count> shards_;
  ServerTime server_time_{clock_, [this] { return has_objects(); }};
  Log* log_ = nullptr;
  Duration sync_above_{};
  std::atomic<Instant> grace_end_{};
  std::atomic<bool> may_have_lost_long_keys_ = false;
  std::optional<Boot> boot_;
  Token first_token_ = Token::none;
  mutable std::mutex report_mutex_;
  StartReport report_;
  MetadataReservation reservation_;
  std::size_t max_memory_;
  std::size_t max_restored_bytes_ = SIZE_MAX;
  std::atomic<std::size_t> memory_bytes_at_failure_ = 0;
  std::atomic<std::uint64_t> measured_failure_count_ = 0;  // when that was measured
  std::atomic<std::size_t> lowest_memory_bytes_ = SIZE_MAX;
  std::atomic<int> many_shared_shard_count_ = 0;
  alignas(64) std::atomic<std::size_t> memory_bytes_ = 0;
};

}  // namespace holdfast
