#pragma once

#include "server/replication/etcd_keys.hpp"
#include "server/replication/etcd_log.hpp"
#include "server/store/scans.hpp"

namespace holdfast {

// Writes the active node's batches to etcd, one transaction at a time, for one epoch.
class Leader {
 public:
  struct SizeLimits {
    std::size_t max_entry_bytes = 256 * limits::kib;
    // A checkpoint begins when the log exceeds twice the size of the live leases by this many
    // bytes.
    std::uint64_t checkpoint_slack_bytes = 16 * limits::mib;
  };

  // `leader_record` is the record that this node has just written to win the election.
  Leader(Etcd& etcd, const EtcdKeys& keys, Store& store, EtcdLog& log, LeaderRecord leader_record,
         std::uint64_t log_bytes, SizeLimits size_limits)
      : etcd_(etcd),
        keys_(keys),
        store_(store),
        log_(log),
        size_limits_(size_limits),
        leader_record_(std::move(leader_record)),
        log_bytes_(log_bytes),
        erased_until_(leader_record_.first_entry) {}

  // Whether write_next() has work to do even if no batch is pending.
  bool is_busy() const {
    return in_flight_request_ || batch_ || checkpoint_entry_ != 0 ||
           erased_until_ < leader_record_.first_entry;
  }

  // Sends one transaction. Returns false if another node has become the leader. After an EtcdError,
  // the next call resends the identical transaction.
  [[nodiscard]] bool write_next();

  // Makes the next batch the last of the epoch, and logs in it the remaining TTL of each lease
  // whose TTL exceeds `long_ttl_threshold`. Writing that batch clears `active_address`. No client
  // may be connected, and has_unwritten_records() must be false.
  void begin_leadership_transfer(Duration long_ttl_threshold);
  bool is_transferring_leadership() const { return is_transferring_; }
  bool has_transferred_leadership() const { return leader_record_.active_address.empty(); }
  // Whether any batch is in flight, or the open batch has records.
  bool has_unwritten_records() { return in_flight_request_ || batch_ || log_.get_open_bytes() > 0; }

 private:
  struct WriteRequest {
    Etcd::CompareAndSwap swap;
    LeaderRecord leader_record;
    std::uint64_t erased_until;
  };

  WriteRequest build_next_request();
  void begin_batch();
  void expire_leases_after_snapshot();
  void compact_history();

  Etcd& etcd_;
  const EtcdKeys& keys_;
  Store& store_;
  EtcdLog& log_;
  SizeLimits size_limits_;
  LeaderRecord leader_record_;
  std::optional<WriteRequest> in_flight_request_;
  std::optional<EtcdLog::WriteBatch> batch_;
  std::size_t batch_offset_ = 0;
  bool is_transferring_ = false;

  std::uint64_t log_bytes_;          // size of the log from `first_entry` onwards
  std::uint64_t history_bytes_ = 0;  // written since etcd's history was last compacted
  std::optional<Snapshot> snapshot_;
  std::optional<ExpirySweeper> sweeper_;
  Instant snapshot_end_time_{};
  // The first entry of the current snapshot, until it becomes `first_entry`. Otherwise 0.
  std::uint64_t checkpoint_entry_ = 0;
  std::uint64_t bytes_before_checkpoint_ = 0;
  std::uint64_t erased_until_;
};

}  // namespace holdfast
