// SET and its variants.
#include "server/commands/command_table.hpp"
#include "server/commands/string_writes.hpp"

namespace holdfast {
namespace {

Status parse_set_expiry(const Call& call, std::string_view text, const ExpiryFormat& format,
                        SetOptions& options) {
  Result<Duration> ttl = parse_expiry(call, text, format, true);
  RETURN_IF_ERROR(ttl);
  options.ttl = *ttl;
  options.is_expired = *ttl <= Duration{};
  return {};
}

Status parse_set_options(const Call& call, SetOptions& options) {
  using Kind = Condition::Kind;
  static constexpr ExpiryFormat keep_ttl{Duration{}};
  const ExpiryFormat* expiry_format = nullptr;
  std::string_view expiry_text;
  Condition& condition = options.condition;
  for (ArgumentParser parser = call.make_parser(3); parser.next_option();) {
    if (parser.is("nx") || parser.is("xx")) {
      RETURN_IF_ERROR(
          parser.select(parser.is("nx") ? Kind::absent : Kind::present, condition.kind));
    } else if (const ExpiryFormat* format = find_expiry_format(parser)) {
      RETURN_IF_ERROR(parser.select(format, expiry_format));
      RETURN_IF_ERROR(parser.take_value(expiry_text));
    } else if (parser.is("ifeq") || parser.is("ifne")) {
      RETURN_IF_ERROR(
          parser.select(parser.is("ifeq") ? Kind::equal : Kind::unequal, condition.kind));
      RETURN_IF_ERROR(parser.take_value(condition.value));
    } else if (parser.is("keepttl")) {
      RETURN_IF_ERROR(parser.select(&keep_ttl, expiry_format));
    } else if (parser.is("get")) {
      options.returns_old_value = true;
    } else {
      return reject_string_option(parser);
    }
  }
  options.keeps_ttl = expiry_format == &keep_ttl;
  if (expiry_format == nullptr || options.keeps_ttl) return {};
  return parse_set_expiry(call, expiry_text, *expiry_format, options);
}

[[gnu::flatten]] CommandResult handle_set(Call& call) {
  SetOptions options{call.arguments[2]};
  RETURN_IF_ERROR(parse_set_options(call, options));
  Result<bool> is_set = set_one_key(call, options);
  RETURN_IF_ERROR(is_set);
  if (!options.returns_old_value) *is_set ? call.reply.write_ok() : call.reply.write_null();
  return {};
}

CommandResult handle_setnx(Call& call) {
  SetOptions options{call.arguments[2], {Condition::Kind::absent}};
  Result<bool> is_set = set_one_key(call, options);
  RETURN_IF_ERROR(is_set);
  call.reply.write_boolean_integer(*is_set);
  return {};
}

template <const ExpiryFormat& format>
CommandResult handle_setex(Call& call) {
  SetOptions options{call.arguments[3]};
  RETURN_IF_ERROR(parse_set_expiry(call, call.arguments[2], format, options));
  RETURN_IF_ERROR(set_one_key(call, options));
  call.reply.write_ok();
  return {};
}

CommandResult handle_getset(Call& call) {
  SetOptions options{.value = call.arguments[2], .returns_old_value = true};
  RETURN_IF_ERROR(set_one_key(call, options));
  return {};
}

CommandResult handle_mset(Call& call) {
  RETURN_IF_ERROR(set_all_keys(call, {}));
  call.reply.write_ok();
  return {};
}

CommandResult handle_msetnx(Call& call) {
  Result<bool> are_set = set_all_keys(call, {Condition::Kind::absent});
  RETURN_IF_ERROR(are_set);
  call.reply.write_boolean_integer(*are_set);
  return {};
}

constexpr auto string_set_rows = std::to_array<Command>({
    {.name = "set",
     .handler = handle_set,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .syntax = "key value [NX | XX | IFEQ value | IFNE value] [GET] [EX seconds | PX "
               "milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | KEEPTTL]",
     .summary = "Grants the key to the owner `value`, or renews the lease if that owner already "
                "holds it.",
     .arguments = "key, value: The key and its owner.\n"
                  "NX, XX: Requires the key to be free (NX) or held (XX).\n"
                  "IFEQ, IFNE: Requires the current owner to equal, or to differ from, this "
                  "value.\n"
                  "GET: Replies with the previous owner, or with its digest as GET does unless the "
                  "request names it.\n"
                  "EX, PX: The TTL in seconds or milliseconds, with the same limits as for EXPIRE. "
                  "By default the key has no expiry, which is an error for the renewal of a lease "
                  "that LOCK granted.\n"
                  "EXAT, PXAT: The deadline, as for EXPIREAT.\n"
                  "KEEPTTL: Keeps the current deadline.",
     .reply = "OK, or nil if the condition is not met. With GET, the previous owner or nil. In a "
              "grace period, a key with no known holder gives nil with NX or IFEQ, and otherwise "
              "TRYAGAIN, as it does with GET and for NX in a script.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> SET job:1 worker-2 NX PX 30000
(nil))"},
    {.name = "setnx",
     .handler = handle_setnx,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .syntax = "key value",
     .summary = "Acquires a lease with no expiry on a free key.",
     .arguments = "key, value: The key and its owner.",
     .reply = "1 if the lease was granted, or 0.",
     .example = R"(
> SETNX job:1 worker-1
(integer) 1)"},
    {.name = "setex",
     .handler = handle_setex<in_seconds>,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key seconds value",
     .summary = "Like SET with EX.",
     .arguments = "key, value: The key and its owner.\n"
                  "seconds: The TTL.",
     .reply = "OK.",
     .example = R"(
> SETEX job:1 30 worker-1
OK)"},
    {.name = "psetex",
     .handler = handle_setex<in_milliseconds>,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key milliseconds value",
     .summary = "Like SET with PX.",
     .arguments = "key, value: The key and its owner.\n"
                  "milliseconds: The TTL.",
     .reply = "OK.",
     .example = R"(
> PSETEX job:1 30000 worker-1
OK)"},
    {.name = "getset",
     .handler = handle_getset,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key value",
     .summary = "Like SET with GET.",
     .arguments = "key, value: The key and its owner.",
     .reply = "The previous owner, or nil.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> GETSET job:1 worker-2
"worker-1")"},
    {.name = "mset",
     .handler = handle_mset,
     .arity = -3,
     .keys = KeySpec::pairs,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .syntax = "key value [key value ...]",
     .summary = "Grants each key to its owner, with no expiry.",
     .arguments = "key, value: A key and its owner.",
     .reply = "OK.",
     .complexity = "O(N) for N keys.",
     .example = R"(
> MSET job:1 worker-1 job:2 worker-1
OK)"},
    {.name = "msetnx",
     .handler = handle_msetnx,
     .arity = -3,
     .keys = KeySpec::pairs,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .syntax = "key value [key value ...]",
     .summary = "Acquires a lease with no expiry on each key, if all of them are free.",
     .arguments = "key, value: A key and its owner.",
     .reply = "1 if all of the leases were granted, or 0 if none was.",
     .complexity = "O(N) for N keys.",
     .example = R"(
> MSETNX job:1 worker-1 job:2 worker-1
(integer) 1)"},
});

}  // namespace

CommandRows get_string_set_commands() { return string_set_rows; }

}  // namespace holdfast
