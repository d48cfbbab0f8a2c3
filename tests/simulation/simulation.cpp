#include "tests/simulation/simulation.hpp"

#include <format>

#include "tests/simulation/simulated_client.hpp"

namespace holdfast::simulation {
namespace {

class Simulation {
 public:
  explicit Simulation(Simulator& simulator)
      : simulator_(simulator),
        is_cluster_(simulator.one_in(3)),
        has_restart_loop_(simulator.one_in(8)),
        workload_(simulator, choose_time_unit()),
        objects_(choose_object_workloads()),
        service_(is_cluster_ ? make_cluster(simulator, history_)
                             : make_single_server(
                                   simulator, history_, workload_.time_unit,
                                   workload_.do_all_keys_expire() && objects_.do_all_keys_expire)) {
    // Leases remain beside the objects, because only they cause a grace period after a power loss.
    add_clients(
        objects_.members.empty() ? 3 + simulator.draw_below(6) : 1 + simulator.draw_below(3),
        nullptr);
    for (const std::unique_ptr<ObjectWorkload>& member : objects_.members) {
      add_clients(2 + simulator.draw_below(3), member.get());
    }
  }

  void run() {
    const Time fault_phase_time = workload_.time_unit * 80;
    for (std::size_t fault_count = simulator_.draw_below(is_cluster_ ? 5 : 9); fault_count > 0;
         --fault_count) {
      simulator_.schedule(simulator_.draw_up_to(fault_phase_time),
                          [this] { service_->inject_fault(); });
    }
    if (has_restart_loop_) schedule_restart_loop(fault_phase_time);
    if (simulator_.wall_clocks.has_faults) schedule_clock_steps(fault_phase_time);
    simulator_.run_for(fault_phase_time);
    check_liveness();
    // Every lease that has an expiry ends within this time.
    if (!is_cluster_ && simulator_.one_in(8)) simulator_.run_for(workload_.time_unit * 80);
    for (KeyId key = 0; key < history_.keys.size(); ++key) {
      check_grants(history_, key, simulator_);
      if (get_db(key) == object_db) check_object_lock(history_, key, simulator_);
      check_refusals(history_, key, simulator_);
      check_deadlines(history_, key, simulator_);
    }
    check_grace_periods(history_);
    for (const std::unique_ptr<ObjectWorkload>& member : objects_.members) member->check();
  }

 private:
  ObjectWorkloads choose_object_workloads() {
    ObjectWorkloads objects;
    if (simulator_.one_in(3)) objects.choose(simulator_, history_, workload_.time_unit);
    WallClocks& clocks = simulator_.wall_clocks;
    clocks.has_faults = clocks.is_continuous && !simulator_.one_in(3);
    return objects;
  }

  void add_clients(std::size_t count, ObjectWorkload* object_workload) {
    for (; count > 0; --count) {
      clients_.emplace_back(simulator_, history_, *service_, workload_, clients_.size(),
                            object_workload);
    }
  }

  void schedule_clock_steps(Time end_time) {
    for (std::size_t step_count = simulator_.draw_below(4); step_count > 0; --step_count) {
      simulator_.schedule(simulator_.draw_up_to(end_time), [this] {
        Process& process = *service_->get_process(simulator_.draw_below(service_->host_count()));
        const Time step = simulator_.draw_up_to(40 * workload_.time_unit);
        if (process.is_serving()) process.step_wall_clock(simulator_.one_in(4) ? -step : step);
      });
    }
  }

  // In a restart loop, runs must be longer than the allowance of a restart, or it would hide
  // errors.
  Duration choose_time_unit() {
    if (is_cluster_) return has_restart_loop_ ? 500ms : 100ms;
    return has_restart_loop_ ? simulator_.one_of<Duration>({1s, 1s, 3s})
                             : simulator_.one_of<Duration>({100ms, 100ms, 1s});
  }

  void schedule_restart_loop(Time end_time) {
    constexpr std::size_t max_restart_count = 24;
    simulator_.count_event(is_cluster_ ? "failover loop" : "crash loop");
    const Time max_interval = workload_.time_unit * simulator_.one_of({2, 6, 12});
    Time time = simulator_.draw_up_to(end_time / 4);
    for (std::size_t count = 0; count < max_restart_count && time < end_time; ++count) {
      simulator_.schedule(time, [this] { service_->inject_restart(); });
      time += simulator_.draw_up_to(max_interval);
    }
  }

  void check_liveness() {
    simulator_.add_trace("", "faults cleared");
    service_->clear_faults();
    for (SimulatedClient& client : clients_) client.stop();
    // This exceeds the time to drain a full wait queue of leases with the longest TTL.
    const Time deadline = simulator_.now() + workload_.time_unit * 2000;
    while (!clients_.front().probe_liveness()) {
      if (simulator_.now() > deadline) {
        throw InvariantViolation("the service granted no lease after the faults were cleared");
      }
      simulator_.run_for(workload_.time_unit * 5);
    }
    while (const std::size_t number = get_in_flight_command()) {
      if (simulator_.now() > deadline) {
        throw InvariantViolation(std::format("command #{} never received a reply", number));
      }
      simulator_.run_for(workload_.time_unit * 2);
    }
  }

  std::size_t get_in_flight_command() const {
    for (const SimulatedClient& client : clients_) {
      if (client.get_in_flight_command() != 0) return client.get_in_flight_command();
    }
    return 0;
  }

  Simulator& simulator_;
  History history_;
  bool is_cluster_;
  bool has_restart_loop_;
  WorkloadConfig workload_;
  ObjectWorkloads objects_;
  std::unique_ptr<Service> service_;
  std::deque<SimulatedClient> clients_;
};

}  // namespace

std::optional<std::string> simulate(std::uint64_t seed, EventCounts& event_counts,
                                    std::string* trace) {
  Simulator simulator(seed, event_counts, trace);
  try {
    Simulation(simulator).run();
  } catch (const std::exception& error) {
    return error.what();
  }
  return std::nullopt;
}

}  // namespace holdfast::simulation
