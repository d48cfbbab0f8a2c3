#include "bench/lock_commands.hpp"

namespace holdfast::bench {
namespace {

constexpr size_t warm_up_id = 0xffffffff;

std::string make_owner_checked_script(std::string_view call) {
  return std::format(
      "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call({}) else return 0 end",
      call);
}

LockCommands probe_peer_commands(Server& server, const LeaseParameters& parameters) {
  const LockCommands conditional = make_conditional_commands(parameters);
  const Step delifeq = make_step({"DELIFEQ", parameters.key, owner_pattern}, reply_one);
  LockCommands fastest = make_scripted_commands(server, parameters);
  const auto use_if_supported = [&](Step& current, const Step& step) {
    if (!server.control().call(make_command(step, warm_up_id)).starts_with('-')) current = step;
  };
  use_if_supported(fastest.renew, conditional.renew);
  use_if_supported(fastest.unlock, conditional.unlock);
  use_if_supported(fastest.unlock, delifeq);
  return fastest;
}

}  // namespace

// TOUCH passes the optional TTL, so that it carries the same information as a peer's renewal.
LockCommands make_native_commands(const LeaseParameters& parameters) {
  return {make_step({"LOCK", parameters.key, owner_pattern, "PX", parameters.ttl_ms}, reply_token),
          make_step({"TOUCH", parameters.key, owner_pattern, "PX", parameters.ttl_ms}, reply_one),
          make_step({"UNLOCK", parameters.key, owner_pattern}, reply_one)};
}

LockCommands make_conditional_commands(const LeaseParameters& parameters) {
  const Step set = make_step({"SET", parameters.key, owner_pattern}, reply_ok);
  return {append_arguments(set, {"NX", "PX", parameters.ttl_ms}),
          append_arguments(set, {"IFEQ", owner_pattern, "PX", parameters.ttl_ms}),
          make_step({"DELEX", parameters.key, "IFEQ", owner_pattern}, reply_one)};
}

LockCommands make_scripted_commands(Server& server, const LeaseParameters& parameters) {
  const auto make_script_step = [&](std::string_view call) {
    return make_step({"EVALSHA", load_script(server, make_owner_checked_script(call)), "1",
                      parameters.key, owner_pattern},
                     reply_one);
  };
  return {make_conditional_commands(parameters).lock,
          append_arguments(make_script_step("'pexpire', KEYS[1], ARGV[2]"), {parameters.ttl_ms}),
          make_script_step("'del', KEYS[1]")};
}

LockCommands select_fastest_commands(Server& server, const LeaseParameters& parameters) {
  LockCommands commands = server.program().is_peer() ? probe_peer_commands(server, parameters)
                                                     : make_native_commands(parameters);
  run_steps(server, commands.make_cycle(), warm_up_id);
  return commands;
}

void wait_for_waiter_count(Server& server, const std::string& key, size_t waiter_count) {
  const std::string expected = std::format("waiters\r\n:{}\r\n", waiter_count);
  const auto deadline = Clock::now() + reply_timeout;
  while (!server.control().call({"LOCKINFO", key}).contains(expected)) {
    if (Clock::now() > deadline) {
      throw_error("timed out waiting for {} waiters on key {:?}", waiter_count, key);
    }
  }
}

std::string format_command_names(const LockCommands& commands) {
  std::string text;
  for (const Step& step : commands.make_cycle()) {
    if (!text.empty()) text += ',';
    for (const std::string& argument : step.command) {
      if (argument[0] >= 'A' && argument[0] <= 'Z') text += ' ' + argument;
    }
  }
  return text.substr(1);
}

std::string load_script(Server& server, const std::string& source) {
  const std::string reply = server.control().call({"SCRIPT", "LOAD", source});
  if (!reply.starts_with("$40\r\n")) throw_error("unexpected reply to SCRIPT LOAD: {:?}", reply);
  return split(reply, "\r\n")[1];
}

void run_steps(Server& server, const Steps& steps, size_t id) {
  for (const Step& step : steps) {
    server.control().call_and_expect(make_command(step, id), step.expected);
  }
}

}  // namespace holdfast::bench
