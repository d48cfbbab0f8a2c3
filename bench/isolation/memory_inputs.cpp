// Inputs that exhaust or fragment memory.
#include "bench/isolation/datasets.hpp"

namespace holdfast::bench::isolation {
namespace {

// Requests at least `min_megabytes` of leases, and checks that the excess is refused with OOM.
void exhaust_memory(InputRun& run, size_t min_megabytes, const std::optional<Endpoint>& endpoint) {
  ClientGroup& client = run.open_clients(1, endpoint);
  const auto make_grant = [](size_t index) {
    return make_mlock({index * 1000, 1000, "tenant:"}, std::string(1000, 'o'));
  };
  run.start_timer();
  run.send_and_wait(client,
                    {std::max(min_megabytes, run.scale(min_megabytes)), make_grant, "*1000\r\n"});
  run.stop_timer();
  const GroupStatistics& statistics = client.statistics();
  run.report_refusals(statistics);
  if (statistics.success_count == 0 || statistics.closed_count != 0 ||
      !statistics.first_error.starts_with("OOM")) {
    throw_error("expected grants and then OOM, got {} grants, {} closed connections and error {:?}",
                statistics.success_count, statistics.closed_count, statistics.first_error);
  }
}

void run_process_limit(InputRun& run) {
  exhaust_memory(run, 300, std::nullopt);
  run.add_note(std::format("--max-memory is {} MiB", run.get_statistic("maxmemory") / limits::mib));
}

// The other user's 4 MB would not fit in what a full keyspace leaves after a refused MLOCK.
void run_memory_quota(InputRun& run) {
  exhaust_memory(run, 100, run.fixture().get_tenant_endpoint());
  run.control().call_and_expect(make_mlock({0, 4000}, std::string(1000, 'o')), "*4000<any>");
}

// Each burst grants 20 MiB of leases with one owner size and then releases 39 of every 40, so the
// remaining leases are spread over the pages of every size.
void run_fragmentation(InputRun& run) {
  constexpr size_t short_count = 780;
  constexpr size_t batch_size = 800;
  ClientGroup& client = run.open_clients(1);
  GroupStatistics total;
  constexpr size_t stated_burst_count = 16;
  const size_t burst_count = run.scale(stated_burst_count);
  size_t burst_index = 0;
  run.start_timer();
  for (size_t first_key = 0; burst_index < burst_count; ++burst_index) {
    if (burst_index >= stated_burst_count && run.is_time_over()) break;
    const std::string owner(32 + burst_index * 16 % 992, 'o');
    const size_t batch_count = run.scale_down(20 * limits::mib) / (owner.size() + 64) / batch_size;
    const auto get_keys = [=](size_t batch_index, bool is_long) {
      const size_t first_index = first_key + batch_index * batch_size;
      return is_long ? KeyRange{first_index + short_count, batch_size - short_count}
                     : KeyRange{first_index, short_count};
    };
    run.send_and_wait(client, {2 * batch_count,
                               [=](size_t index) {
                                 return make_mlock(get_keys(index / 2, index % 2 == 1), owner);
                               },
                               "*"});
    const GroupStatistics grants = client.statistics();
    if (burst_index == 0 && grants.success_count != grants.expected_count) {
      throw_error("the first burst was refused: {}", grants.first_error);
    }
    total.expected_count += grants.expected_count;
    total.refusal_count += grants.expected_count - grants.success_count;
    if (total.first_error.empty()) total.first_error = grants.first_error;
    run.run_setup(
        {batch_count,
         [=](size_t index) { return append_keys({"MUNLOCK", owner}, get_keys(index, false)); },
         "*"});
    first_key += batch_count * batch_size;
  }
  run.stop_timer(static_cast<double>(burst_index) / static_cast<double>(burst_count));
  run.report_refusals(total);
  run.add_note(
      std::format("used_memory is {} MiB", run.get_statistic("used_memory") / limits::mib));
}

}  // namespace

Inputs make_memory_inputs() {
  return {
      {.name = "address-space-limit",
       .run = run_process_limit,
       .max_memory_bytes = 250 * limits::mib,
       .process_limit = "--as"},
      {.name = "data-limit",
       .run = run_process_limit,
       .max_memory_bytes = 250 * limits::mib,
       .process_limit = "--data"},
      {.name = "fragmentation", .run = run_fragmentation, .max_memory_bytes = 32 * limits::mib},
      {.name = "memory-quota",
       .run = run_memory_quota,
       .max_memory_bytes = 64 * limits::mib,
       .fixture = Fixture::tenant,
       .options = {"--user-quota", "tenant:memory=16mb"}},
  };
}

}  // namespace holdfast::bench::isolation
