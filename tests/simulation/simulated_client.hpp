#pragma once

#include "tests/simulation/command_generator.hpp"
#include "tests/simulation/object_workload.hpp"
#include "tests/simulation/service.hpp"

namespace holdfast::simulation {

// Acquires a lease, renews it, and releases or abandons it. In between it reads other keys or
// forces their release. It retries a request that times out, and may renew long after expiry, as a
// paused program would. If `object_workload` is not null, it supplies the requests instead.
class SimulatedClient {
 public:
  SimulatedClient(Simulator& simulator, History& history, Service& service,
                  const WorkloadConfig& workload, std::size_t index,
                  ObjectWorkload* object_workload);

  // Stops sending requests, but keeps the connections open.
  void stop() { is_stopped_ = true; }
  // Requests an uncontended lease. Returns whether an earlier probe has been granted.
  bool probe_liveness();
  // Returns the number of a command that a server has read on an open connection and not replied
  // to, or 0.
  std::size_t get_in_flight_command() const;

 private:
  enum class Intent : std::uint8_t { acquire, renew, release, crash_after_reply, none };

  void schedule(Time delay, void (SimulatedClient::*step)());
  void start_request();
  Call choose_call();
  void maybe_enqueue_read();
  void send_request();
  void send_delayed_duplicate();
  void on_reply(CallResult result);
  void reconnect_and_retry();
  std::shared_ptr<SimulatedConnection> connect();
  bool inject_client_fault(std::string_view event);

  Simulator& simulator_;
  History& history_;
  Service& service_;
  const WorkloadConfig& workload_;
  ObjectWorkload* object_workload_;
  std::size_t index_;
  std::string name_;
  std::size_t db_;
  CommandGenerator generator_;
  Time latency_;

  std::size_t host_index_ = 0;
  std::shared_ptr<SimulatedConnection> connection_;
  std::vector<std::shared_ptr<SimulatedConnection>> connections_;
  std::optional<LeasePlan> plan_;
  bool holds_lease_ = false;
  Intent intent_ = Intent::none;
  std::deque<Call> queued_calls_;
  Request request_;
  std::uint64_t generation_ = 0;  // incrementing it cancels all scheduled steps
  bool is_stopped_ = false;
  bool has_probe_succeeded_ = false;
};

}  // namespace holdfast::simulation
