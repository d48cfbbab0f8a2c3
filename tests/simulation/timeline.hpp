#pragma once

#include <deque>
#include <vector>

#include "server/base/time.hpp"
#include "tests/simulation/simulator.hpp"

namespace holdfast::simulation {

// The serving time that the guarantee allows a restart to lose.
inline constexpr Time crash_allowance = 1s;
inline constexpr Time power_loss_allowance = 10s;

struct TimeRange {
  Time start{};
  Time end{};
};

// One run of a single server, or one epoch of a cluster.
struct ServerRun {
  TimeRange lifetime;  // no other run logs a change within it
  TimeRange serving{Time::max(), {}};
  // When the process was paused, or was waiting for its disk or etcd. The ranges may overlap.
  std::vector<TimeRange> stalls;
  // Zero if the run logged each lease's exact deadline when it stopped.
  Time allowance = crash_allowance;
  // Its startup certainly dropped the leases with a TTL of at most this.
  Duration dropped_ttl{};
  std::uint64_t store_id = 0;  // 0 in a cluster
  // It could not tell a forward jump of the wall clock from downtime, so TIME may have jumped.
  bool may_advance_time = false;
};

// The runs of a service, in the order of their log records.
struct Timeline {
  // Ends the lifetime of the previous run, if it has not ended.
  ServerRun& add_run(Time now);

  // Returns a lower bound of the time that the store counted in `range`, as a reply that was sent
  // at `reply_time` must reflect it.
  Time get_min_serving_time(TimeRange range, Time reply_time) const;
  Time get_max_serving_time(TimeRange range) const;
  // Returns the error of rounding to milliseconds, to which each restart in `range` adds.
  Time get_rounding_error(TimeRange range) const;
  bool has_restart(TimeRange range) const;
  // Whether a restart in `range` may have given leases their full TTL.
  bool has_extending_restart(TimeRange range) const;

  std::deque<ServerRun> runs;
};

}  // namespace holdfast::simulation
