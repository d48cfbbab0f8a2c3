// Measures server CPU for every command against Redis, varying one condition at a time.
#include <array>
#include <thread>

#include "bench/scenarios/matrix_coverage.hpp"
#include "bench/scenarios/matrix_jobs.hpp"
#include "bench/scenarios/matrix_object_jobs.hpp"
#include "bench/scenarios/matrix_report.hpp"
#include "bench/scenarios/matrix_wrappers.hpp"
#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

enum class Transport : uint8_t { tcp, unix_socket, tls };

struct Variation {
  const char* name;
  int protocol = 2;
  Transport transport = Transport::tcp;
  ExecutionMode mode = ExecutionMode::direct;
  size_t initial_lease_count = 10;
  size_t key_bytes = 16;
  size_t connection_count = 8;
  int thread_count = 1;
};

constexpr auto variations = std::to_array<Variation>({
    {.name = "base"},
    {.name = "resp3", .protocol = 3},
    {.name = "unix", .transport = Transport::unix_socket},
    {.name = "tls", .transport = Transport::tls},
    {.name = "multi", .mode = ExecutionMode::multi},
    {.name = "script", .mode = ExecutionMode::script},
    {.name = "10m-leases", .initial_lease_count = 10'000'000},
    {.name = "1k-keys", .key_bytes = 1024},
    {.name = "1-conn", .connection_count = 1},
    {.name = "5k-conns", .connection_count = 5000},
    {.name = "2-threads", .thread_count = 2},
});

constexpr size_t passes_per_write = 16;
constexpr size_t writes_in_flight = 50;

// One server and its connections, set up for one variation.
class ServerFixture {
 public:
  ServerFixture(const Program& program, const Variation& variation)
      : variation_(variation), server_(apply_cpu_affinity(program), make_options(program)) {}

  Server& server() { return server_; }

  void prepare(const MatrixKeys& keys) {
    Workload grants{{keys.make_persistent_lock()}, variation_.initial_lease_count, IdOrder::sweep};
    grants.pipeline_depth = 256;  // Reduces the number of syncs.
    run_workload(server_, grants);
    run_steps(server_, make_persistent_objects(StepBuilder(keys)));
    // Redis rehashes incrementally on reads. Finish that now, so that no timed command includes it.
    run_workload(server_, {{make_step({"EXISTS", keys.persistent_key}, reply_one)},
                           grants.id_count / 3,
                           IdOrder::sweep});
    Endpoint endpoint =
        variation_.transport == Transport::tls ? tls_.endpoint() : server_.endpoint();
    if (variation_.transport == Transport::unix_socket) endpoint.unix_socket = get_socket_path();
    endpoint.handshake_command = {"HELLO", std::to_string(variation_.protocol)};
    while (pool_.size() < variation_.connection_count) pool_.emplace_back(endpoint);
  }

  Batch make_batch(const MatrixJob& job) {
    const Steps& steps = server_.program().is_peer() && !job.redis_steps.empty()
                             ? job.redis_steps
                             : job.holdfast_steps;
    if (variation_.mode == ExecutionMode::multi) return Batch(wrap_in_multi(steps));
    return Batch(variation_.mode == ExecutionMode::script ? wrap_in_script(steps, server_) : steps);
  }

  // Connections are used round-robin, so that a round stays short even with thousands of them.
  Seconds measure_cpu_per_pass(const MatrixJob& job, const Batch& batch, Seconds duration) {
    const size_t active_connection_count =
        job.is_slow ? 1 : std::min(pool_.size(), writes_in_flight);
    std::vector<size_t> ids(job.is_slow ? 1 : passes_per_write);
    // In a job with several steps, the last releases what an earlier one acquires.
    const bool changes_keys = job.holdfast_steps.size() > 1;
    const Seconds cpu_before = read_cpu_after_sleep();
    const auto deadline = Clock::now() + duration;
    size_t pass_count = 0;
    do {
      for (size_t i = 0; i < active_connection_count; ++i) {
        // Two connections must not acquire the same key, but they may use the same persistent
        // lease.
        for (size_t& id : ids) {
          id =
              changes_keys ? ++last_unique_id_ : random_.next_below(variation_.initial_lease_count);
        }
        batch.send(pool_[(next_connection_ + i) % pool_.size()], ids);
      }
      for (size_t i = 0; i < active_connection_count; ++i) {
        batch.expect_replies(pool_[next_connection_++ % pool_.size()], ids.size());
      }
      pass_count += active_connection_count * ids.size();
    } while (Clock::now() < deadline);
    return (read_cpu_after_sleep() - cpu_before) / static_cast<double>(pass_count);
  }

 private:
  fs::path get_socket_path() const { return socket_directory_.path() / "socket"; }

  Program apply_cpu_affinity(Program program) const {
    if (variation_.thread_count > 1) program.cpu = all_cpus;
    return program;
  }

