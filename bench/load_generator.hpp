#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/server.hpp"
#include "bench/steps.hpp"

namespace holdfast::bench {

enum class IdOrder : uint8_t {
  random,  // Random ids until the duration elapses. Connections use disjoint sets of ids.
  sweep,   // Each id exactly once.
};

// Each connection runs all `steps` for one id, then for the next id. It sends `pipeline_depth`
// requests in one write, and sends the next batch when all their replies have arrived.
struct Workload {
  Steps steps;
  size_t id_count = 1;
  IdOrder order = IdOrder::random;
  size_t pipeline_depth = 48;
  size_t connection_count = 50;
  size_t first_id = 0;
  std::optional<Clock::time_point> expiry_time;
  std::optional<Endpoint> endpoint;  // Overrides the server's default endpoint.
};

class Latencies {
 public:
  Latencies() = default;
  explicit Latencies(size_t capacity) { samples_.reserve(capacity); }
  void add(Seconds latency) { samples_.push_back(latency); }
  Seconds get_quantile(double fraction);

 private:
  std::vector<Seconds> samples_;
};

struct WorkloadResult {
  double operation_count = 0;
  Latencies latencies;  // Measured from the write of a batch to its last reply.
  Seconds elapsed{};
  Seconds server_cpu{};
  Seconds generator_cpu{};

  double get_rate() const { return operation_count / elapsed.count(); }
  Seconds get_cpu_per_operation() const { return server_cpu / operation_count; }
};

constexpr Seconds sweep_timeout = 10min;

// Runs `workloads` concurrently until `duration` elapses or a sweep ends. Throws on any unexpected
// reply.
std::vector<WorkloadResult> run_workloads(const Server& server,
                                          const std::vector<Workload>& workloads,
                                          Seconds duration = sweep_timeout);
WorkloadResult run_workload(const Server& server, const Workload& workload,
                            Seconds duration = sweep_timeout);

}  // namespace holdfast::bench
