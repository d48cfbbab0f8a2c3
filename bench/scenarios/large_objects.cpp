// Server CPU per operation on one large object of each type.
#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

constexpr size_t members_per_request = 100;
constexpr const char* member_pattern = "holder-########";
constexpr const char* member_reply = "$15\r\nholder-<any>\r\n";
constexpr const char* score_reply = "$<token>\r\n<token>\r\n";

// In `line`, M is the member of the current id.
Step make_object_step(std::string_view line, std::string_view expected) {
  StringList command = split(line, " ");
  std::ranges::replace(command, "M", member_pattern);
  return make_step(std::move(command), expected);
}

// The member of each id has the score id + 1 in the sorted set, and the value 1 in the hash.
void fill_objects(Server& server, size_t object_size) {
  for (size_t first_id = 0; first_id < object_size; first_id += members_per_request) {
    StringList hash{"HSET", "hash"};
    StringList set{"SADD", "set"};
    StringList sorted_set{"ZADD", "sorted"};
    StringList list{"RPUSH", "list"};
    for (size_t id = first_id; id < first_id + members_per_request; ++id) {
      const std::string member = make_command(make_step({member_pattern}, ""), id).front();
      hash.insert(hash.end(), {member, "1"});
      set.push_back(member);
      sorted_set.insert(sorted_set.end(), {std::to_string(id + 1), member});
      list.push_back(member);
    }
    for (const StringList& command : {hash, set, sorted_set, list}) {
      server.control().call_and_expect(command, reply_token);
    }
  }
}

void check_object_sizes(Server& server, size_t object_size) {
  for (const char* line : {"HLEN hash", "SCARD set", "ZCARD sorted", "LLEN list"}) {
    server.control().call_and_expect(split(line, " "), std::format(":{}\r\n", object_size));
  }
}

std::vector<Steps> make_read_rows(size_t object_size) {
  const size_t middle = object_size / 2;
  const std::string one_member = make_array_reply(1, member_reply);
  return {
      {make_object_step("HGET hash M", "$1\r\n1\r\n")},
      {make_object_step("SISMEMBER set M", reply_one)},
      {make_object_step("ZSCORE sorted M", score_reply)},
      {make_object_step(std::format("ZCOUNT sorted 1 {}", middle), std::format(":{}\r\n", middle))},
      {make_object_step(std::format("ZRANGE sorted {0} {0}", middle), one_member)},
      {make_object_step(std::format("ZRANGEBYSCORE sorted {} +inf LIMIT 0 1", middle), one_member)},
      {make_object_step("LINDEX list 0", member_reply)},
      {make_object_step(std::format("LINDEX list {}", middle), member_reply)},
  };
}

// Every step changes its object, and every row restores the member count.
std::vector<Steps> make_write_rows() {
  return {
      {make_object_step("HINCRBY hash M 1", reply_token)},
      {make_object_step("HDEL hash M", reply_one), make_object_step("HSET hash M 1", reply_one)},
      {make_object_step("SREM set M", reply_one), make_object_step("SADD set M", reply_one)},
      {make_object_step("ZINCRBY sorted 100 M", score_reply)},
      {make_object_step("ZREM sorted M", reply_one),
       make_object_step("ZADD sorted 5000 M", reply_one)},
      {make_object_step("LREM list 1 M", reply_one), make_object_step("RPUSH list M", reply_token)},
      {make_object_step("RPUSH list M", reply_token), make_object_step("LPOP list", member_reply)},
  };
}

std::string format_row_name(const Steps& steps) {
  StringList lines;
  for (Step step : steps) {
    std::ranges::replace(step.command, member_pattern, "MEMBER");
    lines.push_back(join(step.command, " "));
  }
  return join(lines, ", ");
}

void compare_object_operations(const BenchContext& bench, std::string_view kind,
                               Persistence persistence, size_t object_size,
                               const std::vector<Steps>& rows) {
  const auto title =
      std::format("objects: server CPU per {} on an object of {} members, {}; pipeline 48", kind,
                  object_size, describe_persistence(persistence));
  const auto trial = [&](const Program& program) {
    Server server(program, persistence);
    fill_objects(server, object_size);
    Measurements measurements;
    for (const Steps& steps : rows) {
      const WorkloadResult result = run_workload(server, {steps, object_size}, bench.duration / 3);
      measurements.push_back({format_row_name(steps),
                              result.get_cpu_per_operation().count(),
                              Unit::time,
                              {.description = "about 1× or more"}});
    }
    check_object_sizes(server, object_size);
    return measurements;
  };
  bench.run_comparison(title, {ServerKind::holdfast, ServerKind::redis}, trial);
}

}  // namespace

void run_objects(const BenchContext& bench) {
  const size_t object_size = bench.scale_count(10'000);
  compare_object_operations(bench, "read", Persistence::off, object_size,
                            make_read_rows(object_size));
  compare_object_operations(bench, "write", Persistence::sync_always, object_size,
                            make_write_rows());
}

}  // namespace holdfast::bench
