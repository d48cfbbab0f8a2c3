// The commands that remove leases across the keyspace, and DBSIZE, which removes the expired ones
// before it counts. They run in slices, with other clients served in between.
#include <format>

#include "server/base/escape.hpp"
#include "server/commands/command_table.hpp"
#include "server/commands/key_filter.hpp"
#include "server/dispatch/request_validation.hpp"
#include "server/store/scans.hpp"

namespace holdfast {
namespace {

class ForcedPurge {
 public:
  // The quoted pattern has at most four characters for each byte.
  static constexpr std::size_t max_description_bytes = 4 * limits::max_quoted_bytes + 128;

  ForcedPurge(KeyFilter filter, AuditLine audit_line, bool is_nested)
      : filter_(std::move(filter)), audit_line_(std::move(audit_line)), is_nested_(is_nested) {}
  ForcedPurge(ForcedPurge&&) = default;
  // The connection can close between slices, which have been committed unless they were nested.
  ~ForcedPurge() {  // NOLINT(bugprone-exception-escape): only allocation can fail
    if (!audit_line_.is_pending() || is_nested_ || purged_count_ == 0) return;
    audit_line_.set_description(format_description() + " before it was interrupted");
    audit_line_.write();
  }

  Result<SliceOutcome> operator()(const Context& context) {
    const auto visit = [&](const Shard& shard, Handle handle) {
      return purge_if_matching(context.transaction(), shard, handle);
    };
    SliceOutcome outcome;
    for (std::size_t budget = slice_budget; budget > 0 && !cursor_.is_done();) {
      outcome.required_lsn =
          std::max(outcome.required_lsn, cursor_.step(context.transaction(), budget, visit));
    }
    if (!cursor_.is_done()) return outcome;
    audit_line_.set_description(format_description());
    context.executor.add_audit_line(std::move(audit_line_));
    context.reply.write_size(purged_count_);
    outcome.has_replied = true;
    return outcome;
  }

 private:
  std::string format_description() const {
    return std::format("PURGE MATCH {} FORCE ended {} leases", quote_for_message(filter_.pattern()),
                       purged_count_);
  }

  std::size_t purge_if_matching(Transaction& transaction, const Shard& shard, Handle handle) {
    if (std::exchange(shard_index_, cursor_.shard_index()) != cursor_.shard_index()) {
      first_exempt_token_ = shard.next_token();
    }
    const Record& record = shard.record(handle);
    if (record.token() < first_exempt_token_ && filter_.matches_writable(record)) {
      transaction.open(shard.get_key(handle)).remove_lease(handle, ChangeKind::force_released);
      ++purged_count_;
    }
    return filter_.estimate_cost(record);
  }

