// Redis's commands that read string keys.
#include <algorithm>

#include "server/commands/command_table.hpp"
#include "server/commands/string_checks.hpp"

namespace holdfast {
namespace {

// Both indexes are inclusive, and a negative one counts from the end of `text`.
std::string_view get_substring(std::string_view text, std::int64_t first, std::int64_t last) {
  if (last < 0 && first < 0 && first > last) return {};
  const auto to_offset = [&](std::int64_t index) {
    return static_cast<std::size_t>(index < 0 ? std::max<std::int64_t>(index + std::ssize(text), 0)
                                              : index);
  };
  const std::string_view prefix = text.substr(0, to_offset(last) + 1);
  return prefix.substr(std::min(to_offset(first), prefix.size()));
}

CommandResult handle_get(Call& call) {
  const LeaseEntry entry = call.open();
  RETURN_IF_ERROR(check_string_type(entry));
  OwnerRedactor redactor(call);
  write_value(call, entry, redactor);
  return {};
}

CommandResult handle_mget(Call& call) {
  RETURN_IF_ERROR(check_all_exclusive(call));
  call.reply.write_array_header(call.keys.size());
  OwnerRedactor redactor(call);
  for (std::size_t i = 0; i < call.keys.size(); ++i) write_value(call, call.open(i), redactor);
  return {};
}

CommandResult handle_getrange(Call& call) {
  const std::optional<std::int64_t> first = parse_integer(call.arguments[2]);
  const std::optional<std::int64_t> last = parse_integer(call.arguments[3]);
  if (!first || !last) return make_integer_error();
  const LeaseEntry entry = call.open();
  RETURN_IF_ERROR(check_string_type(entry));
  OwnerRedactor redactor(call);
  const Record* holder = entry.is_held() ? &entry.record(entry.get_first_holder()) : nullptr;
  if (holder != nullptr && redactor.is_visible(holder->owner(), holder->is_string_key())) {
    call.reply.write_bulk_string(get_substring(holder->owner(), *first, *last));
  } else if (holder != nullptr || reads_as_placeholder(call, entry)) {
    // A substring of a digest or of the placeholder could be mistaken for a part of an owner.
    write_value(call, entry, redactor);
  } else {
    call.reply.write_bulk_string("");
  }
  return {};
}

// The length of what GET would return, since that of a hidden owner is a clue to it.
CommandResult handle_strlen(Call& call) {
  const LeaseEntry entry = call.open();
  RETURN_IF_ERROR(check_string_type(entry));
  std::size_t size = reads_as_placeholder(call, entry) ? grace_placeholder.size() : 0;
  if (entry.is_held()) {
    const Record& holder = entry.record(entry.get_first_holder());
    size = OwnerRedactor(call).is_visible(holder.owner(), holder.is_string_key())
               ? holder.owner().size()
               : call.server().owner_hasher.compute_digest(holder.owner()).size();
  }
  call.reply.write_size(size);
  return {};
}

CommandResult handle_exists(Call& call) {
  std::size_t held_count = 0;
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    const LeaseEntry entry = call.open(i);
    RETURN_IF_ERROR(check_exclusive(entry));
    if (has_unknown_holder(entry)) note_unknown_key_shown(call);
    held_count += entry.is_held() || entry.in_grace() ? 1 : 0;
  }
  call.reply.write_size(held_count);
  return {};
}

constexpr auto string_rows = std::to_array<Command>({
    {.name = "get",
     .handler = handle_get,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .syntax = "key",
     .summary = "Returns the owner of a key.",
     .arguments = "key: The key to read.",
     .reply = "The owner, or nil if the key is free. A user without `@force` gets a digest in "
              "place of the owner of a lease that LOCK granted. In a grace period, a key with no "
              "known holder gives `<grace-period>`, or nil in a script.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> GET job:1
"worker-1")"},
    {.name = "mget",
     .handler = handle_mget,
     .arity = -2,
     .keys = KeySpec::all,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .syntax = "key [key ...]",
     .summary = "Returns the owner of each key.",
     .arguments = "key: A key to read.",
     .reply = "An array with GET's reply for each key.",
     .complexity = "O(N) for N keys.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> MGET job:1 job:2
1) "worker-1"
2) (nil))"},
    {.name = "getrange",
     .handler = handle_getrange,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .syntax = "key start end",
     .summary = "Returns a substring of a key's owner.",
     .arguments = "key: The key to read.\n"
                  "start, end: Inclusive byte offsets. A negative offset counts from the end.",
     .reply = "The substring, which is empty if GET would give nil. A digest or `<grace-period>` "
              "is returned whole.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> GETRANGE job:1 0 5
"worker")"},
    {.name = "substr",
     .handler = handle_getrange,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key start end",
     .summary = "An alias of GETRANGE.",
     .arguments = "key, start, end: As for GETRANGE.",
     .reply = "The substring.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> SUBSTR job:1 0 5
"worker")"},
    {.name = "strlen",
     .handler = handle_strlen,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Returns the length of what GET would return.",
     .arguments = "key: The key to read.",
     .reply = "The length in bytes, or 0 if GET would give nil.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> STRLEN job:1
(integer) 8)"},
    {.name = "exists",
     .handler = handle_exists,
     .arity = -2,
     .keys = KeySpec::all,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::string,
     .syntax = "key [key ...]",
     .summary = "Counts the keys that are locked. In a grace period every key is.",
     .arguments = "key: A key to check.",
     .reply = "The number of such keys.",
     .complexity = "O(N) for N keys.",
     .example = R"(
> SET job:1 worker-1 NX PX 30000
OK
> EXISTS job:1 job:2
(integer) 1)"},
});

}  // namespace

CommandRows get_string_commands() { return string_rows; }

}  // namespace holdfast
