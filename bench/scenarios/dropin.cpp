#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

// Both servers receive identical requests, those that a Redis lock library sends.
void compare_dropin(const BenchContext& bench, std::string_view command_names, double min_speedup,
                    const std::function<LockCommands(Server&)>& make_commands) {
  const auto title = std::format("dropin: {}; pipeline 48", command_names);
  bench.run_comparison(
      title, {ServerKind::holdfast, ServerKind::redis},
      [&](const Program& program) -> Measurements {
        Server server(program);
        const LockCommands commands = make_commands(server);
        const bool needs_delex = commands.unlock.command[0] == "DELEX";
        if (needs_delex && program.is_peer() &&
            select_fastest_commands(server).unlock.command[0] != "DELEX") {
          return {};  // This Redis version lacks DELEX, so its column stays empty.
        }
        run_steps(server, commands.make_cycle());
        return make_load_measurements(
            run_workload(server, {commands.make_cycle(), bench.get_key_count()}, bench.duration),
            {min_speedup});
      });
}

}  // namespace

void run_dropin(const BenchContext& bench) {
  compare_dropin(bench, "SET NX PX, SET IFEQ PX, DELEX IFEQ", 3.5,
                 [](Server&) { return make_conditional_commands(); });
  compare_dropin(bench, "SET NX PX, EVALSHA to renew, EVALSHA to release", 2.5,
                 [](Server& server) { return make_scripted_commands(server); });
}

}  // namespace holdfast::bench