  KeyFilter filter_;
  AuditLine audit_line_;
  bool is_nested_;
  LeaseCursor cursor_;
  std::size_t shard_index_ = SIZE_MAX;
  Token first_exempt_token_ = Token::none;  // waiters that are granted a purged key keep it
  std::size_t purged_count_ = 0;
};

enum class SweepReply : std::uint8_t { expired_count, key_count };

// Removes every expired lease, and then replies with their number or with the number of keys that
// remain in the client's database.
CommandResult sweep_and_count(const Call& call, SweepReply reply) {
  return call.run_incrementally([sweeper = ExpirySweeper(), reply](const Context& context) mutable {
    Transaction& transaction = context.transaction();
    if (sweeper.step(context.store(), transaction, slice_budget) <= transaction.now()) {
      return SliceOutcome{};
    }
    SliceOutcome outcome{.has_replied = true};
    std::size_t key_count = 0;
    const auto count = [&](Shard& shard) {
      key_count += shard.storage().key_counts().keys[context.client.db];
    };
    for (std::size_t index = 0; index < Store::shard_count; ++index) {
      outcome.required_lsn = std::max(outcome.required_lsn, transaction.scan_shard(index, count));
    }
    context.reply.write_size(reply == SweepReply::key_count ? key_count : sweeper.expired_count());
    return outcome;
  });
}

CommandResult handle_purge(Call& call) {
  constexpr unsigned match = 1;
  constexpr unsigned force = 2;
  unsigned given = 0;
  std::string_view pattern;
  for (ArgumentParser parser = call.make_parser(1); parser.next_option();) {
    if (parser.is("match")) {
      RETURN_IF_ERROR(parser.mark_once(match, given));
      RETURN_IF_ERROR(parser.take_text("pattern", limits::max_key_bytes, pattern));
    } else if (parser.is("force")) {
      RETURN_IF_ERROR(parser.mark_once(force, given));
    } else {
      return parser.reject();
    }
  }
  if (given == 0) return sweep_and_count(call, SweepReply::expired_count);
  if (given != (match | force)) {
    return fail(
        "PURGE MATCH ends live leases, so it needs both a pattern and FORCE: "
        "PURGE MATCH pattern FORCE");
  }
  RETURN_IF_ERROR(check_forced_purge_permission(*call.client.user()));
  Result<AuditLine> audit_line =
      AuditLine::reserve(call.client, ForcedPurge::max_description_bytes);
  RETURN_IF_ERROR(audit_line);
  return call.run_incrementally(
      ForcedPurge(KeyFilter(call.client, pattern), std::move(*audit_line), call.is_nested()));
}

CommandResult handle_dbsize(Call& call) { return sweep_and_count(call, SweepReply::key_count); }

CommandResult handle_flush(Call& call) {
  return refuse("{} is disabled because it would release locks; use PURGE MATCH pattern FORCE",
                to_upper(call.command.name));
}

constexpr auto purge_rows = std::to_array<Command>({
    {.name = "purge",
     .handler = handle_purge,
     .arity = -1,
     .flags = flag::writes | flag::all_shards,
     .group = Group::keyspace,
     .syntax = "[MATCH pattern FORCE]",
     .summary = "Removes expired leases now. With MATCH and FORCE, it instead ends the live "
                "leases of the matching keys in this database, which the server logs as a forced "
                "release.",
     .arguments = "MATCH: A glob pattern for the keys.\n"
                  "FORCE: Confirms that live leases are to be ended.",
     .reply = "The number of leases removed.",
     .complexity =
         "O(E) for E expired leases. With MATCH, O(N) for N leases in the server. It runs "
         "in slices.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> PURGE
(integer) 0
> PURGE MATCH doc:* FORCE
(integer) 1)"},
    {.name = "dbsize",
     .handler = handle_dbsize,
     .arity = 1,
     .flags = flag::reads | flag::all_shards | flag::in_scripts,
     .group = Group::keyspace,
     .summary = "Counts the keys in this database that have a known holder.",
     .reply = "The number of keys.",
     .complexity = "O(E) for E expired leases that have not been removed yet. It runs in slices.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> DBSIZE
(integer) 1)"},
    {.name = "flushall",
     .handler = handle_flush,
     .arity = -1,
     .flags = flag::writes,
     .group = Group::keyspace,
     .summary = "Always fails, so that a command that is meant to clear a cache never releases "
                "locks. Use PURGE.",
     .reply = "An error.",
     .example = R"(
> FLUSHALL
(error) ERR FLUSHALL is disabled because it would release locks; use PURGE MATCH pattern FORCE)"},
    {.name = "flushdb",
     .handler = handle_flush,
     .arity = -1,
     .flags = flag::writes,
     .group = Group::keyspace,
     .summary = "Always fails, like FLUSHALL.",
     .reply = "An error.",
     .example = R"(
> FLUSHDB
(error) ERR FLUSHDB is disabled because it would release locks; use PURGE MATCH pattern FORCE)"},
});

}  // namespace

CommandRows get_purge_commands() { return purge_rows; }

}  // namespace holdfast
