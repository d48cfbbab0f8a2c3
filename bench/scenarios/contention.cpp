#include <algorithm>
#include <array>

#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

constexpr const char* hot_key = "lock:doc:popular";

// Each contender unlocks as soon as it receives its grant, and locks again after the UNLOCK reply.
Measurements measure_hotkey(const BenchContext& bench, const Program& program) {
  Server server(program);
  const LockCommands commands = select_fastest_commands(server, {.key = hot_key});
  Step lock = program.is_peer() ? commands.lock : make_blocking(commands.lock);
  lock.retry_on_nil = program.is_peer();

  std::vector<double> grant_counts(Workload{}.connection_count);
  size_t holder = grant_counts.size();
  double holder_change_count = 0;
  lock.on_success = [&](size_t contender) {
    ++grant_counts[contender];
    if (std::exchange(holder, contender) != contender) ++holder_change_count;
  };
  const WorkloadResult result = run_workload(
      server, {{lock, commands.unlock}, bench.get_key_count(), IdOrder::random, 1}, bench.duration);

  const double fair_share = result.operation_count / 2 / static_cast<double>(grant_counts.size());
  const auto [min_grants, max_grants] = std::ranges::minmax(grant_counts);
  const double max_deviation =
      std::max(max_grants - fair_share, fair_share - min_grants) / fair_share;
  return {
      {"holder changes per second", holder_change_count / result.elapsed.count(), Unit::rate, {5}},
      {"maximum deviation from a fair share", max_deviation, Unit::fraction, {.bound = 0.05}}};
}

// The expiry time is computed from when the holder sent LOCK, so the delay is an upper bound.
Measurements measure_handoff(const BenchContext& bench, const Program& program) {
  Server server(program);
  const LockCommands commands = select_fastest_commands(server, {.key = hot_key});
  Latencies delays;
  const auto deadline = Clock::now() + bench.duration;
  for (int iteration = 0; Clock::now() < deadline; ++iteration) {
    const std::chrono::milliseconds ttl(2 + iteration % 7);
    const Step expiring = make_native_commands({std::to_string(ttl.count()), hot_key}).lock;
    const auto expiry = Clock::now() + ttl;
    run_steps(server, {expiring}, 0);
    run_steps(server, {make_blocking(commands.lock)}, 1);
    const Seconds delay = Clock::now() - expiry;
    if (delay < 0s) {
      throw_error("the lock was granted to a waiter before the previous lease expired");
    }
    delays.add(delay);
    run_steps(server, {commands.unlock}, 1);
  }
  return {{"delay, p50", delays.get_quantile(0.5).count(), Unit::time},
          {"delay, p99", delays.get_quantile(0.99).count(), Unit::time, {.bound = 0.005}}};
}

// A holder and its queue of waiters, arranged in a ring. A client's id is its index in the ring.
class WaiterRing {
 public:
  WaiterRing(Server& server, size_t waiter_count)
      : server_(server),
        commands_(select_fastest_commands(server, {.key = hot_key})),
        waiter_count_(waiter_count) {
    for (size_t id = 0; id <= waiter_count; ++id) {
      ring_.emplace_back(server.port()).send(encode_step(make_blocking(commands_.lock), id));
      if (id == 0) ring_[0].expect_reply(reply_token);
      wait_for_waiters(id);
    }
  }

  // The holder unlocks, the head of the queue acquires the lock, and the former holder joins the
  // tail.
  void grant_next_waiter() {
    ring_[holder_index_].send(encode_step(commands_.unlock, holder_index_) +
                              encode_step(make_blocking(commands_.lock), holder_index_));
    ring_[holder_index_].expect_reply(reply_one);
    holder_index_ = (holder_index_ + 1) % ring_.size();
    ring_[holder_index_].expect_reply(reply_token);
  }

  // One waiter disconnects, and a new one joins the tail. The ring then no longer matches the queue
  // order, so `grant_next_waiter` must not be called afterwards.
  void replace_waiter() {
    constexpr size_t stride = 7919;  // Prime, so that every queue index is reached.
    const size_t id =
        (holder_index_ + 1 + stride * ++replacement_count_ % waiter_count_) % ring_.size();
    ring_[id] = Connection(server_.port());
    wait_for_waiters(waiter_count_ - 1);
    ring_[id].send(encode_step(make_blocking(commands_.lock), id));
    wait_for_waiters(waiter_count_);
  }

  Seconds measure_cpu_per_call(void (WaiterRing::*operation)(), Seconds duration) {
    const Seconds cpu_before = server_.get_cpu_time();
    double count = 0;
    for (const auto deadline = Clock::now() + duration; Clock::now() < deadline; ++count) {
      (this->*operation)();
    }
    return (server_.get_cpu_time() - cpu_before) / count;
  }

 private:
  static std::string encode_step(const Step& step, size_t id) {
    return encode_request(make_command(step, id));
  }

  void wait_for_waiters(size_t count) { wait_for_waiter_count(server_, hot_key, count); }

  Server& server_;
  LockCommands commands_;
  size_t waiter_count_;
  std::vector<Connection> ring_;
  size_t holder_index_ = 0;
  size_t replacement_count_ = 0;
};

std::array<Seconds, 3> measure_contention_costs(const Program& program, size_t size,
                                                Seconds duration) {
  Server server(program, program.make_max_clients_options(size));
  const LockCommands shared_commands = select_fastest_commands(server, {.key = "lock:doc:readers"});
  run_workload(server,
               {{append_arguments(shared_commands.lock, {"SHARED"})}, size, IdOrder::sweep});
  const WorkloadResult renewals =
      run_workload(server, {{shared_commands.renew}, size, IdOrder::random, 48, 10}, duration);
  WaiterRing ring(server, size);
  return {ring.measure_cpu_per_call(&WaiterRing::grant_next_waiter, duration),
          ring.measure_cpu_per_call(&WaiterRing::replace_waiter, duration),
          renewals.get_cpu_per_operation()};
}

Measurements measure_contention_scaling(const BenchContext& bench, const Program& program) {
  const size_t large_size = bench.scale_count(10'000);
  const auto small_costs = measure_contention_costs(program, 10, bench.duration / 5);
  const auto large_costs = measure_contention_costs(program, large_size, bench.duration / 5);
  const StringList names = {"grant a waiter and queue another",
                            "disconnect a waiter and connect another", "renew a shared lease"};
  Measurements measurements;
  for (size_t i = 0; i < names.size(); ++i) {
    measurements.push_back({names[i] + ", among 10", small_costs[i].count(), Unit::time});
    measurements.push_back(
        {std::format("{}, among {}", names[i], large_size), large_costs[i].count(), Unit::time});
    measurements.push_back({names[i] + ", ratio",
                            large_costs[i] / small_costs[i],
                            Unit::number,
                            {.description = "about 1"}});
  }
  return measurements;
}

}  // namespace

void run_hotkey(const BenchContext& bench) {
  bench.run_comparison("hotkey: 50 contenders for one key, LOCK BLOCK against spinning on SET NX",
                       {ServerKind::holdfast, ServerKind::redis, ServerKind::valkey},
                       std::bind_front(measure_hotkey, bench));
}

void run_handoff(const BenchContext& bench) {
  bench.run_comparison("handoff: from an expiry to the waiter's grant", {ServerKind::holdfast},
                       std::bind_front(measure_handoff, bench));
}

void run_contention_scaling(const BenchContext& bench) {
  bench.run_comparison("crowd: server CPU per operation on one key, including system time",
                       {ServerKind::holdfast}, std::bind_front(measure_contention_scaling, bench));
}

}  // namespace holdfast::bench
