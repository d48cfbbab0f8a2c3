#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "protocol/reply_writer.hpp"
#include "server/dispatch/audit_line.hpp"
#include "server/dispatch/client_state.hpp"
#include "server/dispatch/cost_model.hpp"
#include "server/dispatch/request_timer.hpp"
#include "server/dispatch/server_state.hpp"
#include "server/store/transaction.hpp"

namespace holdfast {

// The state of the current attempt to run a script or an EXEC. See run_atomically().
struct AtomicRun {
  std::optional<Error> refusal;
  ShardSet missing_shards;
  std::optional<Error> capacity_error;      // the result unless the run releases something
  UserAccount* exceeded_account = nullptr;  // whose quota `capacity_error` names, if any
  bool has_released = false;                // it lowered a count
  bool has_found_object = false;
  bool has_shown_unknown_key = false;  // in a grace period, as if that key existed
  std::size_t unchecked_cost = 0;      // since the time was last checked, in trivial commands
};

// Runs the requests of all the connections of one worker thread.
//
// A function that returns a LogSequenceNumber returns the LSN that the log must commit before the
// bytes that it wrote may be sent.
class Executor {
 public:
  Executor(ServerState& server, std::size_t thread_index)
      : server_(server),
        counters_(server.thread_counters[thread_index]),
        thread_index_(thread_index),
        transaction_(server.store),
        timer_(server.store.clock()),
        cost_model_(server.commands.commands().size()) {}

  ServerState& server() { return server_; }
  ThreadCounters& counters() { return counters_; }
  std::size_t thread_index() const { return thread_index_; }
  Transaction& transaction() { return transaction_; }
  // The caller of execute() starts the timer, unless the request is trivial.
  RequestTimer& timer() { return timer_; }
  CostModel& cost_model() { return cost_model_; }

  // Sets each request's command and key hash, and prefetches the memory that it will access.
  void prepare(std::span<Request> requests) const;

  // Removes a slice of the expired holders of the keys that `request` declares, and returns whether
  // none is left. Otherwise execute() would remove them all in one step.
  bool expire_holders_ahead(const Request& request, const ClientState& client);
  // Writes the reply, or leaves the client blocked.
  [[nodiscard]] LogSequenceNumber execute(const Request& request, const Context& context);
  // Runs the next slice of the client's continuation.
  [[nodiscard]] LogSequenceNumber resume(const Context& context);
  // Runs `request` within run_atomically(), and writes the reply unless is_aborted() is then true.
  // The enclosing commit() returns the LSN.
  void execute_nested(const Request& request, const Context& context);
  AtomicRun& atomic_run() { return atomic_run_; }
  // Whether the script or EXEC must stop at once, to be rolled back.
  bool is_aborted() const { return atomic_run_.refusal || !atomic_run_.missing_shards.empty(); }
  void abort_run(Error refusal) {
    if (!is_aborted()) atomic_run_.refusal = std::move(refusal);
  }
  // Rolls back the transaction, with its audit lines.
  [[gnu::cold]] void roll_back();
  // Ends the active transaction, if any, after an exception has interrupted its command.
  [[gnu::cold]] void end_interrupted_transaction();
  // Adds the shards that `request` needs to `shards`.
  void add_shards(const Request& request, ShardSet& shards) const;

  // Counts `error` and writes it. Every error reply of the server's own goes through here.
  [[gnu::cold]] void write_error(ReplyWriter& reply, const Error& error);

  // Divides `elapsed` equally among the commands that have run since the previous call.
  void record_elapsed_time(std::chrono::nanoseconds elapsed);
  // Returns the number of keys that commands have accessed since the previous call.
  std::size_t take_key_count() { return std::exchange(key_count_, 0); }

  // Reserves and adds an audit line. It must precede the release, which must not happen on failure.
  Status audit_forced_release(ClientState& client, std::string_view description);
  // Writes `line` when the transaction has committed, or now if there is none.
  void add_audit_line(AuditLine line);
  // Writes a warning, unless this worker has written one in the last second.
  void log_throttled_warning(std::string_view line);

  // The ARGV of the script that is running, if any.
  Arguments script_arguments() const { return script_arguments_; }
  void set_script_arguments(Arguments arguments) { script_arguments_ = arguments; }

 private:
  bool validate_or_enqueue(const Request& request, const Context& context);
  LogSequenceNumber run_command(const Request& request, const Context& context, bool is_nested);
  CommandResult run_with_keys(Call& call, LogSequenceNumber& required_lsn);
  Status check_budget(const Request& request, const Context& context);
  bool lock_shards(const Request& request, std::uint64_t& key_hash);
  LogSequenceNumber commit(const CommandResult& result) {
    if (!result && result.error().is_refusal()) roll_back();
    return transaction_.commit();
  }
  void report_failure(const Request& request, const Context& context, Error error);
  void write_audit_lines();

  ServerState& server_;
  ThreadCounters& counters_;
  std::size_t thread_index_;
  Transaction transaction_;
  std::vector<CommandCounters*> untimed_commands_;
  std::vector<AuditLine> audit_lines_;
  std::size_t key_count_ = 0;
  Arguments script_arguments_;
  AtomicRun atomic_run_;
  Instant next_warning_time_{};
  RequestTimer timer_;
  CostModel cost_model_;
};

}  // namespace holdfast
