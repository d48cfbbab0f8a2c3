// Redis's commands that set the expiry of a key.
#include "server/base/escape.hpp"
#include "server/commands/command_table.hpp"
#include "server/commands/string_checks.hpp"

namespace holdfast {
namespace {

// EXPIRE's options.
struct ExpiryCondition {
  bool is_met_by(Duration remaining_ttl, Duration new_ttl) const {
    return (!nx || remaining_ttl == infinite_ttl) && (!xx || remaining_ttl != infinite_ttl) &&
           (!gt || is_longer_ttl(new_ttl, remaining_ttl)) &&
           (!lt || is_longer_ttl(remaining_ttl, new_ttl));
  }

  bool nx = false;
  bool xx = false;
  bool gt = false;
  bool lt = false;
};

Status parse_expiry_condition(const Call& call, ExpiryCondition& condition) {
  for (ArgumentParser parser = call.make_parser(3); parser.next_option();) {
    if (parser.is("nx")) {
      condition.nx = true;
    } else if (parser.is("xx")) {
      condition.xx = true;
    } else if (parser.is("gt")) {
      condition.gt = true;
    } else if (parser.is("lt")) {
      condition.lt = true;
    } else {
      return fail("Unsupported option {}", quote_for_message(parser.option()));
    }
  }
  if (condition.nx && (condition.xx || condition.gt || condition.lt)) {
    return fail("NX and XX, GT or LT options at the same time are not compatible");
  }
  if (condition.gt && condition.lt) {
    return fail("GT and LT options at the same time are not compatible");
  }
  return {};
}

Status check_new_ttl(const Call& call, const LeaseEntry& entry, Duration ttl) {
  if (!entry.is_held()) {
    RETURN_IF_ERROR(check_expiry(call, ttl, nullptr));
    // A script that EXISTS has shown the key to may assume that it has renewed the lease. If it has
    // also found an object, the key belongs to that object's lock, and has expired rather than been
    // lost.
    const AtomicRun& run = call.executor.atomic_run();
    if (entry.in_grace() && ttl > Duration{} && !can_reply_nil_on_conflict(call) &&
        run.has_shown_unknown_key && !run.has_found_object) {
      return make_grace_error(call);
    }
    return {};
  }
  const Record& renewed = entry.record(entry.get_first_holder());
  RETURN_IF_ERROR(check_expiry(call, ttl, &renewed));
  return check_renewal_capacity(call, renewed, ttl);
}

// Returns whether the TTL was set.
Result<bool> set_key_ttl(const Call& call, LeaseEntry& entry, const ExpiryCondition& condition,
                         Duration ttl) {
  RETURN_IF_ERROR(check_exclusive(entry));
  RETURN_IF_ERROR(check_new_ttl(call, entry, ttl));
  if (!entry.is_held()) return false;
  const Duration remaining_ttl = get_remaining_ttl(entry);
  if (!condition.is_met_by(remaining_ttl, ttl)) return false;
  if (extends_revoked_lease(entry, ttl)) {
    if (can_reply_nil_on_conflict(call)) return false;
    return make_revoked_error();
  }

  const bool ends_now = ttl <= Duration{};
  OwnerRedactor redactor(call);
  const bool is_named = is_owner_named_by_script(redactor, entry);
  if (ends_now || is_longer_ttl(remaining_ttl, ttl))
    RETURN_IF_ERROR(authorize_if_forced(call, entry, is_named));
  if (ends_now) {
    delete_holder(entry, is_named);
  } else {
    entry.set_expiry(entry.get_first_holder(), ttl, call.store().has_log_space());
  }
  return true;
}

CommandResult set_ttl_and_reply(const Call& call, const ExpiryCondition& condition, Duration ttl) {
  LeaseEntry entry = call.open();
  Result<bool> is_set = set_key_ttl(call, entry, condition, ttl);
  RETURN_IF_ERROR(is_set);
  call.reply.write_boolean_integer(*is_set);
  return {};
}

template <const ExpiryFormat& format>
CommandResult handle_expire(Call& call) {
  ExpiryCondition condition;
  RETURN_IF_ERROR(parse_expiry_condition(call, condition));
  Result<Duration> ttl = parse_expiry(call, call.arguments[2], format, false);
  RETURN_IF_ERROR(ttl);
  return set_ttl_and_reply(call, condition, *ttl);
}

CommandResult handle_persist(Call& call) {
  return set_ttl_and_reply(call, {.xx = true}, infinite_ttl);
}

CommandResult handle_getex(Call& call) {
  static constexpr ExpiryFormat persist{Duration{}};
  const ExpiryFormat* expiry_format = nullptr;
  std::string_view expiry_text;
  for (ArgumentParser parser = call.make_parser(2); parser.next_option();) {
    const ExpiryFormat* format = parser.is("persist") ? &persist : find_expiry_format(parser);
    if (format == nullptr) return parser.reject();
    RETURN_IF_ERROR(parser.select(format, expiry_format));
    if (format != &persist) RETURN_IF_ERROR(parser.take_value(expiry_text));
  }
  LeaseEntry entry = call.open();
  RETURN_IF_ERROR(check_string_type(entry));
  return reply_with_value_before(call, entry, [&]() -> Status {
    if (expiry_format == nullptr) return {};
    const bool persists = expiry_format == &persist;
    Result<Duration> ttl =
        persists ? infinite_ttl : parse_expiry(call, expiry_text, *expiry_format, true);
    RETURN_IF_ERROR(ttl);
    // The reply cannot report that the TTL was not set.
    if (extends_revoked_lease(entry, *ttl)) return make_revoked_error();
    RETURN_IF_ERROR(set_key_ttl(call, entry, {.xx = persists}, *ttl));
    return {};
  });
}

constexpr std::string_view expire_reply =
    "1 if the TTL was set. 0 if the key is free, the condition is not met, it would extend a "
    "revoked lease, or the key has no known holder in a grace period. In a script, the revoked "
    "lease is an error, and so is the unknown holder once EXISTS or TTL has shown such a key.";

constexpr auto expiry_rows = std::to_array<Command>({
    {.name = "expire",
     .handler = handle_expire<in_seconds>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .syntax = "key seconds [NX | XX | GT | LT]",
     .summary = "Sets a lease's remaining TTL. Unlike TOUCH, it can shorten the lease.",
     .arguments =
         "key: The held key.\n"
         "seconds: The new TTL. Zero or less ends the lease. The only limit is `--max-ttl`, "
         "for a lease that LOCK granted and with `--memory-only` and a nonzero `--grace`.\n"
         "NX, XX: Requires the lease to have no expiry (NX), or to have one (XX).\n"
         "GT, LT: Requires the new TTL to be greater, or less, than the remaining TTL.",
     .reply = expire_reply,
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> EXPIRE job:1 60
(integer) 1
> EXPIRE job:1 10 GT
(integer) 0)"},
    {.name = "pexpire",
     .handler = handle_expire<in_milliseconds>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .syntax = "key milliseconds [NX | XX | GT | LT]",
     .summary = "Like EXPIRE, with the TTL in milliseconds.",
     .arguments = "key: The held key.\n"
                  "milliseconds: The new TTL, with the same limits. Zero or less ends the lease.\n"
                  "NX, XX, GT, LT: As for EXPIRE.",
     .reply = expire_reply,
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> PEXPIRE job:1 60000
(integer) 1)"},
    {.name = "expireat",
     .handler = handle_expire<at_second>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key unix-seconds [NX | XX | GT | LT]",
     .summary = "Like EXPIRE, with the deadline as a Unix time.",
     .arguments = "key: The held key.\n"
                  "unix-seconds: The deadline, which is converted to a TTL at once, against TIME.\n"
                  "NX, XX, GT, LT: As for EXPIRE.",
     .reply = expire_reply,
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> EXPIREAT job:1 4000000000
(integer) 1)"},
    {.name = "pexpireat",
     .handler = handle_expire<at_millisecond>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key unix-milliseconds [NX | XX | GT | LT]",
     .summary = "Like EXPIREAT, with the deadline in milliseconds.",
     .arguments = "key: The held key.\n"
                  "unix-milliseconds: The deadline.\n"
                  "NX, XX, GT, LT: As for EXPIRE.",
     .reply = expire_reply,
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> PEXPIREAT job:1 4000000000000
(integer) 1)"},
    {.name = "persist",
     .handler = handle_persist,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Removes a key's expiry. That is an error for a lease that LOCK granted.",
     .arguments = "key: The held key.",
     .reply = "1 if the expiry was removed, or 0.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> PERSIST job:1
(integer) 1)"},
    {.name = "getex",
     .handler = handle_getex,
     .arity = -2,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | "
               "PERSIST]",
     .summary = "Like GET followed by EXPIRE, EXPIREAT or PERSIST.",
     .arguments = "key: The key to read.\n"
                  "EX, PX, EXAT, PXAT: The new expiry, as for SET.\n"
                  "PERSIST: Removes the expiry.",
     .reply = "GET's reply.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> GETEX job:1 EX 60
"worker-1")"},
});

}  // namespace

CommandRows get_expiry_commands() { return expiry_rows; }

}  // namespace holdfast
