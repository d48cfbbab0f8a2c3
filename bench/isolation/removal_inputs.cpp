// Many leases or large objects that end together, and the compaction of large objects.
#include "bench/isolation/datasets.hpp"

namespace holdfast::bench::isolation {
namespace {

constexpr size_t large_object_count = 3;

void wait_until_leases_end(InputRun& run) {
  run.wait_until("the leases to end", [&] { return run.get_input_lease_count() == 0; });
}

// Grants `lease_count` leases with one deadline, and measures the time from then until all have
// been removed. The first TTL is an estimate of the time that the grants take. If it is too short,
// the attempt is repeated with a longer one.
void measure_common_expiry(InputRun& run, size_t lease_count, Seconds ttl, Requests grants,
                           const std::function<StringList(size_t, std::string)>& make_grant) {
  while (true) {
    const auto start_time = Clock::now();
    const auto deadline = start_time + ttl;
    grants.make_command = [&](size_t index) {
      const auto remaining = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      return make_grant(index, std::to_string(std::max(remaining, 1ms).count()));
    };
    run.run_setup(grants);
    if (run.get_input_lease_count() == lease_count) {
      run.wait_for(deadline - Clock::now());
      break;
    }
    ttl = 1.5 * std::max<Seconds>(ttl, Clock::now() - start_time);
    wait_until_leases_end(run);
  }
  run.start_timer();
  wait_until_leases_end(run);
  run.stop_timer();
}

void run_lease_expiry(InputRun& run) {
  const size_t count = run.scale(1'000'000);
  measure_common_expiry(
      run, count, count * 1us + 100ms,
      {.count = count / 1000, .expected_prefix = "*1000\r\n", .pipeline_depth = 16},
      [](size_t index, const std::string& ttl_ms) {
        return make_mlock({index * 1000, 1000}, "owner", ttl_ms);
      });
}

// A key has a maximum number of holders, so a larger size uses more keys.
void run_shared_expiry(InputRun& run) {
  const size_t count = run.scale(limits::max_holders_per_key);
  measure_common_expiry(run, count, count * 3us + 100ms,
                        {.count = count, .expected_prefix = ":", .pipeline_depth = 1000},
                        [](size_t index, const std::string& ttl_ms) {
                          return make_shared_lock(
                              "shared" + std::to_string(index / limits::max_holders_per_key), index,
                              ttl_ms);
                        });
}

void run_shared_revocation(InputRun& run) {
  const size_t key_count = run.scale(1);
  const size_t holder_count = run.scale_down(limits::max_holders_per_key);
  const auto make_key = [](size_t index) { return "shared" + std::to_string(index); };
  run.run_setup(
      {key_count * holder_count,
       [&](size_t index) { return make_shared_lock(make_key(index / holder_count), index); }, ":"});
  run.measure_requests(
      run.open_clients(1),
      {key_count, [=](size_t index) { return StringList{"REVOKE", make_key(index), "NOW"}; },
       std::format(":{}\r\n", holder_count)});
}

void run_purge(InputRun& run) {
  const size_t count = run.scale(100'000);
  create_leases(run, count);
  run.measure_requests(run.open_clients(1), repeat_command(1, {"PURGE", "MATCH", "k*", "FORCE"},
                                                           std::format(":{}\r\n", count)));
}

void run_object_deletion(InputRun& run) {
  const size_t count = run.scale(large_object_count);
  create_objects(run, "ZADD", count);
  StringList command = {"DEL"};
  for (size_t index = 0; index < count; ++index)
    command.push_back("object" + std::to_string(index));
  run.measure_requests(run.open_clients(1),
                       repeat_command(1, command, std::format(":{}\r\n", count)));
}

void run_object_expiry(InputRun& run) {
  const size_t count = run.scale(large_object_count);
  create_objects(run, "ZADD", count);
  if (run.get_statistic("objects") != count)
    throw_error("the setup did not create {} objects", count);
  run.run_setup(
      {count,
       [](size_t index) { return StringList{"PEXPIRE", "object" + std::to_string(index), "50"}; },
       ":1\r\n"});
  run.wait_for(50ms);
  run.start_timer();
  run.wait_until("the objects to expire", [&] { return run.get_statistic("objects") == 0; });
  run.stop_timer();
}

// Each MLOCK adds 1 MB to the journal.
void run_object_compaction(InputRun& run) {
  create_objects(run, "ZADD", run.scale(large_object_count));
  const size_t initial_count = run.get_statistic("journal_compactions");
  size_t request_index = 0;
  run.start_timer();
  run.wait_until("a compaction", [&] {
    run.control().call_and_expect(make_labelled_mlock({0, 1000}, request_index++), "*1000<any>");
    return run.get_statistic("journal_compactions") > initial_count;
  });
  run.stop_timer();
}

}  // namespace

Inputs make_removal_inputs() {
  constexpr size_t gib = 1024 * limits::mib;
  return {
      {.name = "lease-expiry", .run = run_lease_expiry, .max_memory_bytes = gib},
      {.name = "shared-expiry", .run = run_shared_expiry, .max_memory_bytes = gib},
      {.name = "shared-revoke", .run = run_shared_revocation, .max_memory_bytes = gib},
      {.name = "purge", .run = run_purge},
      {.name = "object-delete", .run = run_object_deletion, .max_memory_bytes = gib},
      {.name = "object-expiry", .run = run_object_expiry, .max_memory_bytes = gib},
      {.name = "object-compaction", .run = run_object_compaction, .max_memory_bytes = gib},
  };
}

}  // namespace holdfast::bench::isolation
