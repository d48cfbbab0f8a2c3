#include "tests/simulation/scratch_workload.hpp"

#include <format>

#include "server/script/digest.hpp"

namespace holdfast::simulation {
namespace {

// In the commands, K is the key.
struct ScratchCase {
  const char* setup;
  const char* command;
  const char* expected_reply;
};

constexpr const char* string_setup = "SET K 10";
constexpr const char* expiry_setup = "SET K 10 EXAT 4000000000";
constexpr const char* hash_setup = "HSET K a 1 b 2";
constexpr const char* set_setup = "SADD K a";
constexpr const char* sorted_setup = "ZADD K 1 c 2 b 3 a";
constexpr const char* list_setup = "RPUSH K a b a";

constexpr auto scratch_cases = std::to_array<ScratchCase>({
    {string_setup, "INCR K", "11"},
    {string_setup, "INCRBY K 4", "14"},
    {string_setup, "DECR K", "9"},
    {string_setup, "DECRBY K 4", "6"},
    {string_setup, "SETEX K 100 x", "OK"},
    {string_setup, "PSETEX K 100 x", "OK"},
    {string_setup, "GETSET K x", "10"},
    {string_setup, "GETEX K PX 100", "10"},
    {string_setup, "GETDEL K", "10"},
    {string_setup, "SUBSTR K 1 1", "0"},
    {string_setup, "STRLEN K", "2"},
    {string_setup, "EXPIREAT K 4000000000", "1"},
    {hash_setup, "PEXPIREAT K 1", "1"},
    {expiry_setup, "EXPIRETIME K", "4000000000"},
    {expiry_setup, "PEXPIRETIME K", "4000000000000"},
    {hash_setup, "TYPE K", "hash"},
    {hash_setup, "HMSET K b 3 c 4", "OK"},
    {hash_setup, "HSETNX K c 3", "1"},
    {hash_setup, "HINCRBY K a 5", "6"},
    {hash_setup, "HGET K b", "2"},
    {hash_setup, "HMGET K b c", "[2, nil]"},
    {hash_setup, "HEXISTS K a", "1"},
    {hash_setup, "HLEN K", "2"},
    {hash_setup, "HVALS K", "[1, 2]"},
    {hash_setup, "HGETALL K", "[a, 1, b, 2]"},
    {set_setup, "SISMEMBER K a", "1"},
    {set_setup, "SMISMEMBER K a b", "[1, 0]"},
    {set_setup, "SCARD K", "1"},
    {sorted_setup, "ZINCRBY K 2.5 c", "3.5"},
    {sorted_setup, "ZSCORE K b", "2"},
    {sorted_setup, "ZMSCORE K a d", "[3, nil]"},
    {sorted_setup, "ZCARD K", "3"},
    {sorted_setup, "ZCOUNT K (1 +inf", "2"},
    {sorted_setup, "ZRANK K a", "2"},
    {sorted_setup, "ZREVRANK K a", "0"},
    {sorted_setup, "ZREVRANGE K 0 1", "[a, b]"},
    {sorted_setup, "ZRANGEBYSCORE K 2 3", "[b, a]"},
    {sorted_setup, "ZREVRANGEBYSCORE K 2 1", "[b, c]"},
    {sorted_setup, "ZREMRANGEBYSCORE K -inf 2", "2"},
    {sorted_setup, "ZREMRANGEBYRANK K 1 1", "1"},
    {sorted_setup, "ZINTER 2 K K", "[c, b, a]"},
    {sorted_setup, "ZINTERSTORE K 2 K K WEIGHTS 1 2", "3"},
    {list_setup, "LINDEX K 1", "b"},
    {list_setup, "LLEN K", "3"},
    {list_setup, "RPOP K 2", "[a, b]"},
    {list_setup, "BRPOP K 0", "[K, a]"},
});

constexpr const char* dump_script = R"(--dump
local readers = {hash = {'hgetall'}, set = {'smembers'}, list = {'lrange', 0, -1},
                 zset = {'zrange', 0, -1, 'withscores'}}
local reader = readers[redis.call('type', KEYS[1]).ok] or {'get'}
return redis.call(reader[1], KEYS[1], unpack(reader, 2)))";

Call make_dump_call(const std::string& key) {
  return {.arguments = {"EVAL_RO", dump_script, "1", key}};
}

}  // namespace

Request ScratchWorkload::generate_request(std::size_t /*client_index*/) {
  return acknowledged_values_.empty() || simulator_.one_in(2) ? generate_write() : generate_read();
}

// The transaction begins with DEL, so that each of its executions leaves the same value.
Request ScratchWorkload::generate_write() {
  constexpr std::size_t command_index = 2;
  const ScratchCase& scratch = scratch_cases.at(simulator_.draw_below(scratch_cases.size()));
  const std::string key = std::format("scratch:{}", key_count_++);
  std::vector<Call> calls = parse_calls({"DEL K", scratch.setup, scratch.command, "PERSIST K"});
  for (Call& call : calls) std::ranges::replace(call.arguments, "K", key);
  calls.push_back(make_dump_call(key));
  const auto record_execution = [this, key, scratch](const Execution& execution) {
    if (execution.reply == nullptr) return;
    Reply reply = (*execution.reply)[command_index];
    for (Reply& element : reply.elements) {
      if (element.text == key) element.text = "K";
    }
    if (reply != scratch.expected_reply) {
      throw InvariantViolation(std::format("expected {}", scratch.expected_reply));
    }
    acknowledged_values_.push_back(
        {key, execution.reply->elements.back().to_string(), execution.end});
  };
  return {.calls = std::move(calls),
          .transaction = Request::Transaction::multi,
          .on_execution = record_execution};
}

Request ScratchWorkload::generate_read() {
  const AcknowledgedValue expected =
      acknowledged_values_[simulator_.draw_below(acknowledged_values_.size())];
  const auto check_execution = [this, expected](const Execution& execution) {
    if (execution.reply == nullptr) return;
    if (*execution.reply != expected.value) {
      throw InvariantViolation("expected the acknowledged value " + expected.value);
    }
    if (history_.timeline.has_restart({expected.time, execution.start})) {
      simulator_.count_event("value read after a restart");
    }
  };
  // This fails with NOSCRIPT until the current server process has received the script's text.
  static const std::string digest{script::Digest::compute(dump_script).text()};
  const Call by_digest{.arguments = {"EVALSHA_RO", digest, "1", expected.key}};
  return {.calls = {key_count_ % 3 == 0 ? by_digest : make_dump_call(expected.key)},
          .on_execution = check_execution};
}

}  // namespace holdfast::simulation
