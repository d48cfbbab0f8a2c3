#pragma once

#include "server/dispatch/call.hpp"
#include "server/net/core/input_buffer.hpp"
#include "server/net/core/output_buffer.hpp"
#include "server/net/core/turn.hpp"

namespace holdfast {

// The protocol state machine of one connection. It performs no I/O: Connection supplies the input,
// sends the output, and queries the state to decide what to start next. Replies are released by
// calling run(), Store::flush() and seal(), in that order.
class Client {
 public:
  Client(Executor& executor, RequestBatch& batch, ClientId id, std::string address);

  ClientId id() const { return client_state_.id; }
  const std::string& address() const { return client_state_.address; }

  // Reading continues while a command is blocked or a login is delayed, because a disconnect is
  // detected by reading.
  bool can_accept_input() const {
    return !input_closed_ &&
           (state_ != State::open || client_state_.wait || (can_run() && !is_runnable()) ||
            (is_login_delayed() && input_.size() < limits::max_unauthenticated_request_bytes));
  }
  std::span<char> reserve_input() {
    try {
      return input_.reserve();
    } catch (const BufferAllocationError&) {
      close_with_error("the system has refused memory for the request; send smaller requests");
      return input_.reserve();
    }
  }
  void commit_input(std::size_t count);
  void close_input() { input_closed_ = true; }
  void deliver(const Notification& notification);
  // Returns the number of bytes that it has written.
  std::size_t deliver(const Delivery& delivery);

  // Prefetches the index slot of the next request's key. Returns the key's hash, or 0.
  std::uint64_t prefetch_next_request();
  // Executes the requests that `turn` allows, and enforces the timeouts that have expired. Returns
  // the cost of the slowest request that is not trivial.
  std::chrono::nanoseconds run(const Turn& turn = {});
  // Set if the next request runs only in a scheduled turn.
  const std::optional<TurnRequest>& awaited_turn() const { return awaited_turn_; }
  // The last result of Clock::elapsed() that this client has read.
  std::chrono::nanoseconds latest_time() const { return latest_time_; }
  // Whether run() has work without more input.
  bool is_runnable() const {
    return can_run() && (client_state_.continuation || !backlog_.empty() ||
                         input_.has_unparsed_input() || input_.error() || input_closed_);
  }
  // The earliest timeout, at which run() must be called.
  Instant get_deadline() const;

  void seal() { output_.seal(); }
  std::string_view get_output();
  void consume_output(std::size_t count);
  // The LSN that the first deferred reply requires, or 0 if no reply is deferred.
  LogSequenceNumber required_lsn() const { return output_.required_lsn(); }

  // The connection is closing and all output has been written. Input is still read and discarded
  // until the linger timeout, because closing a socket with unread input resets it, which could
  // discard the last reply.
  bool is_output_drained() const { return state_ == State::closing && output_.size() == 0; }
  bool is_finished() const {
    return state_ == State::closed || (is_output_drained() && input_closed_);
  }
  // Fails the deferred replies and any blocked command, and then begins a graceful close.
  void disconnect();
  // Cancels any wait and all subscriptions. Leases are kept, because their owner may have
  // reconnected.
  void close();
  // Follows a BufferAllocationError from any other method.
  [[gnu::cold]] void close_after_allocation_failure();

 private:
  enum class State : std::uint8_t { open, closing, closed };

  Context context() { return {executor_, client_state_, reply_}; }
  bool can_run() const {
    return state_ == State::open && !client_state_.wait && !is_login_delayed() &&
           !client_state_.is_throttled && !is_output_full() &&
           output_.deferred_count() < limits::max_deferred_replies &&
           (uncommitted_bytes_ <= limits::max_uncommitted_client_bytes ||
            output_.deferred_count() == 0);
  }
  bool is_login_delayed() const { return client_state_.resume_time > now_; }
  bool is_output_full() const {
    return output_.size() > reserved_bytes_ && (output_.size() > limits::max_output_bytes ||
                                                is_pool_exhausted() || is_unauthenticated());
  }
  bool is_pool_exhausted() const;
  bool is_unauthenticated() const { return client_state_.user() == nullptr; }
  void revalidate_user();
  void publish_activity();
  void defer_output(std::uint64_t offset, LogSequenceNumber lsn, OutputBuffer::Kind kind);
  void fail_deferred_replies();
  void handle_inactive_role();
  void finish_delivery();
  void report_slow_subscriber(std::string_view reason);
  void update_time();

  void enforce_limits();
  struct TurnProgress;
  void run_steps(TurnProgress& progress);
  void run_step(TurnProgress& progress);
  void run_batch(TurnProgress& progress);
  // These return false if `request` must wait for another turn.
  bool try_execute(const Request& request, TurnProgress& progress);
  bool try_execute_timed(const Request& request, TurnProgress& progress);
  void execute(const Request& request) {
    run_and_defer_reply(
        [&](const Context& current) { return executor_.execute(request, current); });
  }
  // `write_reply(context)` returns the LSN that the reply must wait for.
  template <typename WriteReply>
  void run_and_defer_reply(WriteReply write_reply) {
    const std::uint64_t offset = output_.end_offset();
    defer_output(offset, write_reply(context()), OutputBuffer::Kind::reply);
  }
  void write_error(const Failure& failure) { executor_.write_error(reply_, failure.error()); }
  void close_with_error(std::string_view reason);
  bool cancel_wait_silently();
  void begin_close();
  void update_pool_usage();
  void enforce_pool_limit();

  Executor& executor_;
  RequestBatch& batch_;
  State state_ = State::open;
  bool input_closed_ = false;
  std::size_t reserved_bytes_ = executor_.server().settings.budget.reserved_buffer_bytes;
  InputBuffer input_{reserved_bytes_};
  OutputBuffer output_{reserved_bytes_};
  ReplyWriter reply_{output_.buffer(), Protocol::resp2};
  // Requests that were parsed behind a blocked command, in reverse order.
  std::vector<StoredRequest> backlog_;
  std::chrono::nanoseconds latest_time_{};
  Instant now_{};
  std::optional<TurnRequest> awaited_turn_;
  std::chrono::nanoseconds recent_cost_{};
  std::uint64_t cheap_signatures_ = 0;   // a Bloom filter of the CostModel's signatures
  std::uint64_t uncommitted_bytes_ = 0;  // logged since the client last had no deferred reply
  Instant partial_request_since_ = no_deadline;
  Instant last_write_time_{};
  Instant unauthenticated_since_ = no_deadline;
  std::uint64_t users_generation_;
  bool in_cluster_;
  std::size_t pooled_bytes_ = 0;
  ClientState client_state_;
};

}  // namespace holdfast