  StringList make_options(const Program& program) const {
    StringList arguments = variation_.transport == Transport::tls
                               ? tls_.make_options(program)
                               : program.make_max_clients_options(variation_.connection_count +
                                                                  Workload{}.connection_count);
    arguments.insert(arguments.end(), {program.is_peer() ? "--io-threads" : "--threads",
                                       std::to_string(variation_.thread_count)});
    if (variation_.transport == Transport::unix_socket) {
      arguments.insert(arguments.end(), {"--unixsocket", get_socket_path()});
    }
    return arguments;
  }

  // The kernel updates another process's CPU clock when that process goes to sleep.
  Seconds read_cpu_after_sleep() const {
    std::this_thread::sleep_for(300us);
    return server_.get_cpu_time();
  }

  Variation variation_;
  TlsPort tls_;
  TemporaryDirectory socket_directory_;
  Server server_;
  std::vector<Connection> pool_;
  size_t next_connection_ = 0;
  size_t last_unique_id_ = 0;
  RandomIdGenerator random_;
};

// Runs the jobs of one variation alternately on Holdfast and Redis.
class PairedRun {
 public:
  PairedRun(const BenchContext& bench, const std::vector<Program>& programs,
            const Variation& variation)
      : bench_(bench),
        variation_(variation),
        fixtures_{ServerFixture(programs[0], variation), ServerFixture(programs[1], variation)},
        keys_(variation.key_bytes, fixtures_[0].server(), fixtures_[1].server()) {}

  void check_jobs() {
    const std::vector<MatrixJob> jobs = make_matrix_jobs(keys_);
    check_command_coverage(fixtures_[0].server(), jobs);
    for (const std::string& command : bench_.matrix_commands) {
      const auto uses_command = [&](const MatrixJob& job) { return job.uses_command(command); };
      if (std::ranges::none_of(jobs, uses_command)) {
        throw_error("--commands: no matrix row uses {:?}", command);
      }
    }
  }

  void run(MatrixCosts& costs) {
    for (ServerFixture& fixture : fixtures_) fixture.prepare(keys_);
    const StringList& requested = bench_.matrix_commands;
    for (const MatrixJob& job : make_matrix_jobs(keys_)) {
      const auto is_used = [&](const std::string& command) { return job.uses_command(command); };
      if (job.max_mode < variation_.mode) continue;
      if (requested.empty() || std::ranges::any_of(requested, is_used)) {
        costs.push_back(measure_job(job));
      }
    }
  }

 private:
  MatrixCost measure_job(const MatrixJob& job) {
    const Seconds round_duration = bench_.quick ? 0ms : 20ms;
    const std::array batches{fixtures_[0].make_batch(job), fixtures_[1].make_batch(job)};
    std::array<Latencies, 2> samples;
    // A scan of millions of leases is slow enough that one sample suffices.
    const auto deadline = Clock::now() + 500ms;
    for (int round = 0; round < bench_.round_count && (round == 0 || Clock::now() < deadline);
         ++round) {
      for (size_t index = 0; index < fixtures_.size(); ++index) {
        try {
          samples[index].add(
              fixtures_[index].measure_cpu_per_pass(job, batches[index], round_duration));
        } catch (const std::exception& error) {
          throw_error("{}, {}, {}: {}", fixtures_[index].server().program().name, variation_.name,
                      job.format_name(), error.what());
        }
      }
    }
    return {job.format_name(), variation_.name, samples[0].get_quantile(0.5),
            samples[1].get_quantile(0.5)};
  }

  const BenchContext& bench_;
  Variation variation_;
  std::array<ServerFixture, 2> fixtures_;
  MatrixKeys keys_;
};

}  // namespace

StringList get_matrix_variation_names() {
  StringList names;
  for (const Variation& variation : variations) names.emplace_back(variation.name);
  return names;
}

void run_matrix(const BenchContext& bench) {
  const std::vector<Program> programs = bench.begin_scenario(
      "matrix: server CPU for every command, against the closest Redis equivalent",
      {ServerKind::holdfast, ServerKind::redis});
  if (programs.size() < 2) {
    throw_error("this scenario requires both Holdfast and Redis 8.4 or later");
  }
  std::print(
      "The base is RESP2 over TCP, 10 leases, 16-byte keys, one thread, and 8 connections that\n"
      "each send {} passes through a row's commands at a time. Rounds last 20 ms.\n",
      passes_per_write);
  PairedRun(bench, programs, variations[0]).check_jobs();

  const StringList& requested = bench.matrix_variations;
  StringList names;
  MatrixCosts costs;
  for (Variation variation : variations) {
    const bool is_base = names.empty();
    if (!is_base && !requested.empty() && !std::ranges::contains(requested, variation.name)) {
      continue;
    }
    if (variation.initial_lease_count > 1000) {
      variation.initial_lease_count = bench.scale_count(variation.initial_lease_count);
    }
    if (variation.connection_count > 1000) {
      variation.connection_count = bench.scale_count(variation.connection_count);
    }
    names.emplace_back(variation.name);
    PairedRun(bench, programs, variation).run(costs);
  }
  print_speedups(costs, names);
  print_worst_cells(costs);
  print_scaling(costs);
}

}  // namespace holdfast::bench
