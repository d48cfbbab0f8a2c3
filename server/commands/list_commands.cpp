// Redis's commands on lists, except those that pop.
#include <cstdlib>

#include "server/commands/command_table.hpp"
#include "server/commands/object_handlers.hpp"

namespace holdfast {
namespace {

template <ListEnd End>
CommandResult handle_push(Call& call) {
  Result<ObjectWriter> list = ObjectWriter::open(call, ObjectType::list);
  RETURN_IF_ERROR(list);
  for (const std::string_view element : call.arguments.subspan(2))
    RETURN_IF_ERROR(list->push(End, element));
  call.reply.write_size(list->object().size());
  return {};
}

CommandResult handle_lindex(Call& call) {
  Result<const Object*> list = find_object(call, ObjectType::list);
  RETURN_IF_ERROR(list);
  const Element* element = nullptr;
  // As in Redis, the index is not parsed for a free key.
  if (!(*list)->empty()) {
    Result<std::int64_t> index = parse_strict_integer(call.arguments[2]);
    RETURN_IF_ERROR(index);
    const RankRange ranks = IndexRange{*index, *index}.resolve((*list)->size());
    if (ranks.size() > 0) element = (*list)->get_range(ranks.first, ranks.end)[0];
  }
  write_element_value(call.reply, element);
  return {};
}

CommandResult handle_lrange(Call& call) {
  Result<IndexRange> indices = IndexRange::parse(call.arguments[2], call.arguments[3]);
  RETURN_IF_ERROR(indices);
  Result<const Object*> list = find_object(call, ObjectType::list);
  RETURN_IF_ERROR(list);
  const RankRange ranks = indices->resolve((*list)->size());
  call.reply.write_array_header(ranks.size());
  for (const Element* element : (*list)->get_range(ranks.first, ranks.end))
    call.reply.write_bulk_string(element->value());
  return {};
}

// Returns the first `max_count` of `elements` that equal `value`.
std::vector<const Element*> find_equal_elements(const auto& elements, std::string_view value,
                                                std::size_t max_count) {
  std::vector<const Element*> matches;
  for (const Element& element : elements) {
    if (element.value() == value) matches.push_back(&element);
    if (matches.size() == max_count) break;
  }
  return matches;
}

CommandResult handle_lrem(Call& call) {
  Result<std::int64_t> count = parse_strict_integer(call.arguments[2]);
  RETURN_IF_ERROR(count);
  if (*count == INT64_MIN) {
    return fail("value is out of range, value must between {} and {}", -INT64_MAX, INT64_MAX);
  }
  Result<ObjectWriter> list = ObjectWriter::open(call, ObjectType::list);
  RETURN_IF_ERROR(list);
  const std::size_t max_count = *count == 0 ? SIZE_MAX : static_cast<std::size_t>(std::abs(*count));
  const std::string_view value = call.arguments[3];
  const std::vector<const Element*> matches =
      *count < 0 ? find_equal_elements(list->object() | std::views::reverse, value, max_count)
                 : find_equal_elements(list->object(), value, max_count);
  for (const Element* element : matches) list->erase(element->member());
  call.reply.write_size(matches.size());
  return {};
}

constexpr auto list_rows = std::to_array<Command>({
    {.name = "lpush",
     .handler = handle_push<ListEnd::front>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key element [element ...]",
     .summary = "Inserts elements at the head of a list, one after another.",
     .arguments = "key: The key of the list. If it is free, the list is created with no expiry.\n"
                  "element: An element to insert.",
     .reply = "The length of the list, before any blocked client pops from it.",
     .complexity = "O(log N) for each element given, in a list of N elements.",
     .example = R"(
> LPUSH signal 1
(integer) 1)"},
    {.name = "rpush",
     .handler = handle_push<ListEnd::back>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key element [element ...]",
     .summary = "Like LPUSH, at the tail of the list.",
     .arguments = "key, element: As for LPUSH.",
     .reply = "As for LPUSH.",
     .complexity = "As for LPUSH.",
     .example = R"(
> RPUSH queue worker-1 worker-2
(integer) 2)"},
    {.name = "lrem",
     .handler = handle_lrem,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key count element",
     .summary = "Removes the elements of a list that equal a value.",
     .arguments = "key: The key of the list.\n"
                  "count: The maximum number to remove, from the head, or if it is negative from "
                  "the tail. 0 removes all.\n"
                  "element: The value to remove.",
     .reply = "The number of elements that were removed.",
     .complexity = "O(N + M log N) for M of N elements.",
     .example = R"(
> RPUSH queue worker-1 worker-2
(integer) 2
> LREM queue 0 worker-2
(integer) 1)"},
    {.name = "lindex",
     .handler = handle_lindex,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key index",
     .summary = "Returns one element of a list.",
     .arguments = "key: The key of the list.\n"
                  "index: The index, from 0. A negative index counts from the tail.",
     .reply = "The element, or nil if `index` is out of range.",
     .complexity = "O(log N) for N elements.",
     .example = R"(
> RPUSH queue worker-1 worker-2
(integer) 2
> LINDEX queue -1
"worker-2")"},
    {.name = "lrange",
     .handler = handle_lrange,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key start stop",
     .summary = "Returns a range of the elements of a list.",
     .arguments = "key: The key of the list.\n"
                  "start, stop: The first and last indices, as for LINDEX.",
     .reply = "An array of elements.",
     .complexity = "O(log N + M) for M of N elements.",
     .example = R"(
> RPUSH queue worker-1 worker-2
(integer) 2
> LRANGE queue 0 -1
1) "worker-1"
2) "worker-2")"},
    {.name = "llen",
     .handler = handle_object_size<ObjectType::list>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::list,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Counts the elements of a list.",
     .arguments = "key: The key of the list.",
     .reply = "The number of elements.",
     .example = R"(
> RPUSH queue worker-1 worker-2
(integer) 2
> LLEN queue
(integer) 2)"},
});

}  // namespace

CommandRows get_list_commands() { return list_rows; }

}  // namespace holdfast
