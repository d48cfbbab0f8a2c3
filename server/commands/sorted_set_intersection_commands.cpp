// Redis's commands that intersect sorted sets.
#include <algorithm>
#include <cmath>
#include <functional>

#include "server/commands/command_table.hpp"
#include "server/commands/object_handlers.hpp"

namespace holdfast {
namespace {

enum class Aggregate : std::uint8_t { sum, min, max, count };

struct WeightedInput {
  const Object* object;
  double weight = 1;
};

struct IntersectionQuery {
  std::vector<WeightedInput> inputs;
  Aggregate aggregate = Aggregate::sum;
  bool with_scores = false;
};

struct ScoredMember {
  auto operator<=>(const ScoredMember&) const = default;

  double score;
  std::string_view member;
};

Status parse_intersection_options(Arguments options, bool is_stored, IntersectionQuery& query) {
  // Indexed by Aggregate.
  static constexpr std::array aggregate_names{"sum", "min", "max", "count"};
  for (std::size_t index = 0; index < options.size();) {
    const std::string_view option = options[index++];
    const std::size_t remaining_count = options.size() - index;
    if (is_keyword(option, "weights") && remaining_count >= query.inputs.size()) {
      for (WeightedInput& input : query.inputs) {
        const std::optional<double> weight = parse_double(options[index++]);
        if (!weight) return fail("weight value is not a float");
        input.weight = *weight;
      }
    } else if (is_keyword(option, "aggregate") && remaining_count > 0) {
      const auto* const name =
          std::ranges::find_if(aggregate_names, std::bind_front(is_keyword, options[index++]));
      if (name == aggregate_names.end()) return make_plain_syntax_error();
      query.aggregate = static_cast<Aggregate>(name - aggregate_names.begin());
    } else if (is_keyword(option, "withscores") && !is_stored) {
      query.with_scores = true;
    } else {
      return make_plain_syntax_error();
    }
  }
  return {};
}

// With `is_stored`, the first key is the destination.
Result<IntersectionQuery> parse_intersection(const Call& call, bool is_stored) {
  const std::size_t first_key_index = is_stored ? 1 : 0;
  Result<std::int64_t> input_count = parse_strict_integer(call.arguments[first_key_index + 1]);
  RETURN_IF_ERROR(input_count);
  if (*input_count < 1) {
    return fail("at least 1 input key is needed for '{}' command", call.command.name);
  }
  // find_keys() returns no inputs if there are fewer arguments than `input_count`.
  if (call.keys.size() == first_key_index) return make_plain_syntax_error();

  IntersectionQuery query;
  for (std::size_t index = first_key_index; index < call.keys.size(); ++index) {
    const bool is_set = call.open(index).object_type() == ObjectType::set;
    Result<const Object*> input =
        find_object(call, is_set ? ObjectType::set : ObjectType::sorted_set, index);
    RETURN_IF_ERROR(input);
    query.inputs.push_back({*input});
  }
  RETURN_IF_ERROR(
      parse_intersection_options(call.arguments.subspan(2 + call.keys.size()), is_stored, query));

  // The smallest input comes first, as in Redis. The order affects the rounding of a sum.
  std::ranges::stable_sort(query.inputs, {},
                           [](const WeightedInput& input) { return input.object->size(); });
  if (query.inputs[0].object->size() * query.inputs.size() > limits::max_intersection_lookups) {
    return refuse(
        "the intersection is too large: numkeys times the size of the smallest input is above the "
        "limit of {}",
        limits::max_intersection_lookups);
  }
  return query;
}

// Returns the score of `member`, or std::nullopt if an input lacks it.
std::optional<double> aggregate_scores(const IntersectionQuery& query, std::string_view member) {
  std::optional<double> total;
  for (const auto& [object, weight] : query.inputs) {
    const Element* const element = object->find(member);
    if (element == nullptr) return std::nullopt;
    const bool has_unit_score =
        object->type() == ObjectType::set || query.aggregate == Aggregate::count;
    const double score = has_unit_score ? weight : weight * element->score();
    if (!total) {
      total = score;
    } else if (query.aggregate == Aggregate::min) {
      total = std::min(*total, score);
    } else if (query.aggregate == Aggregate::max) {
      total = std::max(*total, score);
    } else {
      *total += score;
    }
    // From infinity times 0, or a sum of opposite infinities.
    if (std::isnan(*total)) total = 0;
  }
  return total;
}

// Returns the intersection in member order.
std::vector<ScoredMember> compute_intersection(const IntersectionQuery& query) {
  std::vector<ScoredMember> members;
  for (const Element& element : *query.inputs[0].object) {
    if (const std::optional<double> score = aggregate_scores(query, element.member())) {
      members.push_back({*score, element.member()});
    }
  }
  return members;
}

CommandResult handle_zinter(Call& call) {
  Result<IntersectionQuery> query = parse_intersection(call, false);
  RETURN_IF_ERROR(query);
  std::vector<ScoredMember> members = compute_intersection(*query);
  std::ranges::sort(members);
  const ScoredArrayWriter array(call.reply, members.size(), query->with_scores);
  for (const auto& [score, member] : members) array.write_member(member, score);
  return {};
}

CommandResult handle_zinterstore(Call& call) {
  Result<IntersectionQuery> query = parse_intersection(call, true);
  RETURN_IF_ERROR(query);
  const std::vector<ScoredMember> members = compute_intersection(*query);
  Result<ObjectWriter> destination = ObjectWriter::open_destination(call, ObjectType::sorted_set);
  RETURN_IF_ERROR(destination);
  // Only the differences are written. Removing first keeps the destination within its size limit.
  for (const Element* element : destination->object().get_range(0, destination->object().size())) {
    if (!std::ranges::binary_search(members, element->member(), {}, &ScoredMember::member)) {
      destination->erase(element->member());
    }
  }
  for (const auto& [score, member] : members)
    RETURN_IF_ERROR(put_member_score(*destination, member, score));
  call.reply.write_size(members.size());
  return {};
}

constexpr auto sorted_set_intersection_rows = std::to_array<Command>({
    {.name = "zinter",
     .handler = handle_zinter,
     .arity = -3,
     .keys = KeySpec::leading_count,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE function] [WITHSCORES]",
     .summary = "Returns the members that several sorted sets have in common.",
     .arguments = "numkeys, key: The number of inputs, and their keys. The members of a set have "
                  "the score 1.\n"
                  "WEIGHTS: A factor for the scores of each input. The default is 1.\n"
                  "AGGREGATE: How the weighted scores are combined: SUM (the default), MIN or MAX. "
                  "COUNT adds the weights alone.\n"
                  "WITHSCORES: Also returns the scores.",
     .reply = "As for ZRANGE.",
     .complexity =
         "O(K M log N) for K inputs, of which the smallest has M members and the largest N.",
     .example = R"(
> ZADD weights 1 worker-1 3 worker-2
(integer) 2
> ZADD deadlines 200 worker-2
(integer) 1
> ZINTER 2 weights deadlines WITHSCORES
1) 1) "worker-2"
   2) (double) 203)"},
    {.name = "zinterstore",
     .handler = handle_zinterstore,
     .arity = -4,
     .keys = KeySpec::first_and_counted,
     .flags = flag::writes | flag::write_only | flag::writes_first_key | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "destination numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE function]",
     .summary = "Stores the result of ZINTER in a key.",
     .arguments = "destination: The key to overwrite, which may be an input. It loses its expiry, "
                  "and is deleted if the result is empty.\n"
                  "numkeys, key, WEIGHTS, AGGREGATE: As for ZINTER.",
     .reply = "The number of members in the result.",
     .complexity = "That of ZINTER, and O(D log D) for a destination of D members.",
     .example = R"(
> ZADD weights 1 worker-1 3 worker-2
(integer) 2
> ZADD deadlines 200 worker-2
(integer) 1
> ZINTERSTORE weights 2 weights deadlines WEIGHTS 1 0
(integer) 1)"},
});

}  // namespace

CommandRows get_sorted_set_intersection_commands() { return sorted_set_intersection_rows; }

}  // namespace holdfast
