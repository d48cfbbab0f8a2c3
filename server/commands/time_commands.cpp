// Redis's commands that read the expiry of a key, or the time.
#include "server/commands/command_table.hpp"
#include "server/commands/string_checks.hpp"

namespace holdfast {
namespace {

template <const ExpiryFormat& format>
CommandResult handle_ttl(Call& call) {
  const LeaseEntry entry = call.open();
  RETURN_IF_ERROR(check_exclusive(entry));
  Duration ttl = entry.is_held() ? get_remaining_ttl(entry) : infinite_ttl;
  if (has_unknown_holder(entry)) {
    note_unknown_key_shown(call);
    // At least 1, because clients often treat a TTL of 0 as an expired lock.
    ttl = std::max(entry.get_key_info().time_until_free, format.unit);
  } else if (ttl == infinite_ttl) {
    call.reply.write_integer(entry.is_held() ? -1 : -2);
    return {};
  }
  const Duration origin = format.is_absolute ? call.transaction().get_server_time() : Duration{};
  const Duration time = origin + std::min(ttl, Duration::max() - origin);
  call.reply.write_integer(time / format.unit + (2 * (time % format.unit) >= format.unit ? 1 : 0));
  return {};
}

CommandResult handle_time(Call& call) {
  const std::int64_t milliseconds = call.transaction().get_server_time().count();
  call.reply.write_array_header(2);
  call.reply.write_bulk_string(std::to_string(milliseconds / 1000));
  call.reply.write_bulk_string(std::to_string(milliseconds % 1000 * 1000));
  return {};
}

constexpr std::string_view ttl_reply =
    "The remaining TTL, -1 if the lease has no expiry, or -2 if the key is free. In a grace "
    "period, a key with no known holder gives the time until the period ends.";
constexpr std::string_view expire_time_reply = "The deadline against TIME, or -1 or -2 as for TTL.";

constexpr auto time_rows = std::to_array<Command>({
    {.name = "ttl",
     .handler = handle_ttl<in_seconds>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .syntax = "key",
     .summary = "Returns a lease's remaining TTL in seconds.",
     .arguments = "key: The key to read.",
     .reply = ttl_reply,
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> TTL job:1
(integer) 30)"},
    {.name = "pttl",
     .handler = handle_ttl<in_milliseconds>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .syntax = "key",
     .summary = "Returns a lease's remaining TTL in milliseconds.",
     .arguments = "key: The key to read.",
     .reply = ttl_reply,
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> PTTL job:1
(integer) 30000)"},
    {.name = "expiretime",
     .handler = handle_ttl<at_second>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Returns a key's deadline as a Unix time in seconds.",
     .arguments = "key: The key to read.",
     .reply = expire_time_reply,
     .example = R"(
> SET job:1 worker-1 EXAT 4000000000
OK
> EXPIRETIME job:1
(integer) 4000000000)"},
    {.name = "pexpiretime",
     .handler = handle_ttl<at_millisecond>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Returns a key's deadline as a Unix time in milliseconds.",
     .arguments = "key: The key to read.",
     .reply = expire_time_reply,
     .example = R"(
> SET job:1 worker-1 PXAT 4000000000000
OK
> PEXPIRETIME job:1
(integer) 4000000000000)"},
    {.name = "time",
     .handler = handle_time,
     .arity = 1,
     .flags = flag::in_scripts,
     .group = Group::server,
     .since = "0.2.0",
     .summary = "Returns the server's time, to the millisecond. It is the wall clock, except that "
                "while any hash, set, sorted set or list exists, it catches up with a forward step "
                "at 1% of the elapsed time, also across a failover.",
     .reply = "An array of the Unix time in seconds and the microseconds within that second.",
     .example = R"(
> TIME
1) ...)"},
});

}  // namespace

CommandRows get_time_commands() { return time_rows; }

}  // namespace holdfast
