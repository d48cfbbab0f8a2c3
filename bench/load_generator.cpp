#include "bench/load_generator.hpp"

#include <algorithm>

#include <unistd.h>

namespace holdfast::bench {
namespace {

// The state that all connections of one workload share.
struct WorkloadState {
  explicit WorkloadState(const Workload& source) : workload(source) {
    size_t max_request_bytes = 0;
    for (const Step& step : workload.steps) {
      max_request_bytes = std::max(
          max_request_bytes, requests.emplace_back(encode_request(step.command)).bytes.size());
    }
    batch.resize(max_request_bytes * workload.pipeline_depth);
  }

  size_t get_next_step(size_t step) const { return step + 1 == requests.size() ? 0 : step + 1; }

  size_t next_id(size_t connection) {
    if (workload.order == IdOrder::sweep) return workload.first_id + swept_id_count++;
    return workload.first_id + random.next_below(ids_per_connection) * workload.connection_count +
           connection;
  }

  void update_remaining_ttl(Clock::time_point now) {
    const auto remaining_ttl =
        std::chrono::round<std::chrono::milliseconds>(*workload.expiry_time - now);
    if (remaining_ttl <= 0ms) {
      throw_error("the workload's expiry_time passed before all leases were granted");
    }
    for (RequestTemplate& request : requests) {
      std::format_to(&request.bytes.at(request.remaining_ttl_offset), "{:08}",
                     remaining_ttl.count());
    }
  }

  const Workload& workload;
  std::vector<RequestTemplate> requests;
  std::string batch;
  size_t swept_id_count = 0;
  size_t ids_per_connection = workload.id_count / workload.connection_count;
  RandomIdGenerator random;
  // The samples are preallocated, because a reallocation would be measured as a server pause.
  WorkloadResult result{0, Latencies(4'000'000)};
};

struct Client {
  Connection connection;
  WorkloadState* state;
  size_t index;
  uint64_t encoded_id = 0;
  size_t step_to_send = 0;
  size_t step_to_check = 0;
  size_t pending_reply_count = 0;
  bool is_retrying = false;
  Clock::time_point send_time;
};

class LoadGenerator {
 public:
  LoadGenerator(const Endpoint& default_endpoint, const std::vector<Workload>& workloads)
      : states_(workloads.begin(), workloads.end()) {
    for (WorkloadState& state : states_) {
      for (size_t index = 0; index < state.workload.connection_count; ++index) {
        Connection connection(state.workload.endpoint.value_or(default_endpoint));
        connection.call({"PING"});  // Keeps the accept out of the measurement.
        poller_.add_descriptor(connection.descriptor(), clients_.size());
        clients_.push_back({std::move(connection), &state, index});
      }
    }
  }

  void run(Seconds duration) {
    const auto start_time = Clock::now();
    for (Client& client : clients_) send_batch(client);
    while (busy_client_count_ > 0) {
      const auto events = poller_.wait(reply_timeout);
      if (events.empty()) throw_error("no reply within {} s", reply_timeout.count());
      for (const epoll_event& event : events) {
        Client& client = clients_[event.data.u64];
        if (!check_replies(client)) continue;
        const auto now = Clock::now();
        client.state->result.latencies.add(now - client.send_time);
        is_stopping_ = is_stopping_ || now - start_time >= duration;
        --busy_client_count_;
        send_batch(client);
      }
    }
  }

  std::vector<WorkloadState>& states() { return states_; }

 private:
  // An id whose first step was sent runs through all its steps, even while stopping.
  void send_batch(Client& client) {
    WorkloadState& state = *client.state;
    if (state.workload.expiry_time) state.update_remaining_ttl(Clock::now());
    char* end = state.batch.data();
    for (; client.pending_reply_count < state.workload.pipeline_depth;
         ++client.pending_reply_count) {
      if (!std::exchange(client.is_retrying, false) && client.step_to_send == 0) {
        if (is_stopping_) break;
        client.encoded_id = encode_id(state.next_id(client.index));
        is_stopping_ = state.swept_id_count == state.workload.id_count;
      }
      end = state.requests[client.step_to_send].write(end, client.encoded_id);
      client.step_to_send = state.get_next_step(client.step_to_send);
    }
    if (client.pending_reply_count == 0) return;
    ++busy_client_count_;
    client.send_time = Clock::now();
    client.connection.send({state.batch.data(), end});
  }

  // Returns whether all replies to the batch have arrived.
  static bool check_replies(Client& client) {
    WorkloadState& state = *client.state;
    client.connection.receive();
    if (client.pending_reply_count == 0) throw_error("received a reply with no request pending");
    for (; client.pending_reply_count > 0; --client.pending_reply_count) {
      const Step& step = state.workload.steps[client.step_to_check];
      if (client.connection.try_consume_reply(step.expected)) {
        if (step.on_success) step.on_success(client.index);
        client.step_to_check = state.get_next_step(client.step_to_check);
        ++state.result.operation_count;
      } else if (step.retry_on_nil && client.connection.try_consume_reply(reply_nil)) {
        client.step_to_send = client.step_to_check;
        client.is_retrying = true;
      } else {
        client.connection.throw_if_reply_complete(step.expected);
        return false;
      }
    }
    return true;
  }

  std::vector<WorkloadState> states_;
  std::vector<Client> clients_;
  Poller poller_;
  size_t busy_client_count_ = 0;
  bool is_stopping_ = false;
};

}  // namespace

Seconds Latencies::get_quantile(double fraction) {
  if (samples_.empty()) throw_error("cannot compute a quantile: no samples were recorded");
  const auto rank = std::min(static_cast<size_t>(fraction * static_cast<double>(samples_.size())),
                             samples_.size() - 1);
  std::ranges::nth_element(samples_, samples_.begin() + static_cast<ptrdiff_t>(rank));
  return samples_[rank];
}

std::vector<WorkloadResult> run_workloads(const Server& server,
                                          const std::vector<Workload>& workloads,
                                          Seconds duration) {
  LoadGenerator generator(server.endpoint(), workloads);
  const Seconds server_cpu_before = server.get_cpu_time();
  const Seconds generator_cpu_before = get_process_cpu_time(getpid());
  const auto start_time = Clock::now();
  generator.run(duration);
  const Seconds elapsed = Clock::now() - start_time;
  const Seconds generator_cpu = get_process_cpu_time(getpid()) - generator_cpu_before;
  const Seconds server_cpu = server.get_cpu_time() - server_cpu_before;

  std::vector<WorkloadResult> results;
  for (WorkloadState& state : generator.states()) {
    results.push_back({state.result.operation_count, std::move(state.result.latencies), elapsed,
                       server_cpu, generator_cpu});
  }
  return results;
}

WorkloadResult run_workload(const Server& server, const Workload& workload, Seconds duration) {
  return std::move(run_workloads(server, {workload}, duration).front());
}

}  // namespace holdfast::bench
