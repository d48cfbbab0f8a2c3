#include "tests/simulation/simulated_client.hpp"

#include <format>

#include "tests/simulation/script_calls.hpp"

namespace holdfast::simulation {

SimulatedClient::SimulatedClient(Simulator& simulator, History& history, Service& service,
                                 const WorkloadConfig& workload, std::size_t index,
                                 ObjectWorkload* object_workload)
    : simulator_(simulator),
      history_(history),
      service_(service),
      workload_(workload),
      object_workload_(object_workload),
      index_(index),
      name_(std::format("client{}", index)),
      db_(object_workload != nullptr ? object_db
          : simulator.one_in(10)     ? 1
                                     : 0),
      generator_(simulator, history, workload, db_),
      latency_(simulator.one_of<Time>({200us, 3ms, workload.time_unit / 3})) {
  schedule(simulator_.draw_up_to(workload_.time_unit), &SimulatedClient::start_request);
}

void SimulatedClient::schedule(Time delay, void (SimulatedClient::*step)()) {
  simulator_.schedule(delay, [this, step, generation = generation_] {
    if (generation != generation_ || is_stopped_) return;
    ++generation_;
    (this->*step)();
  });
}

void SimulatedClient::start_request() {
  if (object_workload_ != nullptr) {
    request_ = object_workload_->generate_request(index_);
    intent_ = simulator_.one_in(100) ? Intent::crash_after_reply : Intent::none;
    return send_request();
  }
  request_ = {};
  if (holds_lease_ && simulator_.one_in(16)) {
    request_.calls = generator_.generate_replacement(*plan_);
    request_.transaction =
        simulator_.one_of({Request::Transaction::multi, Request::Transaction::script});
    request_.is_replacement = true;
    intent_ = Intent::release;
    return send_request();
  }
  Call& call = request_.calls.emplace_back(choose_call());
  if (simulator_.one_in(10)) call = wrap_in_script(std::move(call));
  if (call.operation != Call::Operation::end_grace && simulator_.one_in(10)) {
    request_.transaction = Request::Transaction::multi;
    call.block_timeout.reset();
    request_.calls.push_back(generator_.generate_read());
  }
  send_request();
}

Call SimulatedClient::choose_call() {
  intent_ = Intent::none;
  if (queued_calls_.empty() && simulator_.one_in(workload_.shortening_odds)) {
    queued_calls_.append_range(generator_.generate_shortening());
  }
  if (!queued_calls_.empty()) {
    Call call = std::move(queued_calls_.front());
    queued_calls_.pop_front();
    if (call.operation == Call::Operation::reschedule) intent_ = Intent::crash_after_reply;
    return call;
  }
  if (simulator_.one_in(workload_.force_odds)) return generator_.generate_forced_command();
  if (simulator_.one_in(50)) return generator_.generate_cold_key_lock();
  if (simulator_.one_in(6)) {
    return holds_lease_ ? generator_.generate_token_check(*plan_) : generator_.generate_read();
  }

  const std::size_t choice = simulator_.draw_below(20);
  if (!plan_ || (holds_lease_ && choice == 0)) {
    plan_ = generator_.generate_lease_plan();
    holds_lease_ = false;
  }
  if (!holds_lease_ || choice == 1) {
    intent_ = Intent::acquire;
    return generator_.generate_acquire(*plan_);
  }
  intent_ = choice < 12 ? Intent::renew : Intent::release;
  return intent_ == Intent::renew ? generator_.generate_renewal(*plan_)
                                  : generator_.generate_release(*plan_);
}

bool SimulatedClient::inject_client_fault(std::string_view event) {
  if (!simulator_.one_in(3 * workload_.client_fault_odds)) return false;
  simulator_.record_event(name_, event);
  return true;
}

void SimulatedClient::maybe_enqueue_read() {
  if (object_workload_ == nullptr && simulator_.one_in(16)) {
    connection_->enqueue({{generator_.generate_read()}});
  }
}

void SimulatedClient::send_request() {
  if (!connection_ || connection_->is_closed()) connection_ = connect();
  if (!connection_) {
    return schedule(simulator_.draw_up_to(workload_.time_unit),
                    &SimulatedClient::reconnect_and_retry);
  }
  connection_->drops_requests = inject_client_fault("request loss enabled");
  connection_->drops_replies = inject_client_fault("reply loss enabled");
  connection_->on_close = [this, generation = generation_] {
    if (generation == generation_) schedule({}, &SimulatedClient::reconnect_and_retry);
  };

  maybe_enqueue_read();
  Request request = request_;
  request.on_result = [this, generation = generation_](CallResult result) {
    if (generation == generation_) on_reply(result);
  };
  connection_->enqueue(std::move(request));
  maybe_enqueue_read();
  connection_->transmit();
  if (inject_client_fault("delayed duplicate request")) send_delayed_duplicate();

  const bool expects_long_wait = request_.calls.front().block_timeout && !simulator_.one_in(4);
  schedule(simulator_.draw_up_to(8 * workload_.time_unit) +
               workload_.time_unit * (expects_long_wait ? 20 : 1),
           &SimulatedClient::reconnect_and_retry);
}

void SimulatedClient::send_delayed_duplicate() {
  const std::shared_ptr<SimulatedConnection> connection = connect();
  connection->enqueue(request_);
  connection->transmit(simulator_.draw_up_to(workload_.time_unit * simulator_.one_of({1, 20})));
}

void SimulatedClient::on_reply(CallResult result) {
  ++generation_;
  if (result.is_wrong_node) {
    return schedule(simulator_.draw_up_to(3 * workload_.time_unit),
                    &SimulatedClient::reconnect_and_retry);
  }
  if (intent_ == Intent::crash_after_reply) {
    // The worst time for a crash is before any later sync.
    if (result.outcome == Outcome::success && !is_stopped_) service_.inject_restart();
  } else if (intent_ == Intent::acquire && result.outcome == Outcome::success) {
    holds_lease_ = true;
    plan_->identity.token = result.token;
  } else if (intent_ != Intent::none &&
             (intent_ != Intent::renew || result.outcome == Outcome::failure)) {
    // The client sometimes ignores the reply and keeps using the plan.
    if (!simulator_.one_in(holds_lease_ ? 4 : 16)) plan_.reset();
    holds_lease_ = holds_lease_ && plan_;
  }
  const bool waits_for_deadline =
      holds_lease_ && plan_->ttl != infinite_ttl && simulator_.one_in(6);
  // This makes the next request arrive close to the lease's deadline.
  const Time think_time =
      waits_for_deadline ? plan_->ttl - latency_ + simulator_.draw_up_to(2ms) - 1ms
                         : simulator_.draw_up_to(workload_.time_unit * simulator_.one_of({1, 3}));
  schedule(think_time, &SimulatedClient::start_request);
}

// The server may never learn that the old connection has been abandoned.
void SimulatedClient::reconnect_and_retry() {
  if (connection_ && !simulator_.one_in(3)) connection_->close_client_side();
  connection_.reset();
  host_index_ = (host_index_ + simulator_.draw_below(2)) % service_.host_count();
  if (simulator_.one_in(5)) return start_request();
  simulator_.count_event("request retried");
  send_request();
}

std::shared_ptr<SimulatedConnection> SimulatedClient::connect() {
  Process& process = *service_.get_process(host_index_);
  if (!process.is_serving()) return nullptr;
  const std::string name = name_ + (db_ != 0 ? std::format(" db{}", db_) : "") +
                           (service_.host_count() > 1 ? std::format(" node{}", host_index_) : "");
  auto connection = connections_.emplace_back(
      std::make_shared<SimulatedConnection>(simulator_, history_, name, latency_));
  process.accept(connection);
  if (db_ != 0) connection->enqueue({{{.arguments = {"SELECT", std::to_string(db_)}}}});
  const bool uses_objects = object_workload_ != nullptr;
  if (!uses_objects && simulator_.one_in(4)) {
    connection->enqueue({{generator_.generate_cold_key_read()}});
  }
  if (simulator_.one_in(uses_objects ? 3 : 8)) {
    connection->enqueue({{{.arguments = {"HELLO", "3"}}}});
    if (simulator_.one_in(2)) {
      const std::string pattern(uses_objects ? object_channel_pattern : "__keyspace@0__:*");
      connection->enqueue({{{.arguments = {"PSUBSCRIBE", pattern}}}});
    }
  }
  return connection;
}

bool SimulatedClient::probe_liveness() {
  host_index_ = (host_index_ + 1) % service_.host_count();
  const std::shared_ptr<SimulatedConnection> connection =
      has_probe_succeeded_ ? nullptr : connect();
  if (!connection) return has_probe_succeeded_;
  const Owner owner = history_.add_owner(Mode::exclusive);
  const KeyId key = make_key_id(db_, probe_name);
  const Call lock{.operation = Call::Operation::lock,
                  .arguments = {"LOCK", std::string(get_key_name(key)), format_owner(owner)},
                  .keys = {key},
                  .identity = {owner},
                  .ttl = default_ttl};
  connection->enqueue({{lock}, Request::Transaction::none, [this](CallResult result) {
                         has_probe_succeeded_ |= result.outcome == Outcome::success;
                       }});
  connection->transmit();
  return false;
}

std::size_t SimulatedClient::get_in_flight_command() const {
  for (const std::shared_ptr<SimulatedConnection>& connection : connections_) {
    if (connection->get_in_flight_command() != 0) return connection->get_in_flight_command();
  }
  return 0;
}

}  // namespace holdfast::simulation
