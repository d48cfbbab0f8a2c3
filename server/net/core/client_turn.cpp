// Runs a Client's requests for one turn.
#include <algorithm>

#include "server/net/core/client.hpp"

namespace holdfast {
namespace {

// The clock is read once for this many trivial requests, and after each other request.
constexpr int trivial_requests_per_check = 8;

}  // namespace

struct Client::TurnProgress {
  const Turn& turn;
  std::chrono::nanoseconds start_time;
  std::chrono::nanoseconds max_request_cost{};
  int unchecked_count = 0;
  bool has_run = false;
  bool checks_expired_holders = false;
};

std::chrono::nanoseconds Client::run(const Turn& turn) {
  update_time();
  revalidate_user();
  if (client_state_.is_throttled) {
    client_state_.is_throttled = executor_.server().channels.is_congested();
  }
  // The continuation may be the CLIENT KILL that killed this client, which must reply first.
  if (client_state_.info->is_killed && !client_state_.continuation) begin_close();
  if (input_.has_unparsed_input())
    client_state_.info->last_input_time.store(now_, std::memory_order_relaxed);
  if (turn.is_scheduled) awaited_turn_.reset();
  TurnProgress progress{turn, latest_time_};
  if (!awaited_turn_) run_steps(progress);
  if (progress.has_run) {
    // The elapsed time may include waits for other workers, so it counts only up to the quantum.
    const std::chrono::nanoseconds elapsed = latest_time_ - progress.start_time;
    recent_cost_ = std::max({recent_cost_ / 2, progress.max_request_cost,
                             std::min<std::chrono::nanoseconds>(elapsed, Turn::quantum)});
  }
  if (awaited_turn_) awaited_turn_->recent_cost = recent_cost_;
  enforce_limits();
  publish_activity();
  return progress.max_request_cost;
}

void Client::run_steps(TurnProgress& progress) {
  // The count bounds a turn if the clock is coarse.
  constexpr int max_step_count = 32;
  constexpr std::size_t max_overloaded_input_bytes = limits::kib;
  constexpr std::chrono::nanoseconds cost_per_input_byte{32};
  constexpr std::chrono::nanoseconds full_turn_cost = 2 * Turn::quantum;
  if (progress.turn.is_overloaded && input_.size() > max_overloaded_input_bytes && is_runnable()) {
    awaited_turn_ = {
        std::min(cost_per_input_byte * static_cast<std::int64_t>(input_.size()), full_turn_cost)};
  }
  for (int step_count = 0; !awaited_turn_ && is_runnable(); ++step_count) {
    if (step_count == (progress.turn.is_overloaded ? 1 : max_step_count) ||
        latest_time_ - progress.start_time >= Turn::quantum) {
      awaited_turn_ = {full_turn_cost};
      return;
    }
    if (output_.deferred_count() == 0) uncommitted_bytes_ = 0;
    const std::chrono::nanoseconds step_start_time = latest_time_;
    const std::uint64_t logged_bytes = executor_.transaction().logged_bytes();
    progress.unchecked_count = 0;
    progress.checks_expired_holders = executor_.server().store.has_many_shared_leases();
    run_step(progress);
    update_time();
    progress.has_run = progress.has_run || !awaited_turn_;
    uncommitted_bytes_ += executor_.transaction().logged_bytes() - logged_bytes;
    executor_.record_elapsed_time(latest_time_ - step_start_time);
  }
}

void Client::run_step(TurnProgress& progress) {
  if (client_state_.continuation) {
    run_and_defer_reply([&](const Context& current) { return executor_.resume(current); });
    if (!client_state_.continuation) client_state_.resume_time.reset();
    if (!client_state_.continuation && client_state_.info->is_killed) begin_close();
  } else if (!backlog_.empty()) {
    if (try_execute(backlog_.back().get(), progress)) backlog_.pop_back();
  } else if (const std::optional<ParseStatus> error = input_.error()) {
    if (*error == ParseStatus::http_request) return begin_close();
    close_with_error("Protocol error: " + describe_parse_error(*error, is_unauthenticated()));
  } else if (input_.has_unparsed_input()) {
    run_batch(progress);
  } else {
    begin_close();
  }
  if (client_state_.has_quit) begin_close();
}

void Client::run_batch(TurnProgress& progress) {
  std::span<Request> requests = input_.parse_batch(batch_, is_unauthenticated());
  if (!requests.empty() || input_.size() == 0) partial_request_since_ = no_deadline;
  executor_.prepare(requests);
  for (; !requests.empty(); requests = requests.subspan(1)) {
    if (client_state_.is_blocked() || client_state_.has_quit || is_output_full() ||
        !try_execute(requests.front(), progress)) [[unlikely]] {
      backlog_ = std::vector<StoredRequest>(requests.rbegin(), requests.rend());
      return;
    }
  }
}

bool Client::try_execute(const Request& request, TurnProgress& progress) {
  if (progress.checks_expired_holders && !executor_.expire_holders_ahead(request, client_state_))
      [[unlikely]] {
    return false;
  }
  if (!CostModel::is_trivial(request, client_state_) ||
      ++progress.unchecked_count > trivial_requests_per_check) [[unlikely]] {
    return try_execute_timed(request, progress);
  }
  execute(request);
  return true;
}

[[gnu::noinline]] bool Client::try_execute_timed(const Request& request, TurnProgress& progress) {
  // Stopping within a batch copies its remaining requests, so it is allowed more than the quantum.
  constexpr std::chrono::nanoseconds max_turn_time = 4 * Turn::quantum;
  if (std::exchange(progress.unchecked_count, 0) > 0) update_time();
  if (latest_time_ - progress.start_time >= max_turn_time) return false;
  if (CostModel::is_trivial(request, client_state_)) {
    execute(request);
    ++progress.unchecked_count;
    return true;
  }

  const CostModel::Prediction prediction =
      executor_.cost_model().predict(request, client_state_, latest_time_);
  const std::uint64_t signature_bit = std::uint64_t{1} << prediction.signature % 64;
  if (prediction.cost > progress.turn.max_cost || progress.turn.is_overloaded) {
    awaited_turn_ = {.predicted_cost = prediction.cost,
                     .was_cheap = (cheap_signatures_ & signature_bit) != 0};
    return false;
  }
  executor_.timer().start(latest_time_);
  execute(request);
  update_time();
  const std::chrono::nanoseconds cost =
      executor_.timer().get_cost(latest_time_, Turn::max_immediate_cost);
  executor_.cost_model().record(request, prediction, cost, latest_time_);
  cheap_signatures_ = cost > max_turn_time ? 0 : cheap_signatures_ | signature_bit;
  progress.has_run = true;
  progress.max_request_cost = std::max(progress.max_request_cost, cost);
  return true;
}

}  // namespace holdfast
