#pragma once

#include <optional>
#include <span>

#include "server/store/store.hpp"

namespace holdfast {

// Rebuilds a store from log records, decides which of its leases can be trusted, and starts a run.
// A restart and a standby use the same code. It is used from one thread.
class Recovery {
 public:
  struct StartOptions {
    Log* log = nullptr;  // nullptr for a memory-only store
    std::uint64_t run_id = 0;
    Duration sync_above{};
    Duration max_ttl = limits::max_ttl;  // the longest TTL that LOCK grants
    Duration grace{};
    bool is_log_complete = true;  // the log holds every change that the previous run acknowledged
    bool replaces_corrupt_store = false;
    // Set if an earlier store was lost: the time for which its leases may still last.
    std::optional<Duration> lost_store_wait;
    // If false, leases are extended but not marked, since their first renewals could not be logged.
    bool can_log_renewals = true;
    std::optional<Boot> boot;
    // How far this machine's wall clock may be ahead of that of the previous run.
    Duration max_clock_skew{};
    Token min_token = Token::none;
    StoreTime store_time{};  // the latest reading that was recorded outside the replayed records
  };

  explicit Recovery(Store& store) : store_(store) {}

  // Replays `records` of a frame that was sealed at `frame_time`. It reads no clock and rejects
  // no record. It throws std::runtime_error if the keys do not fit in the process's memory.
  void apply(std::span<const LogRecord> records, StoreTime frame_time);
  // Discards all leases and the replayed metadata.
  void clear();

  // Notes that the active node has just read `store_time`, so that this node can continue its
  // server time whatever the two wall clocks say.
  void observe_store_time(StoreTime store_time);

  // The bounds in the latest metadata that was replayed, even if clear() has followed.
  const LeaseBounds& last_bounds() const { return last_bounds_; }

  // The records that this appends to the log must be committed before any client is served.
  StartReport start(const StartOptions& options);

 private:
  void apply_record(const LogRecord& record, const Key& key);
  void resume_server_time(const StartOptions& options);
  StartReport classify_startup(const StartOptions& options) const;

  Store& store_;
  std::optional<StoreMetadata> metadata_;  // the latest that was replayed
  StoreTime store_time_{};
  LeaseBounds last_bounds_;
  std::optional<Duration> observed_time_offset_;  // see ServerTime::get_offset()
  Token next_token_ = Token::none;                // greater than every replayed token
};

}  // namespace holdfast
