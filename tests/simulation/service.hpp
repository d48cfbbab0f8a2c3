#pragma once

#include "tests/simulation/process.hpp"

namespace holdfast::simulation {

// The hosts that clients connect to, and their fault injection. A process that terminates is
// restarted.
class Service {
 public:
  virtual ~Service() = default;

  virtual std::size_t host_count() const = 0;
  // Returns null before the host's first start.
  virtual Process* get_process(std::size_t host_index) = 0;

  // Injects one random fault.
  virtual void inject_fault() = 0;
  // Kills or stops the process that is serving.
  virtual void inject_restart() = 0;
  // Clears the faults that do not end by themselves.
  virtual void clear_faults() = 0;
};

// One server with a journal. `time_unit` is the unit of its clients' TTLs.
std::unique_ptr<Service> make_single_server(Simulator& simulator, History& history,
                                            Duration time_unit, bool do_all_keys_expire);
// Two or three nodes on one etcd.
std::unique_ptr<Service> make_cluster(Simulator& simulator, History& history);

}  // namespace holdfast::simulation
