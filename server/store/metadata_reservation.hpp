#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "server/base/clock.hpp"
#include "server/journal/log.hpp"
#include "server/journal/records.hpp"
#include "server/types/shard.hpp"

namespace holdfast {

// Returns the wall clock in microseconds, or the lowest token if the clock is implausible.
Token make_token_from_clock(const Clock& clock);

// What a server must assume about a store's leases if it has lost the store.
struct LeaseBounds {
  Token token_ceiling = Token::none;
  Duration max_ttl{};  // covers every finite TTL
  bool has_no_expiry = false;

  bool operator==(const LeaseBounds&) const = default;
};

// Keeps the logged bounds of StoreMetadata ahead of the leases: a ceiling above every token, a
// bound on the TTLs that are acknowledged without a sync, and a bound on all TTLs. A TTL bound
// rises to twice the TTL that exceeded it, so that it rises rarely.
class MetadataReservation {
 public:
  explicit MetadataReservation(const Clock& clock) : clock_(clock) {}

  // Returns `metadata` with the run's first reservation, which covers `metadata.next_token` and
  // `restored_ttls`. The caller commits it before any grant. The bound on all TTLs exceeds
  // `ttl_limit` only if a TTL does.
  StoreMetadata begin(Log& log, StoreMetadata metadata, const TtlSummary& restored_ttls,
                      Duration ttl_limit);

  // Returns the LSN to commit before a lease with `token` and `ttl` is acknowledged, or 0. The
  // lease's shard must be locked. A durable lease needs no bound on the short TTLs.
  LogSequenceNumber get_required_commit(Token token, Duration ttl, bool is_durable = false) {
    const bool is_covered =
        token < token_watermark_.load(std::memory_order_acquire) &&
        ttl <= get_committed_bound(ttl, is_durable).load(std::memory_order_acquire);
    return is_covered ? 0 : extend_reservation(token, ttl, is_durable);
  }

  // The latest values, which may not be committed yet.
  StoreMetadata get_metadata() const {
    const std::scoped_lock lock(mutex_);
    return metadata_;
  }
  LeaseBounds get_bounds() const;
  // Whether lower_bounds(ttls) would change anything.
  bool can_lower_bounds(const TtlSummary& ttls) const;
  // `ttls` must cover every key, and every shard must be locked.
  void lower_bounds(const TtlSummary& ttls);

  // Calls `modify(metadata)` and logs the result. It must not change a bound.
  template <typename Modify>
  LogSequenceNumber update_metadata(SyncMode sync_mode, Modify modify) {
    const std::scoped_lock lock(mutex_);
    modify(metadata_);
    return log_metadata(sync_mode);
  }

 private:
  struct Reservation {
    LogSequenceNumber lsn;
    StoreMetadata metadata;
  };

  const std::atomic<Duration>& get_committed_bound(Duration ttl, bool is_durable) const {
    if (ttl <= sync_above_ && !is_durable) return committed_short_bound_;
    return ttl != infinite_ttl ? committed_long_bound_ : committed_no_expiry_bound_;
  }
  LogSequenceNumber extend_reservation(Token token, Duration ttl, bool is_durable);
  void raise_token_ceiling(Token used_token);
  void raise_ttl_bounds(Duration ttl, bool is_durable);
  StoreMetadata with_lower_bounds(StoreMetadata metadata, const TtlSummary& ttls) const;
  LogSequenceNumber log_metadata(SyncMode sync_mode);
  void drop_committed_reservations();

  const Clock& clock_;
  Log* log_ = nullptr;
  Duration sync_above_{};
  std::atomic<Token> token_watermark_ = Token::none;
  std::atomic<Duration> committed_short_bound_{};
  std::atomic<Duration> committed_long_bound_{};
  std::atomic<Duration> committed_no_expiry_bound_{};  // infinite_ttl or 0

  mutable std::mutex mutex_;
  StoreMetadata metadata_;
  Duration ttl_limit_{};
  Token raise_threshold_ = Token::none;
  std::deque<Reservation> reservations_;  // the latest committed one, then the uncommitted ones
};

}  // namespace holdfast
