#pragma once

#include <functional>
#include <stop_token>

#include "server/dispatch/connection_manager.hpp"
#include "server/dispatch/node_status.hpp"
#include "server/replication/follower.hpp"
#include "server/replication/leader.hpp"

namespace holdfast {

// One member of a cluster. It is a standby until the leader record stops changing, and then the
// active node (the leader) until another node starts a newer epoch. Its timeouts affect only
// availability, never safety.
class Node {
 public:
  struct Options {
    std::string cluster_name;
    std::string advertised_address;
    Duration grace{};    // the grace period of a new store
    Duration max_ttl{};  // the default grace period of a store that replaces a deleted one
    Duration long_ttl_threshold{};  // longer leases keep their remaining TTL in a transfer
    Token min_token = Token::none;  // the ceiling of an earlier store on this node's endpoint
    std::function<std::uint64_t()> generate_random;
    // Receives the store's bounds, on the active node before any reply that relies on them.
    std::function<void(const LeaseBounds&)> on_bounds = [](const LeaseBounds& /*bounds*/) {};
    CommitListener on_commit;
    Leader::SizeLimits size_limits;
  };

  Node(Etcd& etcd, Store& store, ChannelStore& channels, NodeStatus& status,
       ConnectionManager& connections, Options options);

  EtcdLog& log() { return log_; }

  // Performs all of the node's etcd requests. When `stop` is requested, an active node transfers
  // leadership; the last client must have disconnected before that.
  void run(const std::stop_token& stop);

  // The steps of run(), which block only on etcd. Each returns the delay before the next step.
  Duration step();
  // Returns nullopt when the node may exit.
  std::optional<Duration> run_shutdown_step();
  // Whether the delay should end as soon as the log has a pending batch.
  bool is_idle() const { return leader_ && !leader_->is_busy(); }

 private:
  Duration run_follower_step();
  void run_leader_step();

  Duration report_deleted_store() const;
  void attempt_election();
  void step_down();
  void update_active_node(const std::string& address);
  void record_etcd_contact();
  void record_etcd_error(const std::exception& error);
  void set_role(Role role);

  Etcd& etcd_;
  Store& store_;
  ChannelStore& channels_;
  NodeStatus& status_;
  ConnectionManager& connections_;
  Options options_;
  EtcdKeys keys_;
  EtcdLog log_;
  Recovery recovery_;
  std::optional<Follower> follower_;
  std::optional<Leader> leader_;

  std::optional<LeaderRecord> pending_election_;  // an election whose result is not yet known
  bool has_seen_store_ = false;
  Instant last_record_change_time_;
  Instant last_contact_time_;
  Instant next_warning_time_{};
  Instant next_bounds_check_time_{};
  std::optional<Instant> stop_deadline_;
  bool is_etcd_failing_ = false;
  bool has_disconnected_clients_ = false;
  std::string last_active_address_;
};

}  // namespace holdfast
