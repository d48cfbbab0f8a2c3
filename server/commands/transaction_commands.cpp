// MULTI, EXEC, DISCARD and WATCH. The executor queues the commands after MULTI.
#include "server/commands/command_table.hpp"
#include "server/commands/watching.hpp"
#include "server/dispatch/atomic_run.hpp"

namespace holdfast {
namespace {

CommandResult handle_multi(Call& call) {
  if (call.client.multi) return fail("MULTI calls can not be nested");
  call.client.multi.emplace();
  call.reply.write_ok();
  return {};
}

CommandResult handle_discard(Call& call) {
  if (!call.client.multi) return fail("DISCARD without MULTI");
  call.client.multi.reset();
  unwatch_all(call);
  call.reply.write_ok();
  return {};
}

Status run_queued_requests(const Call& call, const MultiQueue& queue) {
  if (has_watched_key_changed(call)) {
    call.reply.write_null_array();
    return {};
  }
  call.server().scripts.reset_budget(call.thread_index());
  call.reply.write_array_header(queue.requests.size());
  const Context nested{call.executor, call.client, call.reply, CallOrigin::exec};
  // The reply is charged to the buffer pool only once it is complete.
  const std::size_t max_reply_bytes =
      std::min(limits::max_reply_bytes, call.server().settings.budget.pooled_buffer_bytes / 2);
  const std::size_t max_buffer_size = call.reply.buffer().size() + max_reply_bytes;
  for (const StoredRequest& request : queue.requests) {
    if (call.reply.buffer().size() > max_buffer_size) return make_reply_size_error(max_reply_bytes);
    call.executor.execute_nested(request.get(), nested);
    if (call.executor.is_aborted()) break;
  }
  return {};
}

Failure make_discard_error(const Error& cause) {
  std::string_view text = cause.text();
  if (text.starts_with("ERR ")) text.remove_prefix(4);
  return fail(ErrorPrefix::execabort, "Transaction discarded because of: {}", text);
}

CommandResult execute_queue(const Call& call, const MultiQueue& queue) {
  if (queue.exec_error) return make_discard_error(*queue.exec_error);
  if (queue.is_aborted) {
    return fail(ErrorPrefix::execabort, "Transaction discarded because of previous errors.");
  }
  if (call.client.has_failed_watch) {
    return fail(ErrorPrefix::execabort, "Transaction discarded because a WATCH before it failed.");
  }
  ShardSet shards;
  for (const StoredRequest& request : queue.requests)
    call.executor.add_shards(request.get(), shards);
  add_watched_shards(call, shards);
  call.transaction().begin(shards);
  const Status status = run_atomically(call, [&] { return run_queued_requests(call, queue); });
  const LogSequenceNumber required_lsn = call.transaction().commit();
  if (!status) {
    // Written here, because an error that a handler returns carries no LSN.
    call.executor.counters().commands[call.command.index].failed.add();
    call.executor.write_error(call.reply,
                              Error(ErrorPrefix::execabort,
                                    "Transaction discarded because of: " + status.error().text()));
  }
  return required_lsn;
}

CommandResult handle_exec(Call& call) {
  if (!call.client.multi) return fail("EXEC without MULTI");
  CommandResult result = execute_queue(call, *std::exchange(call.client.multi, std::nullopt));
  unwatch_all(call);
  return result;
}

CommandResult handle_watch(Call& call) {
  if (call.client.multi) return fail("WATCH inside MULTI is not allowed");
  RETURN_IF_ERROR(watch_keys(call));
  call.reply.write_ok();
  return {};
}

CommandResult handle_unwatch(Call& call) {
  // EXEC ends every watch itself.
  if (!call.is_nested()) unwatch_all(call);
  call.reply.write_ok();
  return {};
}

constexpr auto transaction_rows = std::to_array<Command>({
    {.name = "multi",
     .handler = handle_multi,
     .arity = 1,
     .flags = flag::never_queued,
     .group = Group::transactions,
     .summary = "Starts a transaction. The commands that follow are queued until EXEC or DISCARD.",
     .reply = "OK.",
     .example = R"(
> MULTI
OK
> ISLOCKED doc:42
QUEUED)"},
    {.name = "exec",
     .handler = handle_exec,
     .arity = 1,
     .flags = flag::never_queued,
     .group = Group::transactions,
     .summary = "Runs the queued commands atomically, with the clock stopped. A queued LOCK "
                "ignores BLOCK.",
     .reply = "An array with the reply to each queued command, or nil if a watched key has "
              "changed. If one of Holdfast's own limits or rules refuses a command, everything is "
              "rolled back, and the reply is an EXECABORT error that names the cause.",
     .complexity = "The sum of the queued commands.",
     .example = R"(
> MULTI
OK
> LOCK doc:42 tab-1 EX 30
QUEUED
> ISLOCKED doc:42
QUEUED
> EXEC
1) (integer) 1800000000001000
2) (integer) 1)"},
    {.name = "discard",
     .handler = handle_discard,
     .arity = 1,
     .flags = flag::never_queued,
     .group = Group::transactions,
     .summary = "Discards the queued commands and ends the transaction.",
     .reply = "OK.",
     .complexity = "O(N) for N queued commands.",
     .example = R"(
> MULTI
OK
> DISCARD
OK)"},
    {.name = "watch",
     .handler = handle_watch,
     .arity = -2,
     .keys = KeySpec::all,
     .flags = flag::reads | flag::never_queued,
     .group = Group::transactions,
     .since = "0.2.0",
     .syntax = "key [key ...]",
     .summary = "Makes the next EXEC do nothing if one of these keys is written, renewed or "
                "expires before it. If WATCH fails, so does that EXEC.",
     .arguments = "key: A key to watch.",
     .reply = "OK.",
     .complexity = "O(N log N) for N keys.",
     .example = R"(
> WATCH job:1
OK)"},
    {.name = "unwatch",
     .handler = handle_unwatch,
     .arity = 1,
     .group = Group::transactions,
     .since = "0.2.0",
     .summary = "Ends all watches of this connection, as EXEC and DISCARD do.",
     .reply = "OK.",
     .complexity = "O(N log N) for N watched keys.",
     .example = R"(
> UNWATCH
OK)"},
});

}  // namespace

CommandRows get_transaction_commands() { return transaction_rows; }

}  // namespace holdfast
