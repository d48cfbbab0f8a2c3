#include "tests/simulation/simulated_transport.hpp"

namespace holdfast::simulation {

SimulatedTransport::SimulatedTransport(Simulator& simulator, SimulatedEventLoop& loop,
                                       std::shared_ptr<SimulatedConnection> link)
    : simulator_(simulator), loop_(loop), link_(std::move(link)) {
  link_->on_readable = [this] { poll_read(); };
}

template <auto Handler>
void SimulatedTransport::post_completion() {
  loop_.post(Task::bind<Handler>(
      std::shared_ptr<SimulatedTransport>(connection_->shared_from_this(), this)));
}

void SimulatedTransport::async_read(Connection& connection) {
  if (connection.client().required_lsn() != 0) {
    simulator_.count_event("reply deferred until commit");
  }
  is_read_pending_ = true;
  poll_read();
}

void SimulatedTransport::poll_read() {
  const bool is_ready = link_->has_input() || link_->is_closed() ||
                        link_->peer_state() != SimulatedConnection::PeerState::open;
  if (is_ready && std::exchange(is_read_pending_, false)) {
    post_completion<&SimulatedTransport::complete_read>();
  }
}

void SimulatedTransport::complete_read() {
  if (!connection_->is_open() || link_->peer_state() == SimulatedConnection::PeerState::reset) {
    return fail_operation();
  }
  Client& client = connection_->client();
  if (link_->has_input() && !link_->is_closed()) {
    client.commit_input(link_->read(client.reserve_input()));
  } else {
    client.close_input();
  }
  connection_->on_read_complete();

  // The history takes the time of the read as a request's position in a wait queue, so the request
  // must execute at this instant. Either the batch runs now, or the connection is woken early, as
  // by a timer, which lets other threads and faults act between the execution and the log flush.
  if (simulator_.one_in(2)) {
    loop_.run_queued_tasks_without_lag();
  } else {
    connection_->process_requests();
  }
}

// As with a socket, the bytes are sent immediately and only the completion is delayed.
bool SimulatedTransport::async_write(Connection& /*connection*/, std::string_view bytes) {
  if (bytes.empty()) return false;
  if (link_->peer_state() == SimulatedConnection::PeerState::reset) {
    post_completion<&SimulatedTransport::fail_operation>();
    return true;
  }
  link_->write(bytes);
  written_bytes_ = bytes.size();
  post_completion<&SimulatedTransport::complete_write>();
  return true;
}

void SimulatedTransport::complete_write() { connection_->on_write_complete(written_bytes_); }

// The client closes its side as soon as it reads EOF.
void SimulatedTransport::shutdown() {
  link_->close();
  poll_read();
}

void SimulatedTransport::close() {
  is_read_pending_ = false;
  if (!link_->is_closed()) link_->close();
}

}  // namespace holdfast::simulation
