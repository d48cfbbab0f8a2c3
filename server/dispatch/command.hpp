#pragma once

#include <cstdint>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>

#include "server/dispatch/error.hpp"
#include "server/journal/log.hpp"

namespace holdfast {

struct Call;

// A request's arguments, beginning with the command's name.
using Arguments = std::span<const std::string_view>;

// What a handler returns. On success it has written its reply or blocked the client; on failure it
// has written nothing and changed nothing.
//
// The executor commits the transaction on the command's keys itself, so most handlers return {}. A
// handler that commits transactions of its own returns the highest LSN that they returned.
using CommandResult = Result<LogSequenceNumber>;

// The positions of a command's keys.
enum class KeySpec : std::uint8_t {
  none,
  first,              // the first argument
  all,                // every argument
  pairs,              // every other argument
  labelled,           // KEYS n key..., among options that each take one value
  counted,            // n key..., after the first argument
  all_but_last,       // every argument except the last
  leading_count,      // n key..., from the first argument
  first_and_counted,  // the first argument, and then n key...
};

enum class Group : std::uint8_t {
  lease,
  batch,
  keyspace,
  pubsub,
  string,
  hash,
  set,
  sorted_set,
  list,
  scripting,
  transactions,
  connection,
  server,
};

namespace flag {
inline constexpr unsigned reads = 1U << 0;
inline constexpr unsigned writes = 1U << 1;
inline constexpr unsigned may_block = 1U << 2;
inline constexpr unsigned all_shards = 1U << 3;    // in MULTI it needs every shard locked
inline constexpr unsigned never_queued = 1U << 4;  // in MULTI it runs immediately
inline constexpr unsigned not_in_multi = 1U << 5;
inline constexpr unsigned while_subscribed = 1U << 6;
inline constexpr unsigned before_auth = 1U << 7;
inline constexpr unsigned forces = 1U << 8;  // every use of it is a forced release
inline constexpr unsigned admin = 1U << 9;
// A script may call it: it needs only the shards of its keys, and changes no client state.
inline constexpr unsigned in_scripts = 1U << 10;
// With `writes`: it neither returns nor compares stored data, so the ACL rule %W~ permits it.
inline constexpr unsigned write_only = 1U << 11;
// With `writes`: it only reads the keys after the first, so the ACL rule %R~ permits those.
inline constexpr unsigned writes_first_key = 1U << 12;
}  // namespace flag

// One row of the command table. It drives dispatch, COMMAND, ACL categories and docs/commands.md.
struct Command {
  std::string_view name;  // in lower case; a subcommand is "client|id"
  CommandResult (*handler)(Call&);
  int arity;  // the argument count including the name, or the negated minimum count
  KeySpec keys = KeySpec::none;
  unsigned flags = 0;
  Group group;
  std::string_view acl_alias;   // a command whose ACL rules also apply to this one, and vice versa
  std::string_view error_hint;  // appended to arity and syntax errors

  std::string_view since = "0.1.0";
  std::string_view syntax;  // in the notation of parse_syntax()
  std::string_view summary;
  std::string_view arguments;  // a line "name: description" for each
  std::string_view reply;
  std::string_view complexity = "O(1).";
  // A session in redis-cli: lines "> COMMAND", each followed by its reply, in which "..." stands
  // for the rest of the reply. A test runs it.
  std::string_view example;

  // CommandRegistry sets these two.
  std::size_t index = 0;
  std::span<const Command> subcommands;

  bool has(unsigned any_flag) const { return (flags & any_flag) != 0; }
  bool accepts(std::size_t argument_count) const {
    return arity >= 0 ? std::cmp_equal(argument_count, arity)
                      : std::cmp_greater_equal(argument_count, -arity);
  }
  bool is_subcommand() const { return name.contains('|'); }
};

// Maps the index of a key to its argument.
struct KeyLocator {
  std::string_view operator()(std::size_t index) const {
    return arguments[index * stride + (index > 0 ? gap_after_first : 0)];
  }

  Arguments arguments;  // from the first key
  std::size_t stride = 1;
  std::size_t gap_after_first = 0;
};

using KeyRange =
    std::ranges::transform_view<std::ranges::iota_view<std::size_t, std::size_t>, KeyLocator>;

// Returns the keys among `arguments`, which must satisfy the command's arity. The range omits the
// counted keys if their count is malformed, which the handler then reports.
KeyRange find_keys(const Command& command, Arguments arguments);

}  // namespace holdfast
