#include "bench/scenarios/soak_load.hpp"

#include <array>
#include <numeric>

namespace holdfast::bench {
namespace {

constexpr const char* second_owner = "########-second";

Step use_second_owner(Step step) {
  step.command[2] = second_owner;
  return step;
}

Steps make_two_holder_steps(const LockCommands& commands, const StringList& mode) {
  const Step lock = append_arguments(commands.lock, mode);
  return {lock, use_second_owner(lock), commands.renew, commands.unlock,
          use_second_owner(commands.unlock)};
}

Steps make_two_key_steps(const std::string& key) {
  const auto step = [&](const char* name, std::string_view element_reply) {
    return make_step({name, owner_pattern, "KEYS", "2", key, key + "+"},
                     make_array_reply(2, element_reply));
  };
  return {step("MLOCK", reply_token), step("MTOUCH", reply_one), step("MUNLOCK", reply_one)};
}

}  // namespace

MixedLoad::MixedLoad(Server& server) : server_(server), pattern_subscriber_(server.endpoint()) {
  pattern_subscriber_.call_and_expect({"PSUBSCRIBE", "__keyspace@0__:queued:*"},
                                      "<any>psubscribe<any>:1\r\n");
}

void MixedLoad::set_key_bytes(size_t key_bytes) {
  key_ = std::format("{:->{}}", id_placeholder, key_bytes);
  const LeaseParameters parameters{short_ttl_ms, key_};
  const LockCommands native = make_native_commands(parameters);
  const LockCommands long_ttl_commands = make_native_commands({"1800000", key_});
  const Step expiring_lock = make_native_commands({"2000", key_}).lock;
  const StringList label = {"LABEL", std::string(1 + key_bytes / 8, 'x')};
  const std::vector<Steps> step_sequences = {
      {append_arguments(native.lock, label), native.renew,
       make_step({"LOCKINFO", key_}, "<any>held<any>"), native.unlock},
      make_two_holder_steps(native, {"SHARED"}),
      make_two_holder_steps(native, {"LIMIT", "2"}),
      make_two_key_steps(key_),
      {long_ttl_commands.lock, long_ttl_commands.unlock},
      make_conditional_commands(parameters).make_cycle(),
      {make_step({"EVAL", std::format("return 1 -- a new script: {}", id_placeholder), "0"},
                 reply_one)},
      {expiring_lock},
      {append_arguments(expiring_lock, label)},
      {append_arguments(expiring_lock, {"SHARED"}),
       use_second_owner(append_arguments(expiring_lock, {"SHARED"}))},
  };
  batches_ = std::vector<Batch>(step_sequences.begin(), step_sequences.end());
}

void MixedLoad::run_iteration() {
  run_lock_variants();
  run_waiters_and_subscribers();
}

void MixedLoad::run_lock_variants() {
  Connection connection(server_.endpoint());
  std::array<size_t, 16> ids{};
  const auto run = [&](const Batch& batch) {
    std::ranges::iota(ids, next_id_);
    next_id_ += ids.size();
    batch.send(connection, ids);
    batch.expect_replies(connection, ids.size());
  };
  for (const Batch& batch : batches_) run(batch);
  // These scripts are reloaded each time, because the unique EVAL scripts evict them from the
  // cache.
  run(Batch(make_scripted_commands(server_, {short_ttl_ms, key_}).make_cycle()));
}

// One waiter times out, one disconnects and one acquires the lock. A subscriber disconnects without
// unsubscribing.
void MixedLoad::run_waiters_and_subscribers() {
  const size_t id = next_id_;
  next_id_ += 3;
  const std::string key = make_command({{"queued:" + key_}}, id)[0];
  const LockCommands commands = make_native_commands({short_ttl_ms, key});
  Connection subscriber(server_.endpoint());
  subscriber.call_and_expect({"SUBSCRIBE", "__keyspace@0__:" + key}, "<any>subscribe<any>:1\r\n");
  run_steps(server_, {commands.lock}, id);
  subscriber.expect_reply("<any>\r\ngranted\r\n");

  Connection waiter(server_.endpoint());
  waiter.call_and_expect(make_command(append_arguments(commands.lock, {"BLOCK", "1"}), id + 1),
                         reply_nil);
  waiter.send(encode_request(make_command(make_blocking(commands.lock), id + 1)));
  {
    const Connection disconnecting_waiter(server_.endpoint());
    disconnecting_waiter.send(encode_request(make_command(make_blocking(commands.lock), id + 2)));
    wait_for_waiter_count(server_, key, 2);
  }
  wait_for_waiter_count(server_, key, 1);
  run_steps(server_, {commands.unlock}, id);
  waiter.expect_reply(reply_token);
  run_steps(server_, {commands.unlock}, id + 1);
  for (const char* event : {"granted", "released", "granted", "released"}) {
    pattern_subscriber_.expect_reply(std::format("<any>{}\r\n<any>\r\n{}\r\n", key, event));
  }
}

}  // namespace holdfast::bench
