// TYPE, and the commands that list the keyspace. Those run in slices, with other clients served in
// between.
#include <charconv>

#include "server/base/prefetch.hpp"
#include "server/commands/command_table.hpp"
#include "server/commands/key_filter.hpp"
#include "server/commands/lease_replies.hpp"
#include "server/commands/string_checks.hpp"
#include "server/dispatch/deferred_array_reply.hpp"
#include "server/store/scans.hpp"

namespace holdfast {
namespace {

struct ListOptions {
  std::size_t count;
  std::string_view pattern = "*";
  std::optional<std::string_view> type_name;
};

Status parse_locks_options(ArgumentParser parser, ListOptions& options) {
  for (unsigned given = 0; parser.next_option();) {
    if (parser.is("match")) {
      RETURN_IF_ERROR(parser.mark_once(1, given));
      RETURN_IF_ERROR(parser.take_text("pattern", limits::max_key_bytes, options.pattern));
    } else if (parser.is("limit")) {
      RETURN_IF_ERROR(parser.mark_once(2, given));
      RETURN_IF_ERROR(parser.take_integer(0, INT64_MAX, options.count));
    } else {
      return parser.reject();
    }
  }
  return {};
}

// As in Redis, the last of a repeated option applies.
Status parse_scan_options(ArgumentParser parser, ListOptions& options) {
  while (parser.next_option()) {
    if (parser.is("match")) {
      RETURN_IF_ERROR(parser.take_text("pattern", limits::max_key_bytes, options.pattern));
    } else if (parser.is("count")) {
      RETURN_IF_ERROR(parser.take_integer(1, INT64_MAX, options.count));
    } else if (parser.is("type")) {
      RETURN_IF_ERROR(parser.take_text("type", limits::max_key_bytes, options.type_name.emplace()));
    } else {
      return parser.reject();
    }
  }
  return {};
}

// Collects keys from a cursor. Its upper 32 bits are a shard index, and its lower 32 bits are the
// cursor in that shard's hash index.
class KeyScan {
 public:
  KeyScan(const Context& context, const ListOptions& options, std::uint64_t cursor)
      : filter_(context.client, options.pattern),
        type_name_(options.type_name),
        cursor_(cursor),
        remaining_count_(options.count),
        keys_(context) {}

  [[nodiscard]] LogSequenceNumber run_slice(Transaction& transaction) {
    LogSequenceNumber required_lsn = 0;
    for (std::size_t cost = 0; cost < slice_budget && !is_done();) {
      const std::size_t shard_index = cursor_ >> 32;
      std::uint32_t next = 0;
      const auto scan = [&](const Shard& shard) { cost += collect_keys(transaction, shard, next); };
      required_lsn = std::max(required_lsn, transaction.scan_shard(shard_index, scan));
      cursor_ = (shard_index + (next == 0 ? 1 : 0)) << 32 | next;
    }
    return required_lsn;
  }

  bool is_done() const { return is_at_end() || remaining_count_ == 0 || keys_.is_full(); }
  std::uint64_t cursor() const { return is_at_end() ? 0 : cursor_; }
  const DeferredArrayReply& keys() const { return keys_; }

 private:
  bool is_at_end() const { return cursor_ >> 32 >= Store::shard_count; }
  bool matches_type(const Shard& shard, Handle handle) const {
    return !type_name_ || is_keyword(*type_name_, get_type_name(shard.get_object_type(handle)));
  }

  // Sets `next` to the shard's next cursor, and returns the cost.
  std::size_t collect_keys(Transaction& transaction, const Shard& shard, std::uint32_t& next) {
    const std::size_t count =
        std::min(remaining_count_, 1 + slice_budget / (8 + filter_.pattern().size()));
    handles_.clear();
    next = shard.index().scan(static_cast<std::uint32_t>(cursor_), count, handles_);
    remaining_count_ -= std::min(remaining_count_, handles_.size());

    std::size_t cost = 1;
    for (const Handle handle : handles_) prefetch(&shard.record(handle));
    for (const Handle handle : handles_) {
      const Record& record = shard.record(handle);
      cost += filter_.estimate_cost(record);
      if (filter_.matches(record) && matches_type(shard, handle) &&
          (shard.is_live(handle) || transaction.open(shard.get_key(handle)).is_held())) {
        keys_.add_element().write_bulk_string(record.key());
      }
    }
    return cost;
  }

  KeyFilter filter_;
  std::optional<std::string> type_name_;
  std::uint64_t cursor_;
  std::size_t remaining_count_;
  std::vector<Handle> handles_;
  DeferredArrayReply keys_;
};

class LeaseListing {
 public:
  LeaseListing(const Context& context, const ListOptions& options)
      : filter_(context.client, options.pattern), max_count_(options.count), leases_(context) {}

  Result<SliceOutcome> operator()(const Context& context) {
    RETURN_IF_ERROR(leases_.check_capacity());
    OwnerRedactor redactor(context);
    const auto visit = [&](const Shard& shard, Handle handle) {
      if (is_done()) return slice_budget;
      if (filter_.matches(shard.record(handle))) {
        ReplyWriter element = leases_.add_element();
        write_holder(element, shard.get_lease(handle), redactor);
      }
      return filter_.estimate_cost(shard.record(handle));
    };
    LogSequenceNumber required_lsn = 0;
    for (std::size_t budget = slice_budget; budget > 0 && !is_done();) {
      required_lsn = std::max(required_lsn, cursor_.step(context.transaction(), budget, visit));
    }
    const bool is_complete = is_done() && !leases_.is_full();
    if (is_complete) leases_.write(context.reply);
    return SliceOutcome{required_lsn, is_complete};
  }

