#include "tests/simulation/simulated_connection.hpp"

#include <format>

#include "server/base/text.hpp"
#include "tests/simulation/history_recorder.hpp"
#include "tests/simulation/object_workload.hpp"
#include "tests/simulation/script_calls.hpp"

namespace holdfast::simulation {
namespace {

// An object request creates several keys, and may be rolled back and run again.
constexpr std::uint64_t max_tokens_per_object_request = 64;

// Cuts each argument at its first line break, and at 200 bytes.
std::string format_call(const Call& call) {
  StringList arguments;
  for (const std::string& argument : call.arguments) {
    arguments.push_back(argument.substr(0, std::min<std::size_t>(argument.find('\n'), 200)));
  }
  return join(arguments, " ");
}

}  // namespace

void SimulatedConnection::enqueue(Request request) {
  const bool is_multi = request.transaction == Request::Transaction::multi;
  for (const Call& call : request.prelude) bytes_ += test::encode_request(call.arguments);
  if (is_multi) bytes_ += "MULTI\r\n";
  if (request.transaction == Request::Transaction::script) {
    bytes_ += test::encode_request(make_transaction_script(request.calls));
  } else {
    for (const Call& call : request.calls) bytes_ += test::encode_request(call.arguments);
  }
  if (is_multi) bytes_ += "EXEC\r\n";
  const std::size_t reply_count =
      request.prelude.size() + (is_multi ? request.calls.size() + 2 : 1);
  unread_.push_back({std::move(request), bytes_.size(), reply_count});
}

void SimulatedConnection::transmit(Time delay) {
  if (simulator_.one_in(12)) {
    delay += simulator_.draw_up_to(latency_);
    schedule_arrival(arrived_bytes_ + simulator_.draw_below(bytes_.size() - arrived_bytes_), delay);
  }
  if (!drops_requests) schedule_arrival(bytes_.size(), delay + simulator_.draw_up_to(latency_));
}

void SimulatedConnection::schedule_arrival(std::size_t end_offset, Time delay) {
  simulator_.schedule(delay, [self = shared_from_this(), end_offset] {
    if (self->is_closed_ || self->peer_state_ != PeerState::open) return;
    self->arrived_bytes_ = std::max(self->arrived_bytes_, end_offset);
    self->on_readable();
  });
}

void SimulatedConnection::close_client_side() {
  simulator_.schedule(simulator_.draw_up_to(latency_), [self = shared_from_this()] {
    if (self->is_closed_) return;
    self->simulator_.record_event(self->name_, "client disconnected");
    self->peer_state_ = self->simulator_.one_of({PeerState::half_closed, PeerState::reset});
    self->on_readable();
  });
}

std::size_t SimulatedConnection::read(std::span<char> buffer) {
  const std::size_t count = bytes_.copy(
      buffer.data(), std::min(buffer.size(), arrived_bytes_ - read_bytes_), read_bytes_);
  for (read_bytes_ += count; !unread_.empty() && unread_.front().end_offset <= read_bytes_;
       unread_.pop_front()) {
    SentRequest& sent = in_flight_.emplace_back(std::move(unread_.front()));
    sent.interval = {history_.command_count + 1, simulator_.now()};
    if (sent.request.on_execution) history_.max_first_token += max_tokens_per_object_request;
    for (const Call& call : sent.request.calls) {
      ++history_.command_count;
      if (!simulator_.is_tracing()) continue;
      constexpr std::array suffixes{"", "  (in MULTI)", "  (in a script)"};
      simulator_.add_trace(name_,
                           std::format("#{} {}{}", history_.command_count, format_call(call),
                                       suffixes.at(std::to_underlying(sent.request.transaction))));
    }
  }
  return count;
}

void SimulatedConnection::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::optional<Reply> reply = test::parse_reply(bytes);
    if (!reply) throw InvariantViolation(std::format("{} received an incomplete reply", name_));
    handle_reply(*reply);
  }
}

void SimulatedConnection::handle_message(const Reply& message) {
  if (message[2].text.ends_with(refused_name)) {
    throw InvariantViolation("a refused transaction published " + message.to_string());
  }
  simulator_.count_event(message[3].text);
}

