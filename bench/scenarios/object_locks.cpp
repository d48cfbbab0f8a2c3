// Locks that scripts keep in a hash or a sorted set, as lock libraries do. Every server receives
// the same requests.
#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

// In every script, KEYS[1] is the lock, ARGV[1] the owner, and ARGV[2] the TTL in milliseconds or,
// in a release, the channel of the lock's waiters. Success is a reply of 1.
struct LockScripts {
  const char* prologue = "";
  const char* acquire;
  const char* renew;
  const char* release;
};

// The hash has one field, which maps the owner to its hold count.
constexpr LockScripts reentrant_scripts{.acquire = R"(
local is_free = redis.call('exists', KEYS[1]) == 0
if not is_free and redis.call('hexists', KEYS[1], ARGV[1]) == 0 then return 0 end
local hold_count = redis.call('hincrby', KEYS[1], ARGV[1], 1)
redis.call('pexpire', KEYS[1], ARGV[2])
return hold_count)",
                                        .renew = R"(
if redis.call('hexists', KEYS[1], ARGV[1]) == 0 then return 0 end
return redis.call('pexpire', KEYS[1], ARGV[2]))",
                                        .release = R"(
if redis.call('hexists', KEYS[1], ARGV[1]) == 0 then return 0 end
local hold_count = redis.call('hincrby', KEYS[1], ARGV[1], -1)
if hold_count == 0 then
  redis.call('del', KEYS[1])
  redis.call('publish', ARGV[2], 'released')
end
return hold_count + 1)"};

// Each member is a holder, and its score is its deadline in milliseconds by TIME.
constexpr LockScripts sorted_scripts{.prologue = R"(
local time = redis.call('time')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('zremrangebyscore', KEYS[1], '-inf', now))",
                                     .acquire = R"(
if redis.call('zcard', KEYS[1]) > 0 then return 0 end
redis.call('zadd', KEYS[1], now + ARGV[2], ARGV[1])
return redis.call('pexpireat', KEYS[1], now + ARGV[2]))",
                                     .renew = R"(
local old_deadline = redis.call('zscore', KEYS[1], ARGV[1])
if not old_deadline then return 0 end
local deadline = math.max(now + ARGV[2], old_deadline + 1)
redis.call('zadd', KEYS[1], deadline, ARGV[1])
return redis.call('pexpireat', KEYS[1], deadline))",
                                     .release = R"(
return redis.call('zrem', KEYS[1], ARGV[1]))"};

// Runs the commands once, so that one-time costs are not measured.
LockCommands load_lock_scripts(Server& server, const LockScripts& scripts) {
  const auto make_script_step = [&](const char* body, const char* last_argument) {
    return make_step({"EVALSHA", load_script(server, std::string(scripts.prologue) + body), "1",
                      key_pattern, owner_pattern, last_argument},
                     reply_one);
  };
  LockCommands commands{make_script_step(scripts.acquire, short_ttl_ms),
                        make_script_step(scripts.renew, short_ttl_ms),
                        make_script_step(scripts.release, "waiters:########")};
  run_steps(server, commands.make_cycle());
  return commands;
}

void compare_lock_cycles(const BenchContext& bench, std::string_view name,
                         const LockScripts& scripts) {
  for (const Persistence persistence : {Persistence::sync_always, Persistence::off}) {
    for (const size_t pipeline_depth : {48, 1}) {
      Target target;
      if (persistence == Persistence::sync_always) target.min_speedup = pipeline_depth == 1 ? 1 : 2;
      const auto title = std::format("{}: acquire, renew, release by script, {}; pipeline {}", name,
                                     describe_persistence(persistence), pipeline_depth);
      const auto trial = [&](const Program& program) {
        Server server(program, persistence);
        const Workload workload{load_lock_scripts(server, scripts).make_cycle(),
                                bench.get_key_count(), IdOrder::random, pipeline_depth};
        WorkloadResult result = run_workload(server, workload, bench.duration);
        server.control().call_and_expect({"DBSIZE"}, reply_zero);
        return make_load_measurements(std::move(result), target);
      };
      bench.run_comparison(title, {ServerKind::holdfast, ServerKind::redis}, trial);
    }
  }
}

}  // namespace

void run_reentrant(const BenchContext& bench) {
  compare_lock_cycles(bench, "reentrant", reentrant_scripts);
}

void run_sorted(const BenchContext& bench) { compare_lock_cycles(bench, "sorted", sorted_scripts); }

void run_script_renew(const BenchContext& bench) {
  const auto title =
      std::format("script-renew: HEXISTS and PEXPIRE by script among {} locks, {}; pipeline 48",
                  bench.get_key_count(), describe_persistence(Persistence::off));
  const auto trial = [&](const Program& program) {
    Server server(program);
    const LockCommands commands = load_lock_scripts(server, reentrant_scripts);
    run_workload(server, {{commands.lock}, bench.get_key_count(), IdOrder::sweep});
    wait_for_file_writes(server);
    const double written_before = get_process_written_bytes(server.pid());
    Measurements measurements = make_load_measurements(
        run_workload(server, {{commands.renew}, bench.get_key_count()}, bench.duration),
        {.min_speedup = 2.5});
    if (program.is_holdfast_build()) {
      measurements.push_back({"written to files",
                              get_process_written_bytes(server.pid()) - written_before,
                              Unit::bytes,
                              {.description = "only the store clock"}});
    }
    return measurements;
  };
  bench.run_comparison(title, {ServerKind::holdfast, ServerKind::redis}, trial);
}

}  // namespace holdfast::bench
