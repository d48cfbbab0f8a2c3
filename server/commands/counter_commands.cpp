// INCR and its variants. A counter is a string key, and each change replaces its value.
#include <cstdint>
#include <string>

#include "server/commands/command_table.hpp"
#include "server/commands/object_arguments.hpp"
#include "server/commands/string_writes.hpp"

namespace holdfast {
namespace {

// After a power loss, a counter that exists is exact. After any other loss it may be outdated, and
// could admit one holder too many.
Status check_counter_change(const Call& call, const LeaseEntry& entry) {
  if (entry.in_grace() && call.store().may_have_lost_long_keys()) return make_grace_error(call);
  if (entry.record(entry.get_first_holder()).is_revoked()) return make_revoked_error();
  // This lets a release use the log's headroom.
  call.transaction().enable_rollback();
  return check_capacity(call, AcquireDecision::raise_ttl);
}

CommandResult add_to_counter(const Call& call, std::int64_t increment) {
  LeaseEntry entry = call.open();
  RETURN_IF_ERROR(check_string_type(entry));
  std::int64_t value = 0;
  if (entry.is_held()) {
    // The owner of a lease that LOCK granted is never a counter, so that this cannot reveal it.
    const Record& holder = entry.record(entry.get_first_holder());
    if (!holder.is_string_key()) return make_integer_error();
    Result<std::int64_t> old_value = parse_strict_integer(holder.owner());
    RETURN_IF_ERROR(old_value);
    value = *old_value;
  }
  if (__builtin_add_overflow(value, increment, &value))
    return fail("increment or decrement would overflow");

  const std::string text = std::to_string(value);
  if (entry.is_held()) {
    RETURN_IF_ERROR(check_counter_change(call, entry));
    entry.replace_value(text);
  } else {
    if (entry.has_waiters() && !entry.in_grace()) return make_handoff_error();
    SetOptions options{text};
    RETURN_IF_ERROR(set_one_key(call, options));
  }
  call.reply.write_integer(value);
  return {};
}

CommandResult handle_incr(Call& call) { return add_to_counter(call, 1); }

// Unlike INCR, which issues fencing tokens, these count permits or readers, so a change to an
// existing counter may be a release.
CommandResult change_count(const Call& call, std::int64_t increment) {
  if (call.open().is_held()) call.executor.atomic_run().has_released = true;
  return add_to_counter(call, increment);
}

CommandResult handle_decr(Call& call) { return change_count(call, -1); }

CommandResult handle_incrby(Call& call) {
  Result<std::int64_t> increment = parse_strict_integer(call.arguments[2]);
  RETURN_IF_ERROR(increment);
  return change_count(call, *increment);
}

CommandResult handle_decrby(Call& call) {
  Result<std::int64_t> decrement = parse_strict_integer(call.arguments[2]);
  RETURN_IF_ERROR(decrement);
  if (*decrement == INT64_MIN) return fail("decrement would overflow");
  return change_count(call, -*decrement);
}

constexpr std::string_view counter_reply =
    "The new value, or an error if the old one is not a 64-bit integer.";

constexpr auto counter_rows = std::to_array<Command>({
    {.name = "incr",
     .handler = handle_incr,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key",
     .summary =
         "Adds 1 to a counter, and keeps its expiry. A free key counts as 0, and gets no expiry.",
     .arguments = "key: The counter.",
     .reply = counter_reply,
     .example = R"(
> INCR fence:1
(integer) 1)"},
    {.name = "incrby",
     .handler = handle_incrby,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key increment",
     .summary = "Like INCR, by any integer.",
     .arguments = "key: The counter.\n"
                  "increment: The integer to add.",
     .reply = counter_reply,
     .example = R"(
> INCRBY permits 5
(integer) 5)"},
    {.name = "decr",
     .handler = handle_decr,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Like INCR, but subtracts 1.",
     .arguments = "key: The counter.",
     .reply = counter_reply,
     .example = R"(
> DECR permits
(integer) -1)"},
    {.name = "decrby",
     .handler = handle_decrby,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key decrement",
     .summary = "Like DECR, by any integer.",
     .arguments = "key: The counter.\n"
                  "decrement: The integer to subtract.",
     .reply = counter_reply,
     .example = R"(
> DECRBY permits 2
(integer) -2)"},
});

}  // namespace

CommandRows get_counter_commands() { return counter_rows; }

}  // namespace holdfast