 private:
  bool is_done() const {
    return cursor_.is_done() || leases_.size() == max_count_ || leases_.is_full();
  }

  KeyFilter filter_;
  std::size_t max_count_;
  LeaseCursor cursor_;
  DeferredArrayReply leases_;
};

CommandResult handle_locks(Call& call) {
  ListOptions options{.count = 100};
  RETURN_IF_ERROR(parse_locks_options(call.make_parser(1), options));
  return call.run_incrementally(LeaseListing(call, options));
}

CommandResult handle_scan(Call& call) {
  const std::string_view text = call.arguments[1];
  std::uint64_t cursor = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), cursor);
  if (error != std::errc() || end != text.end()) return fail("invalid cursor");
  ListOptions options{.count = 10};
  RETURN_IF_ERROR(parse_scan_options(call.make_parser(2), options));
  return call.run_incrementally(
      [scan = KeyScan(call, options, cursor)](const Context& context) mutable {
        const LogSequenceNumber required_lsn = scan.run_slice(context.transaction());
        if (scan.is_done()) {
          context.reply.write_array_header(2);
          context.reply.write_bulk_string(std::to_string(scan.cursor()));
          scan.keys().write(context.reply);
        }
        return SliceOutcome{required_lsn, scan.is_done()};
      });
}

CommandResult handle_keys(Call& call) {
  const ListOptions options{.count = SIZE_MAX, .pattern = call.arguments[1]};
  RETURN_IF_ERROR(check_max_size("pattern", options.pattern, limits::max_key_bytes));
  return call.run_incrementally(
      [scan = KeyScan(call, options, 0)](const Context& context) mutable -> Result<SliceOutcome> {
        RETURN_IF_ERROR(scan.keys().check_capacity());
        const LogSequenceNumber required_lsn = scan.run_slice(context.transaction());
        const bool is_complete = scan.is_done() && !scan.keys().is_full();
        if (is_complete) scan.keys().write(context.reply);
        return SliceOutcome{required_lsn, is_complete};
      });
}

// A key that is or may be held by any kind of lease is a string. A library that keeps its lock in
// an object, as Symfony does, reads that as held by someone else.
CommandResult handle_type(Call& call) {
  const LeaseEntry entry = call.open();
  const bool is_unknown = has_unknown_holder(entry);
  if (is_unknown) note_unknown_key_shown(call);
  call.reply.write_simple_string(entry.is_held() || is_unknown ? get_type_name(entry.object_type())
                                                               : "none");
  return {};
}

constexpr auto keyspace_rows = std::to_array<Command>({
    {.name = "locks",
     .handler = handle_locks,
     .arity = -1,
     .flags = flag::reads | flag::all_shards,
     .group = Group::keyspace,
     .syntax = "[MATCH pattern] [LIMIT count]",
     .summary = "Lists the leases in this database, in no particular order.",
     .arguments = "MATCH: A glob pattern for the keys.\n"
                  "LIMIT: The maximum number of leases to return. The default is 100.",
     .reply = "An array with a map for each lease: `key`, and the holder's fields as in "
              "LOCKINFO, which may show a digest in place of the owner.",
     .complexity = "O(N) for N leases in the server, but it stops at the limit. It runs in slices.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30 LABEL Alice
(integer) 1800000000001000
> LOCKS MATCH doc:*
1) 1# "key" => "doc:42"
   2# "owner" => "tab-1"
   3# "label" => "Alice"
...)"},
    {.name = "scan",
     .handler = handle_scan,
     .arity = -2,
     .flags = flag::reads | flag::all_shards | flag::in_scripts,
     .group = Group::keyspace,
     .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]",
     .summary = "Iterates over the keys in this database that have a known holder.",
     .arguments = "cursor: 0 for the first call, and then the cursor that the previous call "
                  "returned.\n"
                  "MATCH: A glob pattern for the keys.\n"
                  "COUNT: The approximate number of keys to examine. The default is 10.\n"
                  "TYPE: Returns only the keys of this type, as the TYPE command names it.",
     .reply = "An array of the next cursor, which is 0 at the end, and an array of keys.",
     .complexity = "O(`count`) for one call, and O(N) for a full iteration over N keys.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> SCAN 0 MATCH doc:*
1) "0"
2) 1) "doc:42")"},
    {.name = "keys",
     .handler = handle_keys,
     .arity = 2,
     .flags = flag::reads | flag::all_shards | flag::in_scripts,
     .group = Group::keyspace,
     .syntax = "pattern",
     .summary = "Lists all the keys in this database that have a known holder and match a pattern.",
     .arguments = "pattern: A glob pattern for the keys.",
     .reply = "An array of keys.",
     .complexity = "O(N) for N keys in the server. It runs in slices.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> KEYS doc:*
1) "doc:42")"},
    {.name = "type",
     .handler = handle_type,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::keyspace,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Returns a key's type. A key with leases of LOCK, in any mode, is a string, and so "
                "is a key with no known holder in a grace period.",
     .arguments = "key: The name of the lock.",
     .reply = "`string`, `hash`, `set`, `zset`, `list`, or `none` if the key is free.",
     .example = R"(
> LOCK doc:42 tab-1 EX 30
(integer) 1800000000001000
> TYPE doc:42
string)"},
});

}  // namespace

CommandRows get_keyspace_commands() { return keyspace_rows; }

}  // namespace holdfast
