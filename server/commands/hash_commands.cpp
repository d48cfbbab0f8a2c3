// Redis's commands on hashes.
#include <array>
#include <charconv>

#include "server/commands/command_table.hpp"
#include "server/commands/object_handlers.hpp"

namespace holdfast {
namespace {

// Returns the number of fields that were added.
Result<std::size_t> put_hash_fields(const Call& call) {
  if (call.arguments.size() % 2 != 0) return make_arity_error(call.command);
  Result<ObjectWriter> hash = ObjectWriter::open(call, ObjectType::hash);
  RETURN_IF_ERROR(hash);
  const std::size_t old_size = hash->object().size();
  for (std::size_t index = 2; index < call.arguments.size(); index += 2) {
    RETURN_IF_ERROR(hash->put(call.arguments[index], call.arguments[index + 1]));
  }
  return hash->object().size() - old_size;
}

CommandResult handle_hset(Call& call) {
  Result<std::size_t> added_count = put_hash_fields(call);
  RETURN_IF_ERROR(added_count);
  call.reply.write_size(*added_count);
  return {};
}

CommandResult handle_hmset(Call& call) {
  RETURN_IF_ERROR(put_hash_fields(call));
  call.reply.write_ok();
  return {};
}

CommandResult handle_hsetnx(Call& call) {
  Result<const Object*> hash = find_object(call, ObjectType::hash);
  RETURN_IF_ERROR(hash);
  if ((*hash)->find(call.arguments[2]) == nullptr) return handle_hset(call);
  call.reply.write_integer(0);
  return {};
}

CommandResult handle_hincrby(Call& call) {
  Result<std::int64_t> increment = parse_strict_integer(call.arguments[3]);
  RETURN_IF_ERROR(increment);
  Result<ObjectWriter> hash = ObjectWriter::open(call, ObjectType::hash);
  RETURN_IF_ERROR(hash);
  const Element* const field = hash->object().find(call.arguments[2]);
  const Result<std::int64_t> value = field != nullptr ? parse_strict_integer(field->value()) : 0;
  if (!value) return fail("hash value is not an integer");
  std::int64_t sum = 0;
  if (__builtin_add_overflow(*value, *increment, &sum)) {
    return fail("increment or decrement would overflow");
  }
  // Decrementing a hold count is a release.
  if (*increment < 0 && field != nullptr) call.executor.atomic_run().has_released = true;
  std::array<char, 20> digits{};
  char* const end = std::to_chars(digits.begin(), digits.end(), sum).ptr;
  RETURN_IF_ERROR(hash->put(call.arguments[2], {digits.data(), end}));
  call.reply.write_integer(sum);
  return {};
}

template <bool WithFields, bool WithValues>
CommandResult handle_hash_listing(Call& call) {
  Result<const Object*> hash = find_object(call, ObjectType::hash);
  RETURN_IF_ERROR(hash);
  const std::size_t size = (*hash)->size();
  WithFields&& WithValues ? call.reply.write_map_header(size) : call.reply.write_array_header(size);
  for (const Element& field : **hash) {
    if (WithFields) call.reply.write_bulk_string(field.member());
    if (WithValues) call.reply.write_bulk_string(field.value());
  }
  return {};
}

constexpr std::string_view hset_arguments =
    "key: The key of the hash. If it is free, the hash is created with no expiry.\n"
    "field, value: A field and its new value.";
constexpr std::string_view hash_field_arguments =
    "key: The key of the hash.\nfield: The name of a field.";
constexpr std::string_view hash_key_argument = "key: The key of the hash.";
constexpr std::string_view one_field_complexity = "O(log N) for N fields.";
constexpr std::string_view each_field_complexity =
    "O(log N) for each field given, in a hash of N fields.";
constexpr std::string_view all_fields_complexity = "O(N) for N fields.";

constexpr auto hash_rows = std::to_array<Command>({
    {.name = "hset",
     .handler = handle_hset,
     .arity = -4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key field value [field value ...]",
     .summary = "Sets fields of a hash.",
     .arguments = hset_arguments,
     .reply = "The number of fields that were added.",
     .complexity = each_field_complexity,
     .example = R"(
> HSET lock:1 mode write worker-1 1
(integer) 2)"},
    {.name = "hmset",
     .handler = handle_hmset,
     .arity = -4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key field value [field value ...]",
     .summary = "The older form of HSET.",
     .arguments = hset_arguments,
     .reply = "OK.",
     .complexity = each_field_complexity,
     .example = R"(
> HMSET lock:1 mode write worker-1 1
OK)"},
    {.name = "hsetnx",
     .handler = handle_hsetnx,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key field value",
     .summary = "Sets a field of a hash if it is absent.",
     .arguments = hset_arguments,
     .reply = "1 if the field was added, or 0 if it exists.",
     .complexity = one_field_complexity,
     .example = R"(
> HSET lock:1 worker-1 1
(integer) 1
> HSETNX lock:1 worker-1 2
(integer) 0)"},
    {.name = "hincrby",
     .handler = handle_hincrby,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key field increment",
     .summary = "Adds to the integer in a field of a hash.",
     .arguments = "key: The key of the hash.\n"
                  "field: The name of the field. An absent field counts as 0.\n"
                  "increment: A signed 64-bit integer.",
     .reply = "The new value.",
     .complexity = one_field_complexity,
     .example = R"(
> HINCRBY lock:1 worker-1 1
(integer) 1)"},
    {.name = "hdel",
     .handler = handle_member_removal<ObjectType::hash>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key field [field ...]",
     .summary = "Removes fields from a hash, and deletes the key with its last field.",
     .arguments = hash_field_arguments,
     .reply = "The number of fields that were removed.",
     .complexity = each_field_complexity,
     .example = R"(
> HSET lock:1 worker-1 1
(integer) 1
> HDEL lock:1 worker-1 worker-2
(integer) 1)"},
    {.name = "hget",
     .handler = handle_member_lookup<ObjectType::hash, write_element_value>,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key field",
     .summary = "Returns the value of a field of a hash.",
     .arguments = hash_field_arguments,
     .reply = "The value, or nil if the field is absent.",
     .complexity = one_field_complexity,
     .example = R"(
> HSET lock:1 worker-1 1
(integer) 1
> HGET lock:1 worker-1
"1")"},
    {.name = "hmget",
     .handler = handle_member_lookups<ObjectType::hash, write_element_value>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key field [field ...]",
     .summary = "Returns the values of several fields of a hash.",
     .arguments = hash_field_arguments,
     .reply = "An array with HGET's reply for each field.",
     .complexity = each_field_complexity,
     .example = R"(
> HSET lock:1 worker-1 1
(integer) 1
> HMGET lock:1 worker-1 worker-2
1) "1"
2) (nil))"},
    {.name = "hexists",
     .handler = handle_member_lookup<ObjectType::hash, write_presence>,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key field",
     .summary = "Tests whether a hash has a field.",
     .arguments = hash_field_arguments,
     .reply = "1 if the field exists, or else 0.",
     .complexity = one_field_complexity,
     .example = R"(
> HSET lock:1 worker-1 1
(integer) 1
> HEXISTS lock:1 worker-1
(integer) 1)"},
    {.name = "hlen",
     .handler = handle_object_size<ObjectType::hash>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Counts the fields of a hash.",
     .arguments = hash_key_argument,
     .reply = "The number of fields.",
     .example = R"(
> HLEN lock:1
(integer) 0)"},
    {.name = "hkeys",
     .handler = handle_hash_listing<true, false>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Returns the field names of a hash.",
     .arguments = hash_key_argument,
     .reply = "An array of names, in no particular order.",
     .complexity = all_fields_complexity,
     .example = R"(
> HSET lock:1 worker-1 1
(integer) 1
> HKEYS lock:1
1) "worker-1")"},
    {.name = "hvals",
     .handler = handle_hash_listing<false, true>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Returns the values of a hash.",
     .arguments = hash_key_argument,
     .reply = "An array of values, in the order of HKEYS.",
     .complexity = all_fields_complexity,
     .example = R"(
> HSET lock:1 worker-1 1
(integer) 1
> HVALS lock:1
1) "1")"},
    {.name = "hgetall",
     .handler = handle_hash_listing<true, true>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::hash,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Returns the fields of a hash with their values.",
     .arguments = hash_key_argument,
     .reply = "A map of fields to values, in no particular order.",
     .complexity = all_fields_complexity,
     .example = R"(
> HSET lock:1 worker-1 1
(integer) 1
> HGETALL lock:1
1# "worker-1" => "1")"},
});

}  // namespace

CommandRows get_hash_commands() { return hash_rows; }

}  // namespace holdfast
