#pragma once

#include "bench/lock_commands.hpp"
#include "bench/report.hpp"

namespace holdfast::bench {

// The servers of the cycle, renew, fill and single scenarios.
constexpr std::initializer_list<ServerKind> all_kinds = {ServerKind::holdfast,
                                                         ServerKind::reference, ServerKind::redis,
                                                         ServerKind::valkey, ServerKind::baseline};

// Limits the requests in flight, so that latency reflects server pauses and not queueing.
inline Workload make_light_workload(Workload workload) {
  workload.pipeline_depth = 16;
  workload.connection_count = 4;
  return workload;
}

// throughput.cpp
void wait_for_file_writes(const Server& server);
Workload prepare_renewal_workload(const BenchContext& bench, Server& server);
void run_cycle(const BenchContext& bench);
void run_renew(const BenchContext& bench);
void run_fill(const BenchContext& bench);
void run_single(const BenchContext& bench);
void run_tls(const BenchContext& bench);
void run_mtouch(const BenchContext& bench);

// pauses.cpp
void run_idle(const BenchContext& bench);
void run_connections(const BenchContext& bench);
void run_pauses(const BenchContext& bench);
void run_status(const BenchContext& bench);

// redis_benchmark.cpp
void run_redis_benchmark(const BenchContext& bench);

// durability.cpp
void run_durable(const BenchContext& bench);
void run_restart(const BenchContext& bench);
void run_stall(const BenchContext& bench);

// contention.cpp
void run_hotkey(const BenchContext& bench);
void run_handoff(const BenchContext& bench);
void run_contention_scaling(const BenchContext& bench);

// dropin.cpp
void run_dropin(const BenchContext& bench);

// object_locks.cpp
void run_reentrant(const BenchContext& bench);
void run_sorted(const BenchContext& bench);
void run_script_renew(const BenchContext& bench);

// large_objects.cpp
void run_objects(const BenchContext& bench);

// overheads.cpp
void run_features(const BenchContext& bench);
void run_guarded(const BenchContext& bench);

// cluster.cpp
void run_cluster(const BenchContext& bench);
void run_failover(const BenchContext& bench);
void run_etcd_growth(const BenchContext& bench);

// isolation.cpp
StringList get_isolation_input_names();
void run_isolation(const BenchContext& bench);

// tls_handshake.cpp
void run_tls_handshake(const BenchContext& bench);

// matrix.cpp
StringList get_matrix_variation_names();
void run_matrix(const BenchContext& bench);

// soak.cpp
void run_soak(const BenchContext& bench);

}  // namespace holdfast::bench
