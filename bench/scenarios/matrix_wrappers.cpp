#include "bench/scenarios/matrix_wrappers.hpp"

#include <algorithm>

namespace holdfast::bench {

Steps wrap_in_multi(const Steps& steps) {
  Steps queued = {make_step({"MULTI"}, reply_ok)};
  Step exec = make_step({"EXEC"}, std::format("*{}\r\n", steps.size()));
  for (const Step& step : steps) {
    queued.push_back(make_step(step.command, "+QUEUED\r\n"));
    exec.expected += step.expected;
  }
  queued.push_back(exec);
  return queued;
}

Steps wrap_in_script(const Steps& steps, Server& server) {
  StringList keys;
  StringList calls;
  std::string expected = std::format("*{}\r\n", steps.size());
  const auto to_lua_expression = [&](const std::string& argument) -> std::string {
    if (argument == owner_pattern) return "ARGV[1]";
    if (!argument.starts_with("lock:")) return std::format("'{}'", argument);
    const auto index = std::ranges::find(keys, argument) - keys.begin();
    if (index == std::ssize(keys)) keys.push_back(argument);
    return std::format("KEYS[{}]", index + 1);
  };
  for (const Step& step : steps) {
    StringList arguments;
    for (const std::string& argument : step.command) {
      arguments.push_back(to_lua_expression(argument));
    }
    calls.push_back(std::format("redis.call({})", join(arguments, ", ")));
    expected += step.expected;
  }
  const std::string digest = load_script(server, std::format("return {{{}}}", join(calls, ", ")));
  const Step call = make_step({"EVALSHA", digest, std::to_string(keys.size())}, expected);
  return {append_arguments(append_arguments(call, keys), {owner_pattern})};
}

}  // namespace holdfast::bench