void SimulatedConnection::handle_reply(const Reply& reply) {
  if (!reply.elements.empty() && reply[0].text == "pmessage") return handle_message(reply);

  if (reply.is_error_with("ERR Protocol error", "read timeout") && in_flight_.empty()) {
    return simulator_.record_event(name_, "read timeout");
  }
  // MULTI and the queued commands may be replied to before EXEC has arrived.
  std::deque<SentRequest>& queue = in_flight_.empty() ? unread_ : in_flight_;
  if (!queue.empty() && --queue.front().pending_reply_count > 0) {
    std::vector<Reply>& replies = queue.front().prelude_replies;
    if (replies.size() < queue.front().request.prelude.size()) replies.push_back(reply);
    return;
  }
  if (in_flight_.empty()) {
    throw InvariantViolation(
        std::format("{} received a reply with no request in flight: {}", name_, reply.to_string()));
  }
  SentRequest& sent = in_flight_.front();
  if (simulator_.is_tracing()) {
    simulator_.add_trace(name_, std::format("#{} -> {}{}", sent.interval.number, reply.to_string(),
                                            drops_replies ? "  (lost)" : ""));
  }
  const CallResult result = record_request(sent, &reply);
  if (drops_replies) {
    simulator_.count_event("reply lost");
  } else if (sent.request.on_result) {
    simulator_.schedule(simulator_.draw_up_to(latency_),
                        std::bind_front(std::move(sent.request.on_result), result));
  }
  in_flight_.pop_front();
}

CallResult SimulatedConnection::record_object_request(const SentRequest& sent, const Reply* reply) {
  const Request& request = sent.request;
  Execution execution{sent.interval, reply, sent.prelude_replies};
  execution.end = simulator_.now();
  CallResult result{reply != nullptr ? Outcome::success : Outcome::unknown};
  if (reply != nullptr && reply->is_error()) {
    if (!request.expected_refusal.empty() && reply->text.contains(request.expected_refusal)) {
      simulator_.count_event(std::format("transaction refused: {}", request.expected_refusal));
      return {Outcome::failure};
    }
    result = {classify_error(simulator_, *reply), Token::none, is_wrong_node_error(*reply)};
    if (reply->text.contains("TRYAGAIN no new")) {
      simulator_.count_event("object request refused in a grace period");
    }
    if (result.outcome == Outcome::failure) return result;
    execution.reply = nullptr;
  } else if (reply != nullptr) {
    if (std::ranges::any_of(reply->elements, &Reply::is_error)) {
      throw InvariantViolation("a command of a transaction failed");
    }
    for (const Call& call : request.prelude) simulator_.count_event(call.arguments[0]);
    for (const Call& call : request.calls) simulator_.count_event(call.arguments[0]);
  }
  request.on_execution(execution);
  return result;
}

CallResult SimulatedConnection::record_request(SentRequest& sent, const Reply* reply) {
  if (sent.request.on_execution) {
    try {
      return record_object_request(sent, reply);
    } catch (const std::exception& error) {
      throw InvariantViolation(
          std::format("invalid reply to request #{}: {}", sent.interval.number, error.what()));
    }
  }
  const bool is_exec_result = sent.request.transaction != Request::Transaction::none &&
                              reply != nullptr && !reply->is_error();
  if (is_exec_result) {
    simulator_.count_event(sent.request.transaction == Request::Transaction::multi
                               ? "EXEC"
                               : "transaction in a script");
  }
  OperationInterval interval = sent.interval;
  interval.end = simulator_.now();
  CallResult first;
  for (std::size_t i = 0; i < sent.request.calls.size(); ++i, ++interval.number) {
    sent.request.calls[i].is_mid_transaction = i > 0;
    try {
      const CallResult result = record_call(history_, simulator_, sent.request.calls[i], interval,
                                            is_exec_result ? &(*reply)[i] : reply);
      if (i == 0) first = result;
    } catch (const std::exception& error) {
      throw InvariantViolation(
          std::format("invalid reply to command #{}: {}", interval.number, error.what()));
    }
  }
  if (is_exec_result && sent.request.is_replacement) {
    record_replacement(history_, simulator_, sent.request.calls.front().keys.front(), sent.interval,
                       *reply);
  }
  return first;
}

void SimulatedConnection::close() {
  is_closed_ = true;
  for (; !in_flight_.empty(); in_flight_.pop_front()) {
    simulator_.count_event("closed with command in flight");
    if (simulator_.is_tracing()) {
      simulator_.add_trace(name_, std::format("#{} -> (closed)", get_in_flight_command()));
    }
    record_request(in_flight_.front(), nullptr);
  }
  if (on_close && !drops_replies) simulator_.schedule(latency_, std::move(on_close));
}

}  // namespace holdfast::simulation
