// The commands on one key's leases that do not name an owner.
#include <format>

#include "server/base/escape.hpp"
#include "server/commands/command_table.hpp"
#include "server/commands/key_filter.hpp"
#include "server/commands/lease_replies.hpp"
#include "server/commands/string_checks.hpp"

namespace holdfast {
namespace {

CommandResult handle_islocked(Call& call) {
  LeaseOptions options;
  RETURN_IF_ERROR(parse_lease_options(call, 2, option::token, options));
  const LeaseEntry entry = call.open();
  if (has_unknown_holder(entry)) note_unknown_key_shown(call);
  call.reply.write_boolean_integer(options.has(option::token)
                                       ? entry.find_holder(options.token) != no_handle
                                       : entry.is_held() || entry.in_grace());
  return {};
}

CommandResult handle_lockinfo(Call& call) {
  HolderSelection selection;
  unsigned given = 0;
  for (ArgumentParser parser = call.make_parser(2); parser.next_option();) {
    if (!parser.is("after")) return parser.reject();
    RETURN_IF_ERROR(parser.mark_once(1, given));
    RETURN_IF_ERROR(
        parser.take_integer(0, static_cast<std::int64_t>(max_token), selection.after_token));
  }
  write_key_info(call, call.open().get_key_info(selection));
  return {};
}

// A lease with no expiry has no deadline at which a revocation would take effect.
bool is_immediate_revocation(const LeaseEntry& entry, Handle lease, bool has_now_option) {
  return has_now_option || entry.record(lease).deadline() == no_deadline;
}

void revoke_lease(LeaseEntry& entry, Handle lease, bool has_now_option) {
  if (is_immediate_revocation(entry, lease, has_now_option)) {
    entry.remove_lease(lease, ChangeKind::force_released);
  } else {
    entry.revoke(lease);
  }
}

// Revokes the leases that a key has when the command starts, in slices.
class BulkRevocation {
 public:
  BulkRevocation(const Key& key, bool has_now_option)
      : key_name_(key.name), has_now_option_(has_now_option) {}

  Result<SliceOutcome> operator()(const Context& context) {
    const Key key = context.store().make_key(key_name_, context.client.db);
    SliceOutcome outcome;
    outcome.required_lsn =
        context.transaction().with_shard(Store::get_shard_index(key.hash), [&](const Shard& shard) {
          outcome.has_replied = revoke_slice(context.transaction().open(key), shard);
        });
    if (outcome.has_replied) context.reply.write_size(revoked_count_);
    return outcome;
  }

 private:
  // Returns whether no lease remains.
  bool revoke_slice(LeaseEntry entry, const Shard& shard) {
    if (first_exempt_token_ == Token::none) first_exempt_token_ = shard.next_token();
    const std::vector<Handle> leases = entry.get_holders(last_token_, slice_budget);
    for (const Handle lease : leases) {
      last_token_ = entry.record(lease).token();
      if (last_token_ >= first_exempt_token_) return true;
      revoke_lease(entry, lease, has_now_option_);
      ++revoked_count_;
    }
    return leases.size() < slice_budget;
  }

  std::string key_name_;
  bool has_now_option_;
  Token first_exempt_token_ = Token::none;
  Token last_token_ = Token::none;
  std::size_t revoked_count_ = 0;
};

CommandResult handle_revoke(Call& call) {
  LeaseOptions options;
  RETURN_IF_ERROR(parse_lease_options(call, 2, option::token | option::now, options));
  LeaseEntry entry = call.open();
  const bool has_now_option = options.has(option::now);
  // A key with more holders than these is revoked in slices.
  std::vector<Handle> leases = options.has(option::token)
                                   ? std::vector{entry.find_holder(options.token)}
                                   : entry.get_holders(Token::none, limits::max_audited_holders);
  std::erase(leases, no_handle);

  for (const Handle lease : leases) {
    const bool ends_now = is_immediate_revocation(entry, lease, has_now_option);
    // A library renews many of these in one script, and could not be told of just one.
    if (!ends_now && entry.record(lease).is_durable() && entry.record(lease).is_redis_key()) {
      return refuse(
          "the key is a hash, set, sorted set or list, or was written with one, so its holder "
          "would not learn of a revocation; use REVOKE with NOW");
    }
    RETURN_IF_ERROR(
        authorize_forced_release(call, entry, lease, ends_now ? "REVOKE NOW" : "REVOKE"));
  }
  if (!options.has(option::token) && entry.holder_count() > leases.size()) {
    RETURN_IF_ERROR(call.executor.audit_forced_release(
        call.client,
        std::format("REVOKE{} of key {}, {} more holders", has_now_option ? " NOW" : "",
                    quote_for_message(call.arguments[1]), entry.holder_count() - leases.size())));
    return call.run_incrementally(BulkRevocation(call.keys[0], has_now_option));
  }
  for (const Handle lease : leases) revoke_lease(entry, lease, has_now_option);
  call.reply.write_size(leases.size());
  return {};
}

constexpr auto lease_query_rows = std::to_array<Command>({
    {.name = "islocked",
     .handler = handle_islocked,
     .arity = -2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::lease,
     .syntax = "key [TOKEN token]",
     .summary = "Returns whether a key is locked. In a grace period every key is.",
     .arguments = "key: The key to check.\n"
                  "TOKEN: Checks instead whether the grant with this fencing token is live.",
     .reply = "1 or 0.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> ISLOCKED doc:42
(integer) 1
> ISLOCKED doc:42 TOKEN 7
(integer) 0)"},
    {.name = "lockinfo",
     .handler = handle_lockinfo,
     .arity = -2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::lease,
     .syntax = "key [AFTER token]",
     .summary = "Returns a key's holders, their remaining TTLs and the number of waiters.",
     .arguments = "key: The key to inspect.\n"
                  "AFTER: Lists only the holders with a higher fencing token.",
     .reply = "A map of `state`, `mode`, `waiters`, `free_in_ms` and `holders`, which lists at "
              "most 100. If it omits any, `holder_count` is their total. A user without "
              "`@force` sees a digest in place of the owner of a lease that LOCK granted.",
     .complexity = "O(log H + N) for H holders, of which N are listed.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30 LABEL Alice
(integer) 1800000000001000
> LOCKINFO doc:42
1# "state" => "held"
2# "mode" => "exclusive"
3# "waiters" => (integer) 0
4# "free_in_ms" => (integer) 30000
5# "holders" =>
   1) 1# "owner" => "tab-1"
      2# "label" => "Alice"
      3# "token" => (integer) 1800000000001000
      4# "ttl_ms" => (integer) 30000
      5# "lease_ms" => (integer) 30000
      6# "age_ms" => (integer) 0)"},
    {.name = "revoke",
     .handler = handle_revoke,
     .arity = -2,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::forces | flag::in_scripts,
     .group = Group::lease,
     .syntax = "key [TOKEN token] [NOW]",
     .summary = "Prevents a key's leases from being renewed, so that they end at their deadlines. "
                "A lease with no expiry ends immediately. The server logs it as a forced release.",
     .arguments = "key: The locked key.\n"
                  "TOKEN: Revokes only the grant with this fencing token.\n"
                  "NOW: Ends the leases immediately, even though their holders may still be "
                  "working.",
     .reply = "The number of leases affected.",
     .complexity = "O(H log H) for H holders. With over 1,024 holders it runs in slices.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> REVOKE doc:42
(integer) 1
> TOUCH doc:42 tab-1
(integer) 0)"},
});

}  // namespace

CommandRows get_lease_query_commands() { return lease_query_rows; }

}  // namespace holdfast
