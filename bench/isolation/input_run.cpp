#include "bench/isolation/input_run.hpp"

#include <algorithm>
#include <csignal>

namespace holdfast::bench::isolation {
namespace {

// For the setup, the input and its checks, in addition to `RunParameters::input_duration`.
constexpr Seconds run_timeout = 60s;

// Samples the server's peak memory, which can no longer be read once it has exited. After `timeout`
// it kills the server, which ends every blocking call of the run. The server must not be reaped
// while this thread runs.
class ServerMonitor {
 public:
  ServerMonitor(pid_t pid, Seconds timeout)
      : pid_(pid), thread_([this, timeout](const std::stop_token& stop) {
          const auto deadline = Clock::now() + timeout;
          while (!stop.stop_requested() && !has_timed_out_) {
            sample_peak_memory();
            has_timed_out_ = Clock::now() > deadline;
            std::this_thread::sleep_for(10ms);
          }
          if (has_timed_out_) kill(pid_, SIGKILL);
          sample_peak_memory();
        }) {}

  void finish(RunResult& result, Seconds timeout) {
    thread_.request_stop();
    thread_.join();
    result.peak_resident_bytes = peak_resident_bytes_;
    if (!has_timed_out_) return;
    result.failure =
        std::format("killed after a timeout of {} s: {}", timeout.count(), result.failure);
  }
  bool has_timed_out() const { return has_timed_out_; }

 private:
  void sample_peak_memory() {
    const std::string status = read_file(std::format("/proc/{}/status", pid_));
    if (status.contains("VmHWM:")) {
      peak_resident_bytes_ =
          std::max(peak_resident_bytes_, 1024 * parse_number_after(status, "VmHWM:"));
    }
  }

  pid_t pid_;
  double peak_resident_bytes_ = 0;
  bool has_timed_out_ = false;
  std::jthread thread_;
};

// Records the first exception of a run as its failure.
void run_and_record_failure(RunResult& result, const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    throw_if_interrupted();
    if (result.failure.empty()) result.failure = error.what();
  }
}

// A crashing server closes its sockets before it can be reaped, hence the wait.
void report_server_exit(Process& process, RunResult& result) {
  if (!test::wait_until([&] { return !process.is_running(); }, 500ms)) return;
  const StringList log_lines = split(process.read_output(), "\n");
  result.failure = std::format("the server exited with status {}: {}", process.wait(),
                               log_lines.empty() ? "" : log_lines.back());
}

void check_restart(Server& server) {
  const double lease_count = server.get_lease_count();
  server.restart(SIGKILL);
  // A holder's lease may have expired by now.
  if (server.get_lease_count() + 2 < lease_count) {
    throw_error("a restart restored {} of {} leases", server.get_lease_count(), lease_count);
  }
}

}  // namespace

RunResult run_input(const Program& program, const Input& input, const RunParameters& parameters) {
  RunResult result;
  run_and_record_failure(result, [&] {
    LimitedServer fixture(program, input, parameters);
    Server& server = fixture.server();
    const Seconds timeout = run_timeout + parameters.input_duration;
    ServerMonitor monitor(server.pid(), timeout);
    InputRun run(fixture, input, parameters, result);
    run_and_record_failure(result, [&] {
      input.run(run);
      run.disconnect_clients();
    });
    run.stop_holders();
    monitor.finish(result, timeout);
    if (monitor.has_timed_out()) return;
    if (!result.failure.empty()) return report_server_exit(server.process(), result);
    if (input.process_limit != nullptr) check_restart(server);
  });
  return result;
}

// The server assigns a connection to the worker whose index is its ID modulo the thread count.
InputRun::InputRun(LimitedServer& fixture, const Input& input, const RunParameters& parameters,
                   RunResult& result)
    : fixture_(fixture), input_(input), parameters_(parameters), result_(result) {
  for (size_t index = 0; index < parameters.thread_count; ++index) {
    holders_.emplace_back(fixture.server().endpoint(), std::format("holder:{}", index));
    if (holders_.back().client_id() != holders_.front().client_id() + index) {
      throw_error("the holders' client IDs are not consecutive, so they may share a worker");
    }
  }
}

