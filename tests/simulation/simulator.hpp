#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace holdfast::simulation {

using namespace std::chrono_literals;

// Time since the simulation started. No two events share an instant, so times also give their
// order. The commands of one batch may share an instant, and are then treated as concurrent.
using Time = std::chrono::microseconds;

struct InvariantViolation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The number of occurrences of each named event.
using EventCounts = std::map<std::string, std::uint64_t, std::less<>>;

// By default each process starts with an arbitrary wall clock. Locks that store deadlines need one
// that keeps running between processes.
struct WallClocks {
  bool is_continuous = false;
  bool has_faults = false;              // the hosts' clocks differ, and are stepped
  std::map<std::string, Time> offsets;  // by host name, if `is_continuous`
};

// A discrete-event scheduler. It is the only source of time and randomness, so a seed determines
// the whole run.
class Simulator {
 public:
  // If `trace` is not null, a line is appended to it for every event.
  Simulator(std::uint64_t seed, EventCounts& event_counts, std::string* trace)
      : random_(seed), event_counts_(event_counts), trace_(trace) {}

  Time now() const { return now_; }
  void schedule(Time delay, std::function<void()> event);
  // An event may call this recursively, to simulate a thread that blocks while the others run.
  void run_for(Time time);
  // Starts a new instant within the current event.
  void advance_instant() { now_ += 1us; }
  // Whether a simulated thread is blocked. It cannot resume until the current event returns.
  bool has_blocked_thread() const { return depth_ > 1; }

  // Two draws must not be arguments of one call, because their evaluation order is unspecified.
  std::uint64_t draw() { return random_(); }
  std::size_t draw_below(std::size_t count) { return draw() % count; }
  bool one_in(std::size_t count) { return count != 0 && draw_below(count) == 0; }
  Time draw_up_to(Time max_time) {
    return Time(draw_below(static_cast<std::size_t>(max_time.count()) + 1));
  }
  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[draw_below(values.size())];
  }

  void count_event(std::string_view event);
  bool is_tracing() const { return trace_ != nullptr; }
  void add_trace(std::string_view source, std::string_view text);
  void record_event(std::string_view source, std::string_view event) {
    count_event(event);
    add_trace(source, event);
  }

  WallClocks wall_clocks;

 private:
  std::mt19937_64 random_;
  EventCounts& event_counts_;
  std::string* trace_;
  Time now_{};
  int depth_ = 0;
  std::size_t event_count_ = 0;
  std::multimap<Time, std::function<void()>> events_;
};

std::string format_seconds(Time time);

}  // namespace holdfast::simulation
