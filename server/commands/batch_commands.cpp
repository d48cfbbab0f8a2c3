// The lease commands on several keys. All their shards are locked, so each command is atomic.
#include "server/commands/command_table.hpp"
#include "server/commands/lease_checks.hpp"
#include "server/commands/lease_replies.hpp"

namespace holdfast {
namespace {

Status parse_batch(const Call& call, unsigned allowed, LeaseOptions& options) {
  RETURN_IF_ERROR(check_owner(call.arguments[1]));
  RETURN_IF_ERROR(parse_lease_options(call, 2, allowed | option::keys, options));
  if (!options.has(option::keys)) return fail("syntax error: KEYS is missing");
  return {};
}

// Reserves an integer for each key, so that a failed allocation cannot interrupt the batch.
void begin_batch_reply(const Call& call) {
  constexpr std::size_t max_integer_reply_bytes = 32;
  call.reply.buffer().reserve((call.keys.size() + 2) * max_integer_reply_bytes);
  call.reply.write_array_header(call.keys.size());
}

CommandResult handle_mlock(Call& call) {
  LeaseOptions options;
  RETURN_IF_ERROR(parse_batch(call, option::ttl | option::label, options));
  const LeaseRequest request = make_lease_request(call, call.arguments[1], options);

  bool are_all_available = true;
  std::size_t added_bytes = 0;
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    const LeaseEntry entry = call.open(i);
    const AcquireDecision decision = entry.evaluate_request(request);
    RETURN_IF_ERROR(check_lease_request(call, entry, request, decision));
    are_all_available = are_all_available && is_success(decision);
    if (decision == AcquireDecision::grant || decision == AcquireDecision::relabel) {
      added_bytes += get_allocation(entry, request).sizes.get_total();
    }
  }
  if (!are_all_available) {
    call.executor.counters().refusals.add();
    call.reply.write_null_array();
    return {};
  }
  RETURN_IF_ERROR(check_batch_capacity(call, added_bytes));

  begin_batch_reply(call);
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    LeaseEntry entry = call.open(i);
    // Evaluated again, because the second occurrence of a repeated key is a renewal.
    write_token(call.reply, entry.acquire(request, entry.evaluate_request(request)));
  }
  return {};
}

[[gnu::flatten]] CommandResult handle_mtouch(Call& call) {
  LeaseOptions options;
  RETURN_IF_ERROR(parse_batch(call, option::ttl, options));
  const std::string_view owner = call.arguments[1];

  // A renewal can fail only in these two cases, and a failure must change nothing.
  if (options.ttl > call.server().settings.max_ttl || !call.store().has_log_space()) {
    for (std::size_t i = 0; i < call.keys.size(); ++i) {
      const LeaseEntry entry = call.open(i);
      const Handle lease = find_renewable_lease(entry, owner, options);
      RETURN_IF_ERROR(check_renewal(call, entry, lease, options.ttl));
    }
  }

  call.reply.write_array_header(call.keys.size());
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    LeaseEntry entry = call.open(i);
    const Handle lease = find_renewable_lease(entry, owner, options);
    if (lease != no_handle) renew_lease(call, entry, lease, options);
    call.reply.write_boolean_integer(lease != no_handle);
  }
  return {};
}

CommandResult handle_munlock(Call& call) {
  LeaseOptions options;
  RETURN_IF_ERROR(parse_batch(call, 0, options));
  begin_batch_reply(call);
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    LeaseEntry entry = call.open(i);
    const Handle lease = entry.find_holder(call.arguments[1]);
    if (lease != no_handle) entry.remove_lease(lease, ChangeKind::released);
    call.reply.write_boolean_integer(lease != no_handle);
  }
  return {};
}

CommandResult handle_mislocked(Call& call) {
  call.reply.write_array_header(call.keys.size());
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    const LeaseEntry entry = call.open(i);
    call.reply.write_boolean_integer(entry.is_held() || entry.in_grace());
  }
  return {};
}

constexpr auto batch_rows = std::to_array<Command>({
    {.name = "mlock",
     .handler = handle_mlock,
     .arity = -5,
     .keys = KeySpec::labelled,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::batch,
     .syntax = "owner [EX seconds | PX milliseconds] [LABEL text] KEYS numkeys key [key ...]",
     .summary = "Acquires an exclusive lease on all of the keys, or on none.",
     .arguments = "owner: The owner of every lease.\n"
                  "EX, PX, LABEL: As for LOCK, applied to every key.\n"
                  "KEYS, key: The number of keys, followed by the keys.",
     .reply = "An array with the fencing token of each key, or nil if any key is not available.",
     .complexity = "O(N) for N keys.",
     .example = R"(
> MLOCK mover-1 EX 30 KEYS 2 doc:1 doc:2
1) (integer) 1800000000001000
2) (integer) 1800000000001000
> MLOCK mover-2 EX 30 KEYS 2 doc:2 doc:3
(nil))"},
    {.name = "mtouch",
     .handler = handle_mtouch,
     .arity = -5,
     .keys = KeySpec::labelled,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::batch,
     .syntax = "owner [EX seconds | PX milliseconds] KEYS numkeys key [key ...]",
     .summary = "Renews this owner's lease on each key.",
     .arguments = "owner: The owner of the leases.\n"
                  "EX, PX: The new TTL. The default is each lease's own TTL.\n"
                  "KEYS, key: The number of keys, followed by the keys.",
     .reply = "An array with TOUCH's reply, 1 or 0, for each key.",
     .complexity = "O(N) for N keys.",
     .example = R"(
> LOCK doc:1 mover-1 EX 30
(integer) 1800000000001000
> MTOUCH mover-1 KEYS 2 doc:1 doc:2
1) (integer) 1
2) (integer) 0)"},
    {.name = "munlock",
     .handler = handle_munlock,
     .arity = -5,
     .keys = KeySpec::labelled,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::batch,
     .syntax = "owner KEYS numkeys key [key ...]",
     .summary = "Releases this owner's lease on each key.",
     .arguments = "owner: The owner of the leases.\n"
                  "KEYS, key: The number of keys, followed by the keys.",
     .reply = "An array with UNLOCK's reply, 1 or 0, for each key.",
     .complexity = "O(N) for N keys.",
     .example = R"(
> LOCK doc:1 mover-1 EX 30
(integer) 1800000000001000
> MUNLOCK mover-1 KEYS 2 doc:1 doc:2
1) (integer) 1
2) (integer) 0)"},
    {.name = "mislocked",
     .handler = handle_mislocked,
     .arity = -2,
     .keys = KeySpec::all,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::batch,
     .syntax = "key [key ...]",
     .summary = "Returns whether each key is locked.",
     .arguments = "key: A key to check.",
     .reply = "An array with ISLOCKED's reply, 1 or 0, for each key.",
     .complexity = "O(N) for N keys.",
     .example = R"(
> LOCK doc:1 tab-1 EX 30
(integer) 1800000000001000
> MISLOCKED doc:1 doc:2
1) (integer) 1
2) (integer) 0)"},
});

}  // namespace

CommandRows get_batch_commands() { return batch_rows; }

}  // namespace holdfast
