// Expensive commands, sent in a transaction, in a pipeline, or by many connections at once.
#include "bench/isolation/datasets.hpp"

namespace holdfast::bench::isolation {
namespace {

// Creates the keys that a command needs, and returns one request with that command.
using PrepareFunction = Requests (*)(InputRun&);

Requests prepare_keys(InputRun& run) {
  create_leases(run, run.scale_down(100'000));
  return repeat_command(1, {"KEYS", "*:none"}, "*0\r\n");
}

// Each match backtracks at every offset of the key.
Requests prepare_glob_backtracking(InputRun& run) {
  const std::string prefix(limits::max_key_bytes - 8, 'a');
  run.control().call_and_expect(make_mlock({0, run.scale_down(100), prefix}), "*<token><any>");
  return repeat_command(1, {"KEYS", '*' + std::string(prefix.size() / 2, 'a') + 'b'}, "*0\r\n");
}

// Only an error can end the script, so no other reply is expected.
Requests prepare_endless_script(InputRun& /*run*/) {
  return repeat_command(1, {"EVAL", "while true do end", "0"}, "-");
}

Requests prepare_relabelling(InputRun& run) {
  const KeyRange keys{0, run.scale_down(9000)};
  run.control().call_and_expect(make_mlock(keys), "*<token><any>");
  return {1, [keys](size_t index) { return make_labelled_mlock(keys, index); },
          std::format("*{}\r\n", keys.count)};
}

Requests prepare_lockinfo(InputRun& run) {
  create_shared_holders(run);
  return repeat_command(1, {"LOCKINFO", "shared"}, "*");
}

Requests prepare_hgetall(InputRun& run) {
  create_objects(run, "HSET", 1);
  return repeat_command(1, {"HGETALL", "object0"},
                        std::format("*{}\r\n", 2 * get_member_count(run)));
}

// The weight changes, so that each command rewrites every score.
Requests prepare_zinterstore(InputRun& run) {
  create_objects(run, "ZADD", 2);
  const auto make_command = [](size_t index) -> StringList {
    return {"ZINTERSTORE", "result",  "2", "object0",
            "object1",     "WEIGHTS", "1", std::to_string(index)};
  };
  return {1, make_command, std::format(":{}\r\n", get_member_count(run))};
}

Requests prepare_lrem(InputRun& run) {
  create_objects(run, "RPUSH", 1);
  return repeat_command(1, {"LREM", "object0", "0", "none"}, ":0\r\n");
}

// A 70 KB request with a 10 MB reply.
Requests prepare_mget(InputRun& run) {
  run.control().call_and_expect(
      {"SET", "k", std::string(limits::max_owner_bytes, 'v'), "PX", dataset_ttl_ms}, reply_ok);
  StringList command(run.scale_down(limits::max_request_arguments), "k");
  command[0] = "MGET";
  return repeat_command(1, command, std::format("*{}\r\n", command.size() - 1));
}

// A request of 4 MB, which is nearly the maximum.
Requests prepare_large_request(InputRun& run) {
  StringList command(run.scale_down(1000), std::string(4000, 'k'));
  command[0] = "MISLOCKED";
  return repeat_command(1, command, std::format("*{}\r\n", command.size() - 1));
}

Requests prepare_islocked(InputRun& /*run*/) {
  return repeat_command(1, {"ISLOCKED", "k"}, ":0\r\n");
}

enum class Batching : uint8_t { pipeline, transaction };

// If `connection_count` is 0, one connection sends the commands and their count scales. Otherwise
// each connection sends `command_count` commands and the connection count scales.
Input make_command_input(const char* name, PrepareFunction prepare, Batching batching,
                         size_t command_count, size_t pool_bytes, size_t connection_count = 0) {
  const auto send_commands = [=](InputRun& run) {
    Requests requests = prepare(run);
    requests.count =
        connection_count == 0 ? run.scale(command_count) : run.scale_down(command_count);
    requests.is_transaction = batching == Batching::transaction;
    run.measure_requests(run.open_clients(run.get_connection_count()), std::move(requests));
  };
  return {name, send_commands, pool_bytes, connection_count};
}

// The clients read nothing until the server has stopped producing replies.
void run_slow_readers(InputRun& run) {
  Requests requests = prepare_hgetall(run);
  requests.count = 20;
  ClientGroup& readers = run.open_clients(run.get_connection_count());
  readers.set_reading(false);
  run.start_timer();
  readers.submit(std::move(requests));
  const size_t initial_output_bytes = run.get_statistic("total_net_output_bytes");
  Seconds busy_time{};
  do {
    const Seconds cpu_before = run.fixture().server().get_cpu_time();
    run.wait_for(100ms);
    busy_time = run.fixture().server().get_cpu_time() - cpu_before;
  } while (busy_time > 10ms && !run.is_time_over());
  run.stop_timer();
  if (run.get_statistic("total_net_output_bytes") < initial_output_bytes + get_member_count(run)) {
    throw_error("the server sent no reply to the slow readers");
  }
  if (busy_time > 10ms) run.add_note("the server was still busy");
  run.add_note(std::format("{} clients connected", run.get_statistic("connected_clients")));
}

}  // namespace

Inputs make_command_inputs() {
  using enum Batching;
  return {
      make_command_input("exec-keys", prepare_keys, transaction, 1000, buffer_pool_bytes),
      // Each MLOCK is 99 KB.
      make_command_input("exec-relabel", prepare_relabelling, transaction, 26, buffer_pool_bytes),
      make_command_input("exec-hgetall", prepare_hgetall, transaction, 100, buffer_pool_bytes),
      make_command_input("exec-zinterstore", prepare_zinterstore, transaction, 100,
                         buffer_pool_bytes),
      make_command_input("pipeline-scripts", prepare_endless_script, pipeline, 64,
                         script_pool_bytes),
      make_command_input("pipeline-lockinfo", prepare_lockinfo, pipeline, 20, buffer_pool_bytes),
      make_command_input("pipeline-relabel", prepare_relabelling, pipeline, 26, buffer_pool_bytes),
      make_command_input("pipeline-hgetall", prepare_hgetall, pipeline, 20, buffer_pool_bytes),
      make_command_input("pipeline-zinterstore", prepare_zinterstore, pipeline, 10, 0),
      make_command_input("pipeline-lrem", prepare_lrem, pipeline, 100, 0),
      make_command_input("pipeline-mget", prepare_mget, pipeline, 10, buffer_pool_bytes),

      make_command_input("pipeline-glob", prepare_glob_backtracking, pipeline, 1,
                         buffer_pool_bytes),
      make_command_input("parallel-scripts", prepare_endless_script, pipeline, 1, script_pool_bytes,
                         30),
      make_command_input("parallel-exec", prepare_keys, transaction, 1000, buffer_pool_bytes, 20),
      make_command_input("parallel-zinterstore", prepare_zinterstore, pipeline, 1, 0, 10),
      make_command_input("parallel-large-requests", prepare_large_request, pipeline, 1,
                         buffer_pool_bytes, 20),
      make_command_input("parallel-long-exec", prepare_islocked, transaction,
                         limits::max_multi_commands, buffer_pool_bytes, 3),
      {"slow-readers", run_slow_readers, 2 * buffer_pool_bytes, 20},
  };
}

}  // namespace holdfast::bench::isolation