size_t InputRun::get_statistic(std::string_view name) {
  return static_cast<size_t>(
      parse_number_after(control().call({"INFO"}), std::format("\n{}:", name)));
}

ClientGroup& InputRun::open_clients(size_t count, const std::optional<Endpoint>& endpoint) {
  ClientGroup& clients = groups_.emplace_back();
  for (size_t index = 1; index <= count; ++index) {
    clients.add_connection(endpoint.value_or(fixture_.server().endpoint()));
    // The round trip keeps the listen backlog from overflowing. Polling frees the ports of
    // the connections that the server rejects.
    if (index % 100 != 0) continue;
    control().call({"PING"});
    while (clients.poll()) {
    }
  }
  return clients;
}

void InputRun::wait_until(std::string_view description, const std::function<bool()>& condition,
                          Seconds timeout) {
  const auto deadline = Clock::now() + timeout;
  while (!condition()) {
    throw_if_interrupted();
    if (std::ranges::any_of(holders_, &LeaseHolder::has_failed)) {
      throw_error("a holder's connection failed while waiting for {}", description);
    }
    if (Clock::now() > deadline) {
      throw_error("timed out after {} s waiting for {}", timeout.count(), description);
    }
    bool has_progressed = false;
    for (ClientGroup& clients : groups_) has_progressed |= clients.poll();
    if (!has_progressed) std::this_thread::sleep_for(200us);
  }
}

void InputRun::wait_for(Seconds duration) {
  const auto end_time = Clock::now() + duration;
  wait_until("a timer", [&] { return Clock::now() >= end_time; });
}

void InputRun::send_and_wait(ClientGroup& clients, Requests requests) {
  clients.submit(std::move(requests));
  wait_until("replies", [&] { return clients.statistics().get_pending_count() == 0; });
}

void InputRun::run_setup(Requests requests) {
  ClientGroup& client = open_clients(1);
  const size_t count = requests.count;
  send_and_wait(client, std::move(requests));
  const GroupStatistics statistics = client.statistics();
  groups_.pop_back();
  if (statistics.success_count != count) {
    throw_error("only {} of {} setup requests succeeded: {}", statistics.success_count, count,
                statistics.first_error);
  }
}

void InputRun::measure_until_done(const std::function<double()>& get_progress) {
  double progress = 0;
  wait_until("the input to finish", [&] {
    progress = get_progress();
    return progress >= 1 || (progress > 0 && is_time_over());
  });
  stop_timer(progress);
}

void InputRun::stop_timer(double progress) {
  result_.duration = Clock::now() - start_time_;
  result_.progress = progress;
}

void InputRun::measure_requests(ClientGroup& clients, Requests requests) {
  start_timer();
  clients.submit(std::move(requests));
  measure_until_done([&] { return clients.get_progress(); });
  report_refusals(clients.statistics());
}

void InputRun::report_refusals(const GroupStatistics& statistics) {
  const size_t refused_count = statistics.refusal_count + statistics.unanswered_count;
  if (refused_count == 0) return;
  result_.refusal =
      std::format("refused {} of {}: {}", refused_count, statistics.expected_count,
                  statistics.first_error.empty() ? "connection closed" : statistics.first_error);
}

// A renewal that was sent before the disconnection does not count, hence two.
void InputRun::disconnect_clients() {
  groups_.clear();
  for (const LeaseHolder& holder : holders_) {
    const size_t target_count = holder.renewal_count() + 2;
    wait_until("a renewal", [&] { return holder.renewal_count() >= target_count; });
  }
}

void InputRun::stop_holders() {
  for (LeaseHolder& holder : holders_) {
    const LeaseHolder::Result holder_result = holder.finish();
    result_.max_renewal_latency = std::max(result_.max_renewal_latency, holder_result.max_latency);
    result_.has_lost_lease |= holder_result.has_lost_lease || !holder_result.error.empty();
    if (!holder_result.error.empty()) add_note("holder: " + holder_result.error);
  }
}

}  // namespace holdfast::bench::isolation
