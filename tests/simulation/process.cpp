#include "tests/simulation/process.hpp"

#include <system_error>

#include "server/script/engine.hpp"
#include "tests/simulation/simulated_transport.hpp"
#include "tests/support/simulated_disk.hpp"

namespace holdfast::simulation {
namespace {

// Creating a Lua state costs as much as a whole seed, so the engines of terminated processes are
// reused.
std::vector<std::unique_ptr<ScriptEngine>>& get_engine_pool() {
  static std::vector<std::unique_ptr<ScriptEngine>> engines;
  return engines;
}

std::unique_ptr<ScriptEngine> acquire_script_engine(std::size_t thread_count) {
  if (get_engine_pool().empty()) return make_script_engine(thread_count);
  std::unique_ptr<ScriptEngine> engine = std::move(get_engine_pool().back());
  get_engine_pool().pop_back();
  engine->flush();
  return engine;
}

}  // namespace

// With a random wall clock offset, only the log can keep tokens increasing.
Process::ProcessClock::ProcessClock(Simulator& owner, const std::string& host_name)
    : simulator(owner),
      origin(simulator.now() - 1ms - simulator.draw_up_to(5s)),
      wall_origin(1'800'000'000s) {
  const Time offset = simulator.draw_up_to(60s);
  WallClocks& clocks = simulator.wall_clocks;
  if (clocks.is_continuous) clocks.offsets.try_emplace(host_name, clocks.has_faults ? offset : 0us);
  wall_origin += clocks.is_continuous ? origin + clocks.offsets[host_name] : offset;
}

Process::Process(Simulator& simulator, History& history, std::string name, std::string cluster_name)
    : simulator_(simulator),
      history_(history),
      name_(std::move(name)),
      clock_(simulator, name_),
      max_lag_(simulator.one_of<Time>({20us, 2ms, max_scheduling_lag})),
      loops_{SimulatedEventLoop(simulator, *this), SimulatedEventLoop(simulator, *this)},
      core_(clock_, queues_, queues_,
            {.default_ttl = default_ttl,
             .max_memory = 1024 * limits::mib,
             .threads = worker_count,
             .cluster_name = std::move(cluster_name)},
            std::to_string(simulator.draw()), acquire_script_engine(worker_count)) {
  if (simulator.one_in(5)) {
    history.record_disruption(simulator.now());
    sweep_lag_ = 2s;
  }
}

Process::~Process() { get_engine_pool().push_back(std::move(core_.scripts)); }

void Process::schedule(Time delay, std::function<void()> work) {
  simulator_.schedule(delay, [self = shared_from_this(), this, work = std::move(work)]() mutable {
    if (!is_alive_) return;
    if (simulator_.now() < paused_until_) {
      return schedule(paused_until_ - simulator_.now() + draw_lag(), std::move(work));
    }
    try {
      work();
    } catch (const test::ProcessKilled&) {
      // The failure must be ordered after the replies that this event has already sent.
      simulator_.advance_instant();
      if (is_alive_) {
        simulator_.record_event(name_, "killed during disk operation");
        // After a torn write, the next run skips every token that the lost frame may contain.
        history_.allow_token_skip();
      }
      terminate();
    } catch (const std::system_error&) {
      simulator_.advance_instant();
      on_disk_error();
      terminate();
    }
  });
}

void Process::block_for(Time time) {
  simulator_.run_for(time);
  if (!is_alive_) throw test::ProcessKilled();
}

void Process::pause(Time time) {
  simulator_.record_event(name_, "paused");
  history_.record_disruption(simulator_.now());
  paused_until_ = std::max(paused_until_, simulator_.now() + time);
  record_stall({simulator_.now(), paused_until_});
}

void Process::step_wall_clock(Time step) {
  simulator_.record_event(name_,
                          step > 0us ? "wall clock stepped forward" : "wall clock stepped back");
  history_.record_disruption(simulator_.now());
  simulator_.wall_clocks.offsets[name_] += step;
  clock_.wall_origin += step;
  history_.clock_steps.push_back({simulator_.now(), step > 0us});
  allow_tokens_from_clock();
}

void Process::allow_tokens_from_clock() {
  const Time wall_time = std::chrono::ceil<Time>(clock_.wall_time().time_since_epoch());
  history_.max_first_token =
      std::max(history_.max_first_token, static_cast<std::uint64_t>(wall_time.count()));
}

void Process::begin_run(ServerRun& run) {
  run_ = &run;
  run.serving.start = simulator_.now();
  // A lease whose expiry is logged late can still be recovered, so a lagging sweep is a stall.
  record_stall({simulator_.now(), sweep_lag_ > 0us ? Time::max() : paused_until_});
}

void Process::record_stall(TimeRange range) {
  if (run_ != nullptr) run_->stalls.push_back(range);
}

void Process::terminate() {
  if (!std::exchange(is_alive_, false)) return;
  history_.record_disruption(simulator_.now());
  serving_ = false;
  for (const std::shared_ptr<SimulatedConnection>& connection : connections_) {
    if (!connection->is_closed()) connection->close();
  }
  on_termination();
}

CommitListener Process::make_commit_listener() {
  return [this] { queues_.notify_commit(); };
}

void Process::begin_serving() {
  serving_ = true;
  for (SimulatedEventLoop& loop : loops_) {
    // The only timer that a worker creates in its constructor is that of the sweep.
    loop.extra_timer_lag = sweep_lag_;
    workers_.emplace_back(state_, queues_, workers_.size(),
                          simulator_.one_of<std::size_t>({1, Worker::default_sweep_budget}));
    loop.extra_timer_lag = {};
  }
}

void Process::end_serving() {
  queues_.stop_workers();
  // This is the equivalent of joining the workers' threads.
  queues_.run_with_workers_paused([] {});
  serving_ = false;
}

Time Process::draw_lag() { return simulator_.draw_up_to(simulator_.one_in(4) ? max_lag_ : 20us); }

Time Process::get_time_until(Instant instant) const {
  return instant.time_since_epoch() + clock_.origin - simulator_.now();
}

void Process::accept(const std::shared_ptr<SimulatedConnection>& connection) {
  connections_.push_back(connection);
  const ClientId id = connections_.size();
  const std::size_t index = queues_.get_worker_index(id);
  workers_[index].accept(
      std::make_unique<SimulatedTransport>(simulator_, loops_[index], connection), id, "simulated");
}

}  // namespace holdfast::simulation
