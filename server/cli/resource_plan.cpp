#include "server/cli/resource_plan.hpp"

#include <algorithm>
#include <bit>
#include <format>

#include "server/base/saturating.hpp"
#include "server/store/store.hpp"

namespace holdfast {
namespace {

using limits::kib;
using limits::mib;

// The code, the empty shards and the allocator's own data; and the log output's queues.
constexpr std::size_t program_bytes =
    15 * mib + limits::max_log_queue_bytes + limits::max_audit_queue_bytes;
// The free space that --max-memory does not count, the cached pages and one prepared huge page.
constexpr std::size_t free_page_bytes =
    Store::shard_count * limits::uncounted_free_bytes_per_shard + limits::max_cached_page_bytes +
    2 * mib;
constexpr std::size_t memory_per_default_thread = 128 * mib;
constexpr std::size_t min_default_clients = 128;
constexpr std::size_t min_keyspace_bytes = 8 * mib;

// Rounds down to whole MiB.
std::size_t compute_share(std::size_t bytes, std::size_t min_bytes, std::size_t max_bytes) {
  return std::clamp(bytes / mib * mib, min_bytes, max_bytes);
}

std::size_t add_headroom(std::size_t max_memory) {
  return max_memory + limits::get_memory_headroom(max_memory);
}

// Address space that is mapped but mostly not resident: the libraries, the reserve, and for each
// thread a stack and the metadata of its arena.
std::size_t get_mapping_overhead(const ResourceLimits& system_limits, std::size_t worker_count) {
  constexpr std::size_t library_bytes = 16 * mib;
  constexpr std::size_t other_thread_count = 8;
  return library_bytes + limits::memory_reserve_bytes + worker_count * 4 * mib +
         (worker_count + other_thread_count) * system_limits.thread_stack_bytes;
}

void plan_threads(const ResourceLimits& system_limits, const ResourceRequest& request,
                  ResourcePlan& plan) {
  ResourceLimit threads = system_limits.cpu_count;
  threads.lower_to(max_thread_count, "the highest --threads");
  for (const ResourceLimit* memory : {&system_limits.resident_bytes, &system_limits.mapped_bytes}) {
    threads.lower_to(std::max<std::size_t>(memory->amount / memory_per_default_thread, 1),
                     memory->source);
  }
  plan.threads = request.threads.value_or(threads.amount);
  plan.threads_source = request.threads ? "--threads" : threads.source;
}

// Gives each shared pool its minimum and a fraction of `extra_bytes`. Returns how much they can
// use.
std::size_t plan_shared_pools(std::size_t extra_bytes, const ResourceRequest& request,
                              ResourcePlan& plan) {
  std::size_t total_bytes = 0;
  // The process can use `factor` times the size of the pool.
  const auto plan_pool = [&](std::size_t divisor, std::size_t factor, std::size_t min_bytes,
                             std::size_t max_bytes) {
    const std::size_t bytes =
        compute_share(min_bytes + extra_bytes / divisor / factor, min_bytes, max_bytes);
    total_bytes += factor * bytes;
    return bytes;
  };
  MemoryBudget& budget = plan.budget;
  // An interpreter also has the sources of its scripts and one reply.
  budget.script_memory_bytes = plan_pool(5, 3 * plan.threads, limits::min_script_memory_bytes,
                                         limits::max_script_memory_bytes);
  budget.queued_message_bytes =
      plan_pool(16, 1, limits::min_queued_message_bytes, limits::max_queued_message_bytes);
  // Large replies can take the pool to twice its size.
  budget.pooled_buffer_bytes =
      plan_pool(5, 2, limits::min_pooled_buffer_bytes, limits::max_pooled_buffer_bytes);
  // The backlog has a headroom and is copied as it grows, and once more for a request to etcd.
  if (request.has_journal || request.has_etcd) {
    budget.log_backlog_bytes = plan_pool(6, request.has_etcd ? 4 : 3, limits::min_log_backlog_bytes,
                                         limits::max_log_backlog_bytes);
  }
  return total_bytes;
}

// Returns how much the connections can use. Their minimum may exceed `connection_bytes`.
std::size_t plan_connections(std::size_t connection_bytes, const ResourceRequest& request,
                             ResourcePlan& plan) {
  MemoryBudget& budget = plan.budget;
  // A connection's state apart from its buffers, most of which is OpenSSL's.
  const std::size_t connection_state_bytes = (request.has_tls ? 56 : 4) * kib;
  const std::size_t fitting_clients =
      connection_bytes / (limits::min_reserved_buffer_bytes + connection_state_bytes);
  plan.max_clients = request.max_clients.value_or(
      std::clamp(fitting_clients, min_default_clients, default_max_clients));
  // Buffers grow in powers of two.
  budget.reserved_buffer_bytes =
      std::clamp(std::bit_floor(subtract_saturating(connection_bytes / plan.max_clients,
                                                    connection_state_bytes)),
                 limits::min_reserved_buffer_bytes, limits::reserved_buffer_bytes);
  return plan.max_clients * (budget.reserved_buffer_bytes + connection_state_bytes);
}

}  // namespace

ResourcePlan plan_resources(const ResourceLimits& system_limits, const ResourceRequest& request) {
  ResourcePlan plan;
  plan_threads(system_limits, request, plan);

  // With TLS each worker has a thread for handshakes.
  const std::size_t mapping_overhead =
      get_mapping_overhead(system_limits, plan.threads * (request.has_tls ? 2 : 1));
  const bool is_mapping_limited =
      subtract_saturating(system_limits.mapped_bytes.amount, mapping_overhead) <
      system_limits.resident_bytes.amount;
  const ResourceLimit& limit =
      is_mapping_limited ? system_limits.mapped_bytes : system_limits.resident_bytes;
  plan.budget.limit_bytes = limit.amount;
  plan.budget.limit_source = limit.source;
  const std::string limit_text =
      std::format("the memory limit of {} MiB ({})", limit.amount / mib, limit.source);

  const std::size_t base_bytes = program_bytes + (is_mapping_limited ? mapping_overhead : 0);
  const std::size_t fixed_bytes = base_bytes + free_page_bytes + limits::max_cached_script_bytes +
                                  (request.has_journal ? limits::max_marker_ring_bytes : 0);
  const std::size_t divisible_bytes = subtract_saturating(limit.amount, fixed_bytes);
  // An explicit --max-clients does not take memory from the keyspace, whose keys may be stored.
  const std::size_t min_pool_bytes =
      plan_shared_pools(0, request, plan) + plan_connections(0, {.has_tls = request.has_tls}, plan);
  // The pools keep an eighth, so that a large keyspace does not leave them at their minimums.
  const std::size_t keyspace_bytes =
      subtract_saturating(divisible_bytes, std::max(min_pool_bytes, divisible_bytes / 8));
  const std::size_t highest_max_memory = compute_share(
      subtract_saturating(keyspace_bytes, limits::get_memory_headroom(keyspace_bytes)),
      min_keyspace_bytes, limits::max_keyspace_bytes);

  plan.max_memory =
      std::min(highest_max_memory,
               request.max_memory.value_or(compute_share(divisible_bytes / 2, min_keyspace_bytes,
                                                         limits::default_max_memory)));
  if (request.max_memory > plan.max_memory) {
    plan.warnings.push_back(
        std::format("--max-memory of {} MiB does not fit in {}, so it is lowered to {} MiB; raise "
                    "that limit to keep more keys",
                    *request.max_memory / mib, limit_text, plan.max_memory / mib));
  }
  // A replay needs none of the other pools, and a store above --max-memory can only shrink.
  plan.budget.max_restored_bytes = std::max(
      subtract_saturating(limit.amount, base_bytes + free_page_bytes), 2 * min_keyspace_bytes);

  const std::size_t pool_bytes =
      subtract_saturating(divisible_bytes, add_headroom(plan.max_memory));
  const std::size_t shared_bytes =
      plan_shared_pools(subtract_saturating(pool_bytes, min_pool_bytes), request, plan);
  plan.total_bytes = fixed_bytes + add_headroom(plan.max_memory) + shared_bytes +
                     plan_connections(subtract_saturating(pool_bytes, shared_bytes), request, plan);
  if (plan.total_bytes > limit.amount) {
    plan.warnings.push_back(
        std::format("with {} thread{} and {} clients the server can use up to {} MiB under load, "
                    "which exceeds {}; raise that limit{}",
                    plan.threads, plan.threads == 1 ? "" : "s", plan.max_clients,
                    plan.total_bytes / mib + 1, limit_text,
                    plan.threads > 1 || plan.max_clients > min_default_clients
                        ? ", or lower --threads or --max-clients"
                        : ""));
  }
  return plan;
}

std::string describe_plan(const ResourcePlan& plan) {
  const MemoryBudget& budget = plan.budget;
  return std::format(
      "memory limit {} MiB ({}): --max-memory {} MiB, --max-clients {} with {} KiB each, buffer "
      "pool {} MiB, messages {} MiB, scripts {} MiB a thread; --threads {} ({})",
      budget.limit_bytes / mib, budget.limit_source, plan.max_memory / mib, plan.max_clients,
      budget.reserved_buffer_bytes / kib, budget.pooled_buffer_bytes / mib,
      budget.queued_message_bytes / mib, budget.script_memory_bytes / mib, plan.threads,
      plan.threads_source);
}

}  // namespace holdfast
