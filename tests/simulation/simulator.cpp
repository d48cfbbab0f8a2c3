#include "tests/simulation/simulator.hpp"

#include <format>

namespace holdfast::simulation {

void Simulator::schedule(Time delay, std::function<void()> event) {
  events_.emplace(now_ + std::max(delay, Time{}), std::move(event));
}

void Simulator::run_for(Time time) {
  constexpr std::size_t max_event_count = 1'000'000;
  const Time end = now_ + time;
  ++depth_;
  while (!events_.empty() && events_.begin()->first <= end) {
    if (++event_count_ == max_event_count) {
      throw InvariantViolation("livelock: the event limit was reached");
    }
    const auto event = events_.extract(events_.begin());
    now_ = std::max(now_ + 1us, event.key());
    event.mapped()();
  }
  --depth_;
  now_ = std::max(now_ + 1us, end);
}

void Simulator::count_event(std::string_view event) {
  const auto found = event_counts_.find(event);
  ++(found != event_counts_.end() ? found->second : event_counts_[std::string(event)]);
}

void Simulator::add_trace(std::string_view source, std::string_view text) {
  if (is_tracing()) {
    *trace_ += std::format("{:>10}  {:<17} {}\n", format_seconds(now_), source, text);
  }
}

std::string format_seconds(Time time) {
  return std::format("{}.{:06}", time / 1s, (time % 1s).count());
}

}  // namespace holdfast::simulation
