// Redis's commands that delete keys.
#include <algorithm>

#include "server/commands/command_table.hpp"
#include "server/commands/string_checks.hpp"

namespace holdfast {
namespace {

CommandResult delete_if(const Call& call, Condition condition) {
  LeaseEntry entry = call.open();
  RETURN_IF_ERROR(condition.compares_value() ? check_string_type(entry) : check_exclusive(entry));
  const bool is_deleted = entry.is_held() && condition.is_met_by(entry);
  if (is_deleted) RETURN_IF_ERROR(delete_key(call, entry, condition.names_owner()));
  call.reply.write_boolean_integer(is_deleted);
  return {};
}

CommandResult handle_del(Call& call) {
  if (call.keys.size() == 1) return delete_if(call, {});
  RETURN_IF_ERROR(check_all_exclusive(call));

  // Duplicates are removed, so that each key is authorized and counted once.
  std::vector<Key> keys(std::from_range, call.keys);
  std::ranges::sort(keys, {}, &Key::name);
  keys.erase(std::ranges::unique(keys, {}, &Key::name).begin(), keys.end());
  std::erase_if(keys, [&](const Key& key) { return !call.transaction().open(key).is_held(); });
  OwnerRedactor redactor(call);
  for (const Key& key : keys) {
    const LeaseEntry entry = call.transaction().open(key);
    RETURN_IF_ERROR(authorize_if_forced(call, entry, is_owner_named_by_script(redactor, entry)));
  }
  for (const Key& key : keys) {
    LeaseEntry entry = call.transaction().open(key);
    delete_holder(entry, is_owner_named_by_script(redactor, entry));
  }
  call.reply.write_size(keys.size());
  return {};
}

[[gnu::flatten]] CommandResult handle_delex(Call& call) {
  if (call.arguments.size() != 2 && call.arguments.size() != 4) {
    return make_arity_error(call.command);
  }
  Condition condition;
  if (ArgumentParser parser = call.make_parser(2); parser.next_option()) {
    if (!parser.is("ifeq") && !parser.is("ifne")) return reject_string_option(parser);
    condition.kind = parser.is("ifeq") ? Condition::Kind::equal : Condition::Kind::unequal;
    RETURN_IF_ERROR(parser.take_value(condition.value));
  }
  if (condition.compares_value() && call.open().holds_object()) {
    return fail("Key should be of string type if conditions are specified");
  }
  return delete_if(call, condition);
}

CommandResult handle_delifeq(Call& call) {
  return delete_if(call, {Condition::Kind::equal, call.arguments[2]});
}

CommandResult handle_getdel(Call& call) {
  LeaseEntry entry = call.open();
  RETURN_IF_ERROR(check_string_type(entry));
  return reply_with_value_before(call, entry, [&] { return delete_key(call, entry, false); });
}

constexpr auto delete_rows = std::to_array<Command>({
    {.name = "del",
     .handler = handle_del,
     .arity = -2,
     .keys = KeySpec::all,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .syntax = "key [key ...]",
     .summary = "Ends the leases on these keys, whoever holds them. For a lease that LOCK "
                "granted, this is a forced release.",
     .arguments = "key: A key to release.",
     .reply = "The number of leases ended.",
     .complexity = "O(N log N) for N keys.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> DEL job:1 job:2
(integer) 1)"},
    {.name = "unlink",
     .handler = handle_del,
     .arity = -2,
     .keys = KeySpec::all,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::string,
     .syntax = "key [key ...]",
     .summary = "An alias of DEL.",
     .arguments = "key: A key to release.",
     .reply = "The number of leases ended.",
     .complexity = "O(N log N) for N keys.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> UNLINK job:1
(integer) 1)"},
    {.name = "delex",
     .handler = handle_delex,
     .arity = -2,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::string,
     .syntax = "key [IFEQ value | IFNE value]",
     .summary = "Ends the lease on a key if its owner meets the condition.",
     .arguments = "key: The key to release.\n"
                  "IFEQ, IFNE: Requires the owner to equal, or to differ from, this value.",
     .reply = "1 if the lease was ended, or 0.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> DELEX job:1 IFEQ worker-2
(integer) 0
> DELEX job:1 IFEQ worker-1
(integer) 1)"},
    {.name = "delifeq",
     .handler = handle_delifeq,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::string,
     .syntax = "key value",
     .summary = "Valkey's name for DELEX with IFEQ.",
     .arguments = "key, value: The key and its expected owner.",
     .reply = "1 if the lease was ended, or 0.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> DELIFEQ job:1 worker-1
(integer) 1)"},
    {.name = "getdel",
     .handler = handle_getdel,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Like GET followed by DEL.",
     .arguments = "key: The key to release.",
     .reply = "GET's reply.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> GETDEL job:1
"worker-1")"},
});

}  // namespace

CommandRows get_delete_commands() { return delete_rows; }

}  // namespace holdfast
