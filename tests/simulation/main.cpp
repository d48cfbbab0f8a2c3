// holdfast-simulate SEED prints that seed's trace. With COUNT it runs that many seeds.
#include <csignal>
#include <format>
#include <print>

#include <sys/prctl.h>
#include <unistd.h>

#include "server/base/logging.hpp"
#include "server/base/text.hpp"
#include "server/commands/command_table.hpp"
#include "tests/simulation/simulation.hpp"

namespace holdfast::simulation {
namespace {

// A run of at least this many seeds must produce each required event, or else the simulation has
// lost coverage.
constexpr std::uint64_t min_seeds_for_coverage = 300;
// clang-format off
constexpr auto required_events = std::to_array<std::string_view>({
    "shared lock overlap", "semaphore overlap", "takeover", "renewal of revoked lease rejected",
    "waiter granted in FIFO order", "wait timeout", "queue position inherited", "granted",
    "released", "expired", "revoked", "EXEC", "EVAL", "EVALSHA", "NOSCRIPT",
    "request loss enabled", "reply lost", "delayed duplicate request", "request retried",
    "client disconnected", "closed with command in flight", "reply deferred until commit",
    "start: clean_stop", "start: crash", "start: power_loss", "start: lost_store", "start: recovered",
    "killed during sync", "refusal justified", "wait justified", "killed during disk operation",
    "disk error", "OOM", "compaction step", "renewal across restart", "short lease lost",
    "grace period observed", "grace period resumed", "paused", "partitioned from etcd",
    "etcd request delayed", "leadership lost", "timed-out write still in flight",
    "became unavailable", "stopped while active", "checkpoint written", "frame split", "READONLY",
    "TRYAGAIN this node", "grace placeholder observed", "lost lease voided", "crash loop",
    "failover loop", "lease extended by recovery", "age checked across restart",
    "shortened key restored", "shortened lease restored", "idle store checked", "key with waiters replaced", "transaction in a script",
    "store deleted", "store deleted with reboot", "other directory", "other directory with reboot",
    "running copy restored", "running copy restored with reboot", "stopped copy restored",
    "stopped copy restored with reboot", "copy in other directory",
    "copy in other directory with reboot", "tail corrupted", "tail corrupted with reboot",
    "tail zeroed", "tail zeroed with reboot", "copy refused beside the original",
    "exited after its store was deleted", "start interrupted after a storage fault",
    "started with --recover", "waited as a refusal said", "returned to the named directory",
    "original files put back", "reentrant granted", "read_write granted", "sorted granted",
    "permits granted", "object lock held after a restart", "resent release found its marker",
    "object request refused in a grace period", "transaction refused: limit",
    "transaction refused: memory", "message published", "committed", "watched key changed",
    "watched key unchanged", "element delivered to a waiter", "value read after a restart",
    "wall clock stepped forward", "wall clock stepped back",
    "deadline by TIME checked across a restart"});
// clang-format on

// A violated invariant in the server aborts. The signal handler prints this to identify the seed.
std::string crash_report;

void install_crash_handler() {
  for (const int signal : {SIGABRT, SIGSEGV}) {
    std::signal(signal, [](int /*signal*/) {
      std::ignore = ::write(STDOUT_FILENO, crash_report.data(), crash_report.size());
      std::_Exit(EXIT_FAILURE);
    });
  }
}

std::string trace_seed(std::uint64_t seed, std::optional<std::string>& violation) {
  EventCounts unused;
  crash_report = std::format("seed {} crashed; trace:\n", seed);
  violation = simulate(seed, unused, &crash_report);
  return crash_report.substr(crash_report.find('\n') + 1);
}

bool print_trace(std::uint64_t seed) {
  std::optional<std::string> violation;
  const std::string trace = trace_seed(seed, violation);
  std::print("{}seed {}: {}\n", trace, seed, violation.value_or("no invariant was violated"));
  return !violation;
}

bool check_event_coverage(const EventCounts& event_counts) {
  std::vector<std::string> missing(required_events.begin(), required_events.end());
  for (const Command& command : get_command_registry().commands()) {
    if (command.has(flag::reads | flag::writes)) missing.push_back(to_upper(command.name));
  }
  std::erase_if(missing, [&](const std::string& event) { return event_counts.contains(event); });
  for (const std::string& event : missing) std::print("required event did not occur: {}\n", event);
  return missing.empty();
}

bool run_seeds(std::uint64_t first_seed, std::uint64_t count) {
  std::optional<std::string> violation;
  const std::string first_trace = trace_seed(first_seed, violation);
  EventCounts event_counts;
  for (std::uint64_t seed = first_seed; seed - first_seed < count; ++seed) {
    crash_report = std::format("seed {} crashed\n", seed);
    if (!simulate(seed, event_counts)) continue;
    if (print_trace(seed)) {
      std::print("nondeterministic: the first run of this seed violated an invariant\n");
    }
    return false;
  }
  if (trace_seed(first_seed, violation) != first_trace) {
    std::print("seed {} is nondeterministic\n", first_seed);
    return false;
  }
  for (const auto& [event, occurrences] : event_counts) {
    std::print("{:>12}  {}\n", occurrences, event);
  }
  std::print("seeds {} to {} violated no invariant\n", first_seed, first_seed + count - 1);
  return count < min_seeds_for_coverage || check_event_coverage(event_counts);
}

}  // namespace
}  // namespace holdfast::simulation

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  namespace simulation = holdfast::simulation;
  const std::int64_t first_seed = argc > 1 ? holdfast::parse_integer(argv[1]).value_or(-1) : -1;
  const std::int64_t count = argc > 2 ? holdfast::parse_integer(argv[2]).value_or(0) : 1;
  if (first_seed < 0 || count < 1 || argc > 3) {
    std::print(stderr, "Usage: holdfast-simulate SEED [COUNT]\n");
    return 2;
  }

  holdfast::logging::disable();
  // Each simulated start would otherwise make the kernel zero a huge page.
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  simulation::install_crash_handler();
  const bool passed =
      argc == 2 ? simulation::print_trace(first_seed) : simulation::run_seeds(first_seed, count);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
