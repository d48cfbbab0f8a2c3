#pragma once

#include <stop_token>

#include "server/base/clock.hpp"
#include "server/persistence/run_recorder.hpp"

namespace holdfast {

// The endpoint record of a server that has no journal on disk: --memory-only, or a node of a
// cluster. Its wait is at least `longest_ttl`, because a cluster keeps granting leases after a node
// has stopped. Its tokens follow the wall clock.
class EndpointGuard {
 public:
  struct Options {
    StoreKind kind = StoreKind::memory;
    std::string cluster_name;
    std::string data_directory;  // absolute; the configuration may have used a journal there
    std::uint64_t run_id = 0;
    Duration longest_ttl{};  // the longest lease or grace period that this run protects
    EndpointOptions endpoint;
    StartPolicy policy;
  };

  // Throws if the server must not start. `options.endpoint.machine` must not be null.
  EndpointGuard(const Clock& clock, const Options& options);

  // For --etcd, its wait is always zero.
  const StartDecision& decision() const { return decision_; }

  // Makes the record cover the keys of a cluster, durably if that raises it. Call it from one
  // thread.
  void update_store_bounds(const LeaseBounds& bounds);
  void run_maintenance_step() { recorder_->run_maintenance_step(clock_.now()); }
  // Runs a step at regular intervals of real time until `stop` is requested.
  void run_maintenance_loop(const std::stop_token& stop);
  // No client may be served during or after the call.
  void close();

 private:
  LeaseBounds add_fixed_wait(LeaseBounds bounds) const;
  LeaseBounds compute_bounds() const;

  const Clock& clock_;
  Duration longest_ttl_;
  StartDecision decision_;
  Instant wait_end_{};
  LeaseBounds store_bounds_;
  std::optional<RunRecorder> recorder_;
};

}  // namespace holdfast
