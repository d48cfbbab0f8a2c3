#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "bench/isolation/client_group.hpp"
#include "bench/isolation/lease_holder.hpp"
#include "bench/isolation/limited_server.hpp"

namespace holdfast::bench::isolation {

struct RunResult {
  Seconds max_renewal_latency{};
  bool has_lost_lease = false;
  double peak_resident_bytes = 0;
  std::optional<Seconds> duration;  // Of the measured part of the input.
  double progress = 1;              // Below 1 if the input was stopped early.
  std::string refusal;              // Empty if the server refused nothing.
  StringList notes;
  std::string failure;  // A failed check, a timeout or the server's exit.
};

// Runs `input` on a fresh server, beside one lease holder on each worker.
RunResult run_input(const Program& program, const Input& input, const RunParameters& parameters);

// The interface through which an input drives the server and reports its outcome.
class InputRun {
 public:
  InputRun(LimitedServer& fixture, const Input& input, const RunParameters& parameters,
           RunResult& result);

  // The first is for the dimension that grows with the size. The second is for the others, which
  // only shrink, in a smoke test.
  size_t scale(size_t count) const { return parameters_.scale(count); }
  size_t scale_down(size_t count) const { return std::min(count, scale(count)); }
  size_t get_connection_count() const {
    return std::max<size_t>(scale(input_.connection_count), 1);
  }
  Seconds input_duration() const { return parameters_.input_duration; }

  LimitedServer& fixture() { return fixture_; }
  Connection& control() { return fixture_.server().control(); }
  size_t get_statistic(std::string_view name);  // A field of INFO.
  size_t get_input_lease_count() { return get_statistic("leases") - holders_.size(); }

  // The group lives until the end of the run. The default is the server's plaintext endpoint.
  ClientGroup& open_clients(size_t count, const std::optional<Endpoint>& endpoint = {});
  // Polls every group until `condition` is true. Throws after `timeout`, or if a holder has failed.
  void wait_until(std::string_view description, const std::function<bool()>& condition,
                  Seconds timeout = 1h);
  void wait_for(Seconds duration);
  void send_and_wait(ClientGroup& clients, Requests requests);
  void run_setup(Requests requests);  // On one connection. Throws if any request is refused.

  void start_timer() { start_time_ = Clock::now(); }
  // Records the time at which `get_progress` reaches 1. After `input_duration`, any progress above
  // 0 ends the measurement.
  void measure_until_done(const std::function<double()>& get_progress);
  void stop_timer(double progress = 1);
  bool is_time_over() const { return Clock::now() - start_time_ > input_duration(); }
  // Measures `requests`, and reports their refusals.
  void measure_requests(ClientGroup& clients, Requests requests);
  void report_refusals(const GroupStatistics& statistics);
  void add_note(std::string note) { result_.notes.push_back(std::move(note)); }

  // Disconnects the groups, and waits until each holder has renewed again.
  void disconnect_clients();
  void stop_holders();

 private:
  LimitedServer& fixture_;
  const Input& input_;
  RunParameters parameters_;
  RunResult& result_;
  std::deque<LeaseHolder> holders_;
  std::deque<ClientGroup> groups_;
  Clock::time_point start_time_;
};

}  // namespace holdfast::bench::isolation
