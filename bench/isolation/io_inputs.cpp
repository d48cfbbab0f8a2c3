// A disk that stalls or fills up, and a log output that blocks.
#include <array>
#include <fstream>

#include <poll.h>

#include "bench/isolation/datasets.hpp"
#include "tests/support/faults/disk_control.hpp"

namespace holdfast::bench::isolation {
namespace {

// Longer than the holder's TTL, so that a stall that blocks renewals also ends its lease.
constexpr Seconds min_stall_duration = 1200ms;

// During the stall one client waits for a long lease, and another repeatedly acquires and releases
// 100 short ones, which adds 100 KB to the journal each time.
void run_disk_stall(const char* function_name, bool is_always_full_length, InputRun& run) {
  const fs::path& control_directory = run.fixture().disk_control_directory();
  ClientGroup& long_client = run.open_clients(1);
  ClientGroup& client = run.open_clients(1);
  // The first grant with a longer TTL waits for a sync of the bound on TTLs.
  run.control().call_and_expect({"LOCK", "before", "owner", "PX", dataset_ttl_ms}, reply_token);
  std::ofstream(control_directory / function_name).flush();
  long_client.submit(repeat_command(1, {"LOCK", "long", "owner", "EX", "1800"}, ":"));
  const auto make_grant = [](size_t index) {
    return index % 2 == 0 ? make_labelled_mlock({0, 100}, index)
                          : append_keys({"MUNLOCK", "owner"}, {0, 100});
  };
  client.submit({.count = 2 * run.scale_down(2000),
                 .make_command = make_grant,
                 .expected_prefix = "*100\r\n",
                 .pipeline_depth = 16});
  run.wait_until(
      std::format("a call of {}", function_name),
      [&] { return fs::exists(control_directory / "blocked"); }, 20s);

  Seconds full_duration = run.scale(3000) * 1ms;
  if (is_always_full_length) full_duration = std::max(full_duration, min_stall_duration);
  const Seconds duration =
      is_always_full_length ? full_duration : std::min(full_duration, run.input_duration());
  run.start_timer();
  run.wait_for(duration);
  run.stop_timer(duration / full_duration);
  run.add_note(std::format("{} of {} changes answered before the stall ended",
                           client.statistics().success_count, client.statistics().expected_count));
  fs::remove(control_directory / function_name);
  run.wait_until("the replies after the stall",
                 [&] { return client.get_progress() >= 1 && long_client.get_progress() >= 1; });
  run.report_refusals(client.statistics());
  if (client.statistics().closed_count + long_client.statistics().closed_count != 0) {
    run.add_note("a granting client was disconnected");
  }
  run.wait_until(
      "a grant after the stall",
      [&] { return run.control().call({"LOCK", "after", "owner", "EX", "1800"}).starts_with(':'); },
      10s);
}

// Sets the size of the disk so that `free_bytes` remain.
void set_free_disk_space(InputRun& run, size_t free_bytes) {
  const fs::path new_file = run.fixture().disk_control_directory() / "capacity.new";
  std::ofstream(new_file).flush();
  fs::resize_file(new_file,
                  test::get_allocated_bytes(run.fixture().server().directory()) + free_bytes);
  fs::rename(new_file, new_file.parent_path() / "capacity");
}

// Grants `initial_count` leases, leaves `free_bytes` on the disk, and grants more until the server
// refuses. Measures the time from the first release until a grant succeeds again.
void measure_full_disk_recovery(InputRun& run, size_t initial_count, size_t free_bytes) {
  const size_t batch_size = std::max<size_t>(run.scale(100), 100);
  const std::string owner(36, 'o');
  const auto get_keys = [=](size_t index) {
    return KeyRange{index * batch_size, batch_size, "lock:"};
  };
  size_t batch_count = initial_count / batch_size;
  run.run_setup(
      {batch_count, [&](size_t index) { return make_mlock(get_keys(index), owner); }, "*"});
  set_free_disk_space(run, free_bytes);
  std::string reply;
  do {
    reply = run.control().call(make_mlock(get_keys(batch_count++), owner));
  } while (reply.starts_with('*'));
  if (!reply.starts_with("-OOM") || !reply.contains("disk")) {
    throw_error("expected an OOM error that names the disk, got {:?}", reply);
  }
  run.add_note(std::format("the disk was full at {} leases", run.get_input_lease_count()));

  run.start_timer();
  run.run_setup({batch_count,
                 [&](size_t index) { return append_keys({"MUNLOCK", owner}, get_keys(index)); },
                 "*"});
  if (run.get_input_lease_count() != 0) throw_error("leases remain after all were released");
  run.wait_until(
      "a grant after the releases",
      [&] { return run.control().call({"LOCK", "after", "owner"}).starts_with(':'); }, 10s);
  run.stop_timer();
}

// Each forced release writes a log line. The server may delay or refuse them while the pipe is
// full, but must answer them all once it is read.
void run_blocked_log(InputRun& run) {
  const int pipe = run.fixture().log_pipe();
  const size_t count = std::max<size_t>(run.scale(1000), 1000);
  create_leases(run, count);
  ClientGroup& client = run.open_clients(1);
  run.start_timer();
  client.submit(
      {count, [](size_t index) { return StringList{"REVOKE", "k" + std::to_string(index), "NOW"}; },
       ":1\r\n"});
  const auto is_pipe_full = [&] {
    pollfd writable{pipe, POLLOUT};
    return check_syscall(::poll(&writable, 1, 0), "poll the log pipe") == 0;
  };
  run.wait_until("the log pipe to fill", is_pipe_full, 20s);
  run.wait_for(min_stall_duration);
  run.add_note(std::format("{} of {} forced releases answered while the pipe was full",
                           client.statistics().success_count, count));
  run.measure_until_done([&] {
    std::array<char, 65536> bytes;
    while (read(pipe, bytes.data(), bytes.size()) > 0) {
    }
    return client.get_progress();
  });
  run.report_refusals(client.statistics());
}

Input make_disk_input(const char* name, std::function<void(InputRun&)> run) {
  return {.name = name, .run = std::move(run), .fixture = Fixture::disk_faults};
}

}  // namespace

Inputs make_io_inputs() {
  return {
      make_disk_input("stalled-pwrite", std::bind_front(run_disk_stall, "pwrite", true)),
      make_disk_input("stalled-fallocate", std::bind_front(run_disk_stall, "fallocate", false)),
      make_disk_input("stalled-fdatasync", std::bind_front(run_disk_stall, "fdatasync", false)),
      make_disk_input("full-disk",
                      [](InputRun& run) { measure_full_disk_recovery(run, run.scale(51'000), 0); }),
      make_disk_input(
          "full-journal",
          [](InputRun& run) { measure_full_disk_recovery(run, 0, run.scale(16 * limits::mib)); }),
      {.name = "blocked-log", .run = run_blocked_log, .fixture = Fixture::log_pipe},
  };
}

}  // namespace holdfast::bench::isolation
