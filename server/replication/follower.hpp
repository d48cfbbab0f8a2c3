#pragma once

#include "server/replication/etcd_keys.hpp"
#include "server/store/recovery.hpp"

namespace holdfast {

// Replicates the log in etcd into a standby's keyspace. The result may be stale: it is known to be
// current only if a compare-and-swap on the leader record that was read with it succeeds.
class Follower {
 public:
  Follower(Etcd& etcd, const EtcdKeys& keys, const Store& store, Recovery& recovery)
      : etcd_(etcd), keys_(keys), store_(store), recovery_(recovery) {}

  // Reads the leader record and applies the next entries. Throws EtcdError or UnreadableStore.
  void poll();

  // The state at the last poll. There is no leader record before a cluster's first start.
  const std::optional<std::string>& leader_record_text() const { return leader_record_text_; }
  const LeaderRecord& leader_record() const { return leader_record_; }
  bool is_caught_up() const { return next_entry_ == leader_record_.last_entry + 1; }
  std::uint64_t log_bytes() const { return log_bytes_; }

 private:
  void resynchronize();
  void consume_entry(std::string_view entry);
  void apply_frame();

  Etcd& etcd_;
  const EtcdKeys& keys_;
  const Store& store_;
  Recovery& recovery_;
  std::optional<std::string> leader_record_text_;
  LeaderRecord leader_record_;
  std::uint64_t next_entry_ = 1;
  std::uint64_t entries_per_poll_ = 4;
  std::uint64_t log_bytes_ = 0;
  std::string partial_frame_;  // the fragments read so far
  std::uint64_t frame_first_entry_ = 0;
};

}  // namespace holdfast
