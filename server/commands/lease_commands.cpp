// LOCK, TOUCH and UNLOCK. Their handlers, Executor::execute() and Transaction::flush_changes() are
// flattened, which saves about 9% of the server's CPU time in the `cycle` benchmark. Whatever they
// rarely call is marked noinline. That is essential for any function that uses std::format, whose
// flattened code takes many minutes to compile.
#include "server/commands/command_table.hpp"
#include "server/commands/lease_checks.hpp"
#include "server/commands/lease_replies.hpp"
#include "server/commands/waiting.hpp"

namespace holdfast {
namespace {

[[gnu::flatten]] CommandResult handle_lock(Call& call) {
  constexpr unsigned allowed = option::ttl | option::label | option::with_info | option::block |
                               option::mode | option::takeover;
  LeaseOptions options;
  RETURN_IF_ERROR(check_owner(call.arguments[2]));
  RETURN_IF_ERROR(parse_lease_options(call, 3, allowed, options));
  if (options.has(option::block) && options.has(option::takeover)) {
    return fail("syntax error: TAKEOVER never waits, so it cannot be combined with BLOCK");
  }

  const LeaseRequest request = make_lease_request(call, call.arguments[2], options);
  LeaseEntry entry = call.open();
  const AcquireDecision decision = entry.evaluate_request(request);
  RETURN_IF_ERROR(check_lease_request(call, entry, request, decision));

  Token token = Token::none;
  if (is_success(decision)) {
    if (decision == AcquireDecision::grant && options.has(option::takeover) && entry.is_held()) {
      const Handle displaced = entry.find_holder(request.takeover_token);
      RETURN_IF_ERROR(authorize_forced_release(call, entry, displaced, "TAKEOVER"));
    }
    token = entry.acquire(request, decision);
    if (!options.has(option::with_info)) call.transaction().narrow_dependency_to_lease(token);
  } else if (options.has(option::block) && !call.is_nested()) {
    RETURN_IF_ERROR(begin_wait(call, entry, request, options));
    return {};
  } else {
    call.executor.counters().refusals.add();
  }

  if (options.has(option::with_info)) call.reply.write_array_header(2);
  write_token(call.reply, token);
  if (options.has(option::with_info)) {
    write_key_info(call, entry.get_key_info({request.owner}), request.owner,
                   options.has(option::block) ? std::optional(Duration{}) : std::nullopt);
  }
  return {};
}

[[gnu::flatten]] CommandResult handle_touch(Call& call) {
  constexpr unsigned allowed = option::ttl | option::token | option::with_info | option::mode;
  LeaseOptions options;
  RETURN_IF_ERROR(check_owner(call.arguments[2]));
  RETURN_IF_ERROR(parse_lease_options(call, 3, allowed, options));

  LeaseEntry entry = call.open();
  const Handle lease = find_renewable_lease(entry, call.arguments[2], options);
  RETURN_IF_ERROR(check_renewal(call, entry, lease, options.ttl));
  bool is_renewed = lease != no_handle;
  if (is_renewed) {
    renew_lease(call, entry, lease, options);
  } else if (entry.in_grace() && options.has(option::token) &&
             call.store().accepts_reclaim(options.token)) {
    RETURN_IF_ERROR(check_new_owner("owner", call.arguments[2]));
    RETURN_IF_ERROR(check_capacity(call, AcquireDecision::grant));
    LeaseRequest request = make_lease_request(call, call.arguments[2], options);
    // The lease's own TTL was lost in the restart, so the maximum is the only safe assumption.
    if (!options.has(option::ttl)) request.ttl = call.server().settings.max_ttl;
    is_renewed = entry.reclaim(request, options.token);
  }

  if (options.has(option::with_info)) call.reply.write_array_header(2);
  call.reply.write_boolean_integer(is_renewed);
  if (options.has(option::with_info)) {
    write_key_info(call, entry.get_key_info({call.arguments[2]}), call.arguments[2]);
  }
  return {};
}

[[gnu::flatten]] CommandResult handle_unlock(Call& call) {
  LeaseOptions options;
  RETURN_IF_ERROR(check_owner(call.arguments[2]));
  RETURN_IF_ERROR(parse_lease_options(call, 3, option::token, options));
  LeaseEntry entry = call.open();
  const Handle lease = find_lease(entry, call.arguments[2], options);
  if (lease != no_handle) entry.remove_lease(lease, ChangeKind::released);
  call.reply.write_boolean_integer(lease != no_handle);
  return {};
}

constexpr std::string_view touch_syntax =
    "key owner [EX seconds | PX milliseconds] [TOKEN token] [WITHINFO] [SHARED | LIMIT count]";
constexpr std::string_view touch_arguments =
    "key: The locked key.\n"
    "owner: The owner that was passed to LOCK.\n"
    "EX, PX: The new TTL, counted from now. The default is the lease's own TTL.\n"
    "TOKEN: Renews only the grant with this fencing token.\n"
    "WITHINFO: Adds the key's state to the reply. A user without `@force` sees a digest in place "
    "of any other owner.\n"
    "SHARED, LIMIT: The lease's mode. It is used only to reclaim a lease from a `--memory-only` "
    "server after a restart.";
constexpr std::string_view touch_reply =
    "1 if the lease was renewed, or 0 if `owner` does not hold the key or its lease is revoked. "
    "With WITHINFO, an array of that integer and LOCKINFO's map.";

constexpr auto lease_rows = std::to_array<Command>({
    {.name = "lock",
     .handler = handle_lock,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::may_block | flag::in_scripts,
     .group = Group::lease,
     .syntax = "key owner [EX seconds | PX milliseconds] [LABEL text] [WITHINFO] [BLOCK "
               "milliseconds] [SHARED | LIMIT count] [TAKEOVER token]",
     .summary = "Acquires a lease on a key, or renews the lease that this owner already has.",
     .arguments = "key: The name of the resource to lock.\n"
                  "owner: A unique string that identifies the holder. TOUCH and UNLOCK require "
                  "it.\n"
                  "EX, PX: The TTL in seconds or milliseconds. The default is `--default-ttl`.\n"
                  "LABEL: Text that LOCKINFO shows with the lease, such as the user's name.\n"
                  "WITHINFO: Adds the key's state to the reply. A user without `@force` sees a "
                  "digest in place of any other owner.\n"
                  "BLOCK: Waits in the key's queue for up to this long. 0 means no timeout.\n"
                  "SHARED: Shares the key with any number of other SHARED holders.\n"
                  "LIMIT: Shares the key among at most `count` holders, as a semaphore.\n"
                  "TAKEOVER: Replaces the lease that has this token. This is a forced release.",
     .reply = "The fencing token, or nil if the key is not available. With WITHINFO, an array "
              "of that value and LOCKINFO's map.",
     .complexity = "O(1). WITHINFO adds O(H) for H holders.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30 LABEL Alice
(integer) 1800000000001000
> LOCK doc:42 tab-2 EX 30
(nil))"},
    {.name = "touch",
     .handler = handle_touch,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::lease,
     .error_hint = "; if your client rewrites TOUCH as Redis's command of that name, send RENEW, "
                   "which takes the same arguments",
     .syntax = touch_syntax,
     .summary = "Renews this owner's lease. It never moves the deadline earlier.",
     .arguments = touch_arguments,
     .reply = touch_reply,
     .complexity = "O(1). WITHINFO adds O(H) for H holders.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> TOUCH doc:42 tab-1
(integer) 1
> TOUCH doc:42 tab-2
(integer) 0)"},
    {.name = "renew",
     .handler = handle_touch,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::lease,
     .acl_alias = "touch",
     .syntax = touch_syntax,
     .summary = "An alias of TOUCH, for clients that rewrite a command of that name.",
     .arguments = touch_arguments,
     .reply = touch_reply,
     .complexity = "O(1). WITHINFO adds O(H) for H holders.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> RENEW doc:42 tab-1 EX 60
(integer) 1)"},
    {.name = "unlock",
     .handler = handle_unlock,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::lease,
     .syntax = "key owner [TOKEN token]",
     .summary = "Releases this owner's lease.",
     .arguments = "key: The locked key.\n"
                  "owner: The owner that was passed to LOCK.\n"
                  "TOKEN: Releases only the grant with this fencing token.",
     .reply = "1 if the lease was released, or 0 if `owner` does not hold the key.",
     .complexity = "O(1), plus O(1) for each waiter that is granted the key.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> UNLOCK doc:42 tab-1
(integer) 1
> UNLOCK doc:42 tab-1
(integer) 0)"},
});

}  // namespace

CommandRows get_lease_commands() { return lease_rows; }

}  // namespace holdfast
