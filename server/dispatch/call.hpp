#pragma once

#include "server/dispatch/argument_parser.hpp"
#include "server/dispatch/executor.hpp"
#include "server/dispatch/transaction_budget.hpp"

namespace holdfast {

enum class CallOrigin : std::uint8_t { client, exec, script };

// The client that a command runs for, and the destination of its reply.
struct Context {
  Executor& executor;
  ClientState& client;
  ReplyWriter& reply;
  CallOrigin origin = CallOrigin::client;

  ServerState& server() const { return executor.server(); }
  Store& store() const { return executor.server().store; }
  Transaction& transaction() const { return executor.transaction(); }
  std::size_t thread_index() const { return executor.thread_index(); }
  // A nested command runs in the transaction of an EXEC or a script, and cannot block.
  bool is_nested() const { return origin != CallOrigin::client; }
};

// One invocation of a command. The shards of `keys` are locked.
struct Call : Context {
  const Command& command;
  Arguments arguments;
  std::span<const Key> keys;

  LeaseEntry open(std::size_t key_index = 0) const { return transaction().open(keys[key_index]); }
  ArgumentParser make_parser(std::size_t first_index) const {
    return {command, arguments, first_index};
  }

  // Runs the first slice now, and the others between other clients' requests. A nested command
  // runs them all now.
  CommandResult run_incrementally(Continuation continuation) const {
    Result<SliceOutcome> slice = continuation(*this);
    while (is_nested() && slice && !slice->has_replied) {
      RETURN_IF_ERROR(check_transaction_time(*this));
      slice = continuation(*this);
    }
    RETURN_IF_ERROR(slice);
    if (!slice->has_replied) client.continuation = std::move(continuation);
    return slice->required_lsn;
  }
};

}  // namespace holdfast
