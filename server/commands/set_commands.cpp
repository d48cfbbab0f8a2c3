// Redis's commands on sets.
#include "server/commands/command_table.hpp"
#include "server/commands/object_handlers.hpp"

namespace holdfast {
namespace {

CommandResult handle_sadd(Call& call) {
  Result<ObjectWriter> set = ObjectWriter::open(call, ObjectType::set);
  RETURN_IF_ERROR(set);
  const std::size_t old_size = set->object().size();
  for (const std::string_view member : call.arguments.subspan(2)) RETURN_IF_ERROR(set->put(member));
  call.reply.write_size(set->object().size() - old_size);
  return {};
}

CommandResult handle_smembers(Call& call) {
  Result<const Object*> set = find_object(call, ObjectType::set);
  RETURN_IF_ERROR(set);
  call.reply.write_set_header((*set)->size());
  for (const Element& element : **set) call.reply.write_bulk_string(element.member());
  return {};
}

constexpr std::string_view set_member_arguments = "key: The key of the set.\nmember: A member.";

constexpr auto set_rows = std::to_array<Command>({
    {.name = "sadd",
     .handler = handle_sadd,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::set,
     .since = "0.2.0",
     .syntax = "key member [member ...]",
     .summary = "Adds members to a set.",
     .arguments = "key: The key of the set. If it is free, the set is created with no expiry.\n"
                  "member: A member to add.",
     .reply = "The number of members that were added.",
     .complexity = each_member_complexity,
     .example = R"(
> SADD readers worker-1 worker-2
(integer) 2)"},
    {.name = "srem",
     .handler = handle_member_removal<ObjectType::set>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::set,
     .since = "0.2.0",
     .syntax = "key member [member ...]",
     .summary = "Removes members from a set, and deletes the key with its last member.",
     .arguments = set_member_arguments,
     .reply = "The number of members that were removed.",
     .complexity = each_member_complexity,
     .example = R"(
> SADD readers worker-1
(integer) 1
> SREM readers worker-1 worker-2
(integer) 1)"},
    {.name = "sismember",
     .handler = handle_member_lookup<ObjectType::set, write_presence>,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::set,
     .since = "0.2.0",
     .syntax = "key member",
     .summary = "Tests whether a set has a member.",
     .arguments = set_member_arguments,
     .reply = "1 if the member exists, or else 0.",
     .complexity = one_member_complexity,
     .example = R"(
> SADD readers worker-1
(integer) 1
> SISMEMBER readers worker-1
(integer) 1)"},
    {.name = "smismember",
     .handler = handle_member_lookups<ObjectType::set, write_presence>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::set,
     .since = "0.2.0",
     .syntax = "key member [member ...]",
     .summary = "Tests whether a set has each of several members.",
     .arguments = set_member_arguments,
     .reply = "An array with SISMEMBER's reply for each member.",
     .complexity = each_member_complexity,
     .example = R"(
> SADD readers worker-1
(integer) 1
> SMISMEMBER readers worker-1 worker-2
1) (integer) 1
2) (integer) 0)"},
    {.name = "scard",
     .handler = handle_object_size<ObjectType::set>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::set,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Counts the members of a set.",
     .arguments = "key: The key of the set.",
     .reply = "The number of members.",
     .example = R"(
> SADD readers worker-1
(integer) 1
> SCARD readers
(integer) 1)"},
    {.name = "smembers",
     .handler = handle_smembers,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::set,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Returns the members of a set.",
     .arguments = "key: The key of the set.",
     .reply = "A set of members, or an array in RESP2, in no particular order.",
     .complexity = "O(N) for N members.",
     .example = R"(
> SADD readers worker-1
(integer) 1
> SMEMBERS readers
1~ "worker-1")"},
});

}  // namespace

CommandRows get_set_commands() { return set_rows; }

}  // namespace holdfast
