// Redis's commands that pop from a list, with or without blocking.
#include <cmath>

#include "server/commands/command_table.hpp"
#include "server/commands/object_handlers.hpp"
#include "server/commands/waiting.hpp"

namespace holdfast {
namespace {

CommandResult pop_one_element(const Call& call, ObjectWriter& list, ListEnd end) {
  if (list.object().empty()) {
    call.reply.write_null();
    return {};
  }
  Result<std::string_view> element = list.pop(end);
  RETURN_IF_ERROR(element);
  call.reply.write_bulk_string(*element);
  return {};
}

CommandResult pop_elements(const Call& call, ObjectWriter& list, ListEnd end,
                           std::size_t max_count) {
  if (list.object().empty()) {
    call.reply.write_null_array();
    return {};
  }
  std::vector<std::string_view> elements(std::min(max_count, list.object().size()));
  for (std::string_view& element : elements) {
    Result<std::string_view> popped = list.pop(end);
    RETURN_IF_ERROR(popped);
    element = *popped;
  }
  call.reply.write_array_header(elements.size());
  for (const std::string_view element : elements) call.reply.write_bulk_string(element);
  return {};
}

template <ListEnd End>
CommandResult handle_pop(Call& call) {
  if (call.arguments.size() > 3) return make_arity_error(call.command);
  const bool has_count = call.arguments.size() == 3;
  const std::int64_t count = has_count ? parse_strict_integer(call.arguments[2]).value_or(-1) : 1;
  if (count < 0) return fail("value is out of range, must be positive");
  Result<ObjectWriter> list = ObjectWriter::open(call, ObjectType::list);
  RETURN_IF_ERROR(list);
  return has_count ? pop_elements(call, *list, End, static_cast<std::size_t>(count))
                   : pop_one_element(call, *list, End);
}

// Parses a number of seconds, and rounds it up.
Result<Duration> parse_pop_timeout(std::string_view text) {
  const std::optional<double> seconds = parse_double(text);
  if (!seconds) return fail("timeout is not a float or out of range");
  const double timeout_ms = std::ceil(*seconds * 1000);
  if (timeout_ms < 0) return fail("timeout is negative");
  if (timeout_ms >= 0x1p63) return fail("timeout is out of range");
  return Duration{static_cast<std::int64_t>(timeout_ms)};
}

template <ListEnd End>
CommandResult handle_blocking_pop(Call& call) {
  Result<Duration> timeout = parse_pop_timeout(call.arguments.back());
  RETURN_IF_ERROR(timeout);
  for (std::size_t index = 0; index < call.keys.size(); ++index) {
    Result<ObjectWriter> list = ObjectWriter::open(call, ObjectType::list, index);
    RETURN_IF_ERROR(list);
    if (list->object().empty()) continue;
    Result<std::string_view> element = list->pop(End);
    RETURN_IF_ERROR(element);
    write_popped_element(call.reply, call.keys[index].name, *element);
    return {};
  }
  if (call.is_nested()) {
    call.reply.write_null_array();
  } else {
    RETURN_IF_ERROR(begin_list_wait(call, End, *timeout));
  }
  return {};
}

constexpr auto list_pop_rows = std::to_array<Command>({
    {.name = "lpop",
     .handler = handle_pop<ListEnd::front>,
     .arity = -2,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key [count]",
     .summary =
         "Removes elements from the head of a list, and deletes the key with its last element.",
     .arguments = "key: The key of the list.\n"
                  "count: The maximum number of elements to remove.",
     .reply = "The element, or with `count` an array of elements. Nil if the key is free.",
     .complexity = "O(log N) for each element removed, in a list of N elements.",
     .example = R"(
> RPUSH queue worker-1 worker-2
(integer) 2
> LPOP queue
"worker-1")"},
    {.name = "rpop",
     .handler = handle_pop<ListEnd::back>,
     .arity = -2,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key [count]",
     .summary = "Like LPOP, at the tail of the list.",
     .arguments = "key, count: As for LPOP.",
     .reply = "As for LPOP.",
     .complexity = "As for LPOP.",
     .example = R"(
> RPUSH queue worker-1 worker-2
(integer) 2
> RPOP queue 1
1) "worker-2")"},
    {.name = "blpop",
     .handler = handle_blocking_pop<ListEnd::front>,
     .arity = -3,
     .keys = KeySpec::all_but_last,
     .flags = flag::writes | flag::may_block | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key [key ...] timeout",
     .summary =
         "Removes the head of the first list that exists, or waits for one. Clients are served in "
         "the order in which they began to wait. In MULTI or a script it does not wait.",
     .arguments =
         "key: The key of a list.\n"
         "timeout: The maximum wait in seconds, which may be fractional. 0 waits without a limit.",
     .reply = "An array of the key and the element, or nil after the timeout.",
     .complexity = "O(K + log N) for K keys and a list of N elements.",
     .example = R"(
> RPUSH queue worker-1 worker-2
(integer) 2
> BLPOP signal queue 0.5
1) "queue"
2) "worker-1")"},
    {.name = "brpop",
     .handler = handle_blocking_pop<ListEnd::back>,
     .arity = -3,
     .keys = KeySpec::all_but_last,
     .flags = flag::writes | flag::may_block | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key [key ...] timeout",
     .summary = "Like BLPOP, at the tail of the list.",
     .arguments = "key, timeout: As for BLPOP.",
     .reply = "As for BLPOP.",
     .complexity = "As for BLPOP.",
     .example = R"(
> RPUSH queue worker-1 worker-2
(integer) 2
> BRPOP queue 0
1) "queue"
2) "worker-2")"},
});

}  // namespace

CommandRows get_list_pop_commands() { return list_pop_rows; }

}  // namespace holdfast
