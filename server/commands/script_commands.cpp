// EVAL, EVALSHA, their read-only forms, and SCRIPT. This file checks their arguments;
// server/script/ runs the scripts.
#include "server/commands/command_table.hpp"
#include "server/dispatch/atomic_run.hpp"

namespace holdfast {
namespace {

// The executor has found the keys if their count is valid and positive.
Status check_key_count(const Call& call) {
  if (!call.keys.empty()) return {};
  const std::optional<std::int64_t> count = parse_integer(call.arguments[2]);
  if (!count) return make_integer_error();
  if (*count < 0) return fail("Number of keys can't be negative");
  if (*count > 0) return fail("Number of keys can't be greater than number of args");
  return {};
}

// `run` is the function of ScriptEngine that takes the first argument.
template <auto run>
CommandResult handle_eval(Call& call) {
  RETURN_IF_ERROR(check_key_count(call));
  RETURN_IF_ERROR(run_atomically(call, [&] {
    // A script's SELECT lasts only until it ends.
    const std::uint8_t db = call.client.db;
    Status status = (call.server().scripts.*run)(call, call.arguments[1]);
    call.client.db = db;
    return status;
  }));
  return {};
}

CommandResult handle_script_load(Call& call) {
  RETURN_IF_ERROR(call.server().scripts.load(call, call.arguments[2]));
  return {};
}

CommandResult handle_script_exists(Call& call) {
  call.reply.write_array_header(call.arguments.size() - 2);
  for (const std::string_view digest : call.arguments.subspan(2)) {
    call.reply.write_boolean_integer(call.server().scripts.has_script(digest));
  }
  return {};
}

CommandResult handle_script_flush(Call& call) {
  ArgumentParser parser = call.make_parser(2);
  if (parser.next_option() &&
      ((!parser.is("sync") && !parser.is("async")) || parser.next_option())) {
    return parser.reject();
  }
  call.server().scripts.flush();
  call.reply.write_ok();
  return {};
}

constexpr auto script_rows = std::to_array<Command>({
    {.name = "eval",
     .handler = handle_eval<&ScriptEngine::run_source>,
     .arity = -3,
     .keys = KeySpec::counted,
     .flags = flag::writes,
     .group = Group::scripting,
     .syntax = "script numkeys [key ...] [argument ...]",
     .summary = "Runs a Lua script atomically, with the clock stopped. The script may also use "
                "keys that it does not declare.",
     .arguments = "script: The Lua source.\n"
                  "numkeys: The number of keys that follow.\n"
                  "key: An element of the script's `KEYS`.\n"
                  "argument: An element of the script's `ARGV`.",
     .reply = "The script's return value.",
     .complexity = "That of the script, up to its time limit.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> EVAL "return redis.call('GET', KEYS[1]) == ARGV[1]" 1 job:1 worker-1
(integer) 1)"},
    {.name = "evalsha",
     .handler = handle_eval<&ScriptEngine::run_digest>,
     .arity = -3,
     .keys = KeySpec::counted,
     .flags = flag::writes,
     .group = Group::scripting,
     .syntax = "sha1 numkeys [key ...] [argument ...]",
     .summary = "Like EVAL, for a script in the script cache.",
     .arguments = "sha1: The SHA-1 digest of the script's source.\n"
                  "numkeys, key, argument: As for EVAL.",
     .reply = "The script's return value, or a NOSCRIPT error if it is not in the cache.",
     .complexity = "That of the script, up to its time limit.",
     .example = R"(
> SCRIPT LOAD "return 1"
"e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
> EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0
(integer) 1)"},
    {.name = "eval_ro",
     .handler = handle_eval<&ScriptEngine::run_source>,
     .arity = -3,
     .keys = KeySpec::counted,
     .flags = flag::reads,
     .group = Group::scripting,
     .since = "0.2.0",
     .syntax = "script numkeys [key ...] [argument ...]",
     .summary = "Like EVAL, but a command that writes or publishes is an error.",
     .arguments = "script: The Lua source.\n"
                  "numkeys, key, argument: As for EVAL.",
     .reply = "The script's return value.",
     .complexity = "That of the script, up to its time limit.",
     .example = R"(
> EVAL_RO "return redis.call('EXISTS', KEYS[1]) == 1" 1 job:1
(nil))"},
    {.name = "evalsha_ro",
     .handler = handle_eval<&ScriptEngine::run_digest>,
     .arity = -3,
     .keys = KeySpec::counted,
     .flags = flag::reads,
     .group = Group::scripting,
     .since = "0.2.0",
     .syntax = "sha1 numkeys [key ...] [argument ...]",
     .summary = "Like EVAL_RO, for a script in the script cache.",
     .arguments = "sha1: The SHA-1 digest of the script's source.\n"
                  "numkeys, key, argument: As for EVAL.",
     .reply = "The script's return value, or a NOSCRIPT error if it is not in the cache.",
     .complexity = "That of the script, up to its time limit.",
     .example = R"(
> SCRIPT LOAD "return 1"
"e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
> EVALSHA_RO e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0
(integer) 1)"},
    {.name = "script",
     .handler = reject_subcommand,
     .arity = -2,
     .group = Group::scripting,
     .summary = "A container for the commands on the script cache."},
    {.name = "script|load",
     .handler = handle_script_load,
     .arity = 3,
     .group = Group::scripting,
     .syntax = "script",
     .summary = "Compiles a script and adds it to the cache.",
     .arguments = "script: The Lua source.",
     .reply = "The SHA-1 digest of the source.",
     .complexity = "That of compiling the script, up to the time limit of scripts.",
     .example = R"(
> SCRIPT LOAD "return 1"
"e0e1f9fabfc9d4800c877a703b823ac0578ff8db")"},
    {.name = "script|exists",
     .handler = handle_script_exists,
     .arity = -3,
     .group = Group::scripting,
     .syntax = "sha1 [sha1 ...]",
     .summary = "Returns whether each script is in the cache.",
     .arguments = "sha1: The SHA-1 digest of a script's source.",
     .reply = "An array with 1 or 0 for each digest.",
     .complexity = "O(N) for N digests.",
     .example = R"(
> SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db
1) (integer) 0)"},
    {.name = "script|flush",
     .handler = handle_script_flush,
     .arity = -2,
     .group = Group::scripting,
     .syntax = "[ASYNC | SYNC]",
     .summary = "Empties the script cache.",
     .arguments = "ASYNC, SYNC: Accepted for compatibility. The cache is always emptied "
                  "synchronously.",
     .reply = "OK.",
     .complexity = "O(N) for N cached scripts.",
     .example = R"(
> SCRIPT FLUSH
OK)"},
});

}  // namespace

CommandRows get_script_commands() { return script_rows; }

}  // namespace holdfast
