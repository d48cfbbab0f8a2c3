#pragma once

#include <deque>
#include <memory>
#include <span>

#include "tests/simulation/call.hpp"

namespace holdfast::simulation {

// An execution of a request that had, or may have had, an effect.
struct Execution : OperationInterval {
  const Reply* reply;  // null if the effect is unknown
  std::span<const Reply> prelude_replies;
};

// One call, or several in one transaction.
struct Request {
  enum class Transaction : std::uint8_t { none, multi, script };

  std::vector<Call> calls;
  Transaction transaction = Transaction::none;
  std::function<void(CallResult)> on_result;  // for the first call; not called if the reply is lost
  bool is_replacement = false;                // from CommandGenerator::generate_replacement()

  // These are for the requests of an ObjectWorkload.
  std::vector<Call> prelude;                           // sent before the transaction
  std::function<void(const Execution&)> on_execution;  // replaces the recording of the calls
  std::string_view expected_refusal;                   // a part of the error's text
};

// A TCP-like connection. It preserves order, but may delay and fragment data, and may drop all data
// in either direction. It records the history, as observed at the server side.
class SimulatedConnection : public std::enable_shared_from_this<SimulatedConnection> {
 public:
  SimulatedConnection(Simulator& simulator, History& history, std::string name, Time latency)
      : simulator_(simulator), history_(history), name_(std::move(name)), latency_(latency) {}

  // The client side.
  void enqueue(Request request);
  void transmit(Time delay = {});
  void close_client_side();
  bool drops_requests = false;
  bool drops_replies = false;
  std::function<void()> on_close;

  // The server side.
  enum class PeerState : std::uint8_t { open, half_closed, reset };
  PeerState peer_state() const { return peer_state_; }
  bool has_input() const { return read_bytes_ < arrived_bytes_; }
  std::size_t read(std::span<char> buffer);
  void write(std::string_view bytes);
  void close();
  std::function<void()> on_readable;

  bool is_closed() const { return is_closed_; }
  // The number of a command that the server has read and not replied to, or 0.
  std::size_t get_in_flight_command() const {
    return in_flight_.empty() ? 0 : in_flight_[0].interval.number;
  }

 private:
  struct SentRequest {
    Request request;
    std::size_t end_offset;  // in `bytes_`
    std::size_t pending_reply_count;
    OperationInterval interval;
    std::vector<Reply> prelude_replies;
  };

  void schedule_arrival(std::size_t end_offset, Time delay);
  void handle_reply(const Reply& reply);
  void handle_message(const Reply& message);
  CallResult record_request(SentRequest& sent, const Reply* reply);
  CallResult record_object_request(const SentRequest& sent, const Reply* reply);

  Simulator& simulator_;
  History& history_;
  std::string name_;
  Time latency_;
  std::string bytes_;
  std::size_t arrived_bytes_ = 0;
  std::size_t read_bytes_ = 0;
  std::deque<SentRequest> unread_;
  std::deque<SentRequest> in_flight_;
  PeerState peer_state_ = PeerState::open;
  bool is_closed_ = false;
};

}  // namespace holdfast::simulation
