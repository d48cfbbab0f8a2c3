#pragma once

#include <deque>

#include "bench/report.hpp"

namespace holdfast::bench {

enum class EtcdLockMode : uint8_t {
  lease_per_lock,  // Grant a lease, create the key with it, and revoke the lease.
  shared_lease,    // Create the key with one shared lease, and delete it if the owner matches.
};

// Three etcd members, not pinned to a CPU. The default `snapshot_count` is etcd's own.
class EtcdCluster {
 public:
  explicit EtcdCluster(const fs::path& scratch_directory, int snapshot_count = 100'000);

  // Returns the URLs separated by commas, with the leader's first.
  std::string get_client_urls() const;
  double get_database_bytes() const;  // The maximum over all members.
  double get_resident_bytes() const;  // The maximum over all members.
  Seconds get_cpu_time() const;

  // Keeps `in_flight` requests outstanding at the leader. An operation is a lock or an unlock.
  WorkloadResult run_workload(EtcdLockMode mode, size_t in_flight, Seconds duration) const;

 private:
  int find_leader_port() const;

  TemporaryDirectory directory_;
  std::vector<int> ports_;
  std::deque<Process> members_;
};

}  // namespace holdfast::bench
