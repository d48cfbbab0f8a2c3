#include "server/net/core/turn_scheduler.hpp"

#include <algorithm>

#include "server/net/core/connection.hpp"

namespace holdfast {

std::size_t TurnScheduler::get_class_index(std::chrono::nanoseconds cost) {
  return static_cast<std::size_t>(std::ranges::lower_bound(class_bounds, cost) -
                                  class_bounds.begin());
}

void TurnScheduler::add(std::shared_ptr<Connection> connection, const TurnRequest& turn) {
  // Serving the whole queue takes about its length times the cost. A connection that is expected to
  // be slow is due well after that, and one that has been slow later still, but neither starves.
  CostClass& cost_class = classes_[get_class_index(turn.predicted_cost)];
  const std::chrono::nanoseconds delay_per_connection =
      std::max(4 * turn.recent_cost, (turn.was_cheap ? 0 : 2) * turn.predicted_cost);
  cost_class.connections.emplace(
      cost_class.served_time + std::ssize(cost_class.connections) * delay_per_connection,
      std::move(connection));
  ++waiting_count_;
}

std::optional<std::size_t> TurnScheduler::choose_class() {
  if (is_suspended_) return std::nullopt;
  std::optional<std::size_t> chosen;
  for (std::size_t index = 0; index < (pause_ ? pause_->first_class : classes_.size()); ++index) {
    CostClass& candidate = classes_[index];
    if (candidate.connections.empty()) continue;
    if (index == long_class) {
      if (!ticket_) ticket_ = shared_.next_ticket++;
      if (shared_.served_ticket != *ticket_) continue;
    }
    // A class earns no credit while it cannot run.
    candidate.virtual_time = std::max(candidate.virtual_time, virtual_time_);
    if (!chosen || candidate.virtual_time < classes_[*chosen].virtual_time) chosen = index;
  }
  return chosen;
}

void TurnScheduler::run_turns(std::chrono::nanoseconds time_slice) {
  // The count bounds a call if the clock is coarse.
  constexpr int max_turn_count = 256;
  std::chrono::nanoseconds now = clock_.elapsed();
  const std::chrono::nanoseconds end_time = now + time_slice;
  for (int turn_count = 0; turn_count < max_turn_count && now < end_time; ++turn_count) {
    const std::optional<std::size_t> index = choose_class();
    // The replies of the earlier turns must not wait for a slow one.
    if (!index || (*index >= first_slow_class && turn_count > 0)) break;
    CostClass& chosen = classes_[*index];
    const std::shared_ptr<Connection> connection =
        std::move(chosen.connections.extract(chosen.connections.begin()).mapped());
    --waiting_count_;
    connection->take_turn({.max_cost = class_bounds[*index], .is_scheduled = true});

    const std::chrono::nanoseconds start_time = std::exchange(now, clock_.elapsed());
    virtual_time_ = chosen.virtual_time;
    const std::chrono::nanoseconds elapsed =
        std::max(now - start_time, std::chrono::nanoseconds(1));
    chosen.virtual_time += elapsed;
    chosen.served_time += elapsed;
    is_ticket_used_ = is_ticket_used_ || *index == long_class;
    if (!pause_) release_ticket();
  }
  if (ticket_) start_timer();
}

void TurnScheduler::charge_slow_request(std::chrono::nanoseconds cost) {
  slow_time_ += cost;
  if (slow_time_ <= class_bounds[long_class - 1]) return;
  // A worker that this one has blocked needs the CPU before it can report any input.
  constexpr int min_pause_divisor = 16;
  const std::chrono::nanoseconds now = clock_.elapsed();
  const std::chrono::nanoseconds duration = std::exchange(slow_time_, {});
  const std::size_t class_index = get_class_index(cost);
  // The next request may be mispredicted too, so the event loop polls first.
  is_suspended_ = is_suspended_ || class_index == long_class;
  if (pause_) {
    // Beginning the pause again would let mispredicted requests starve the queued ones.
    pause_->first_class = std::min(pause_->first_class, class_index);
    return;
  }
  pause_ = {class_index, now + duration / min_pause_divisor, now + duration};
  shared_.has_input = false;
  start_timer();
}

void TurnScheduler::release_ticket() {
  if (!std::exchange(is_ticket_used_, false)) return;
  ticket_.reset();
  ++shared_.served_ticket;
}

void TurnScheduler::start_timer() {
  if (std::exchange(is_timer_set_, true)) return;
  if (!timer_) timer_ = loop_.make_timer();
  // now() is rounded down, so this is at least a millisecond away.
  timer_->set(clock_.now() + Duration{2}, Task::bind<&TurnScheduler::on_timer>(this));
}

void TurnScheduler::on_timer() {
  is_timer_set_ = is_suspended_ = false;
  request_batch_();
  if (!pause_) return;
  const bool has_input = shared_.has_input.exchange(false);
  if (clock_.elapsed() < (has_input ? pause_->max_end_time : pause_->min_end_time)) {
    return start_timer();
  }
  pause_.reset();
  release_ticket();
}

void TurnScheduler::clear() {
  classes_ = {};
  waiting_count_ = 0;
  timer_.reset();
}

}  // namespace holdfast
