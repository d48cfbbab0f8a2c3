// Redis's commands on the members of a sorted set.
#include <cmath>

#include <boost/container/small_vector.hpp>

#include "server/commands/command_table.hpp"
#include "server/commands/object_handlers.hpp"

namespace holdfast {
namespace {

struct ZaddOptions {
  // Returns whether a member with the score `old_score` may get `new_score`.
  bool allows_change(double old_score, double new_score) const {
    return (!gt || new_score > old_score) && (!lt || new_score < old_score);
  }

  bool nx = false;
  bool xx = false;
  bool gt = false;
  bool lt = false;
  bool counts_changes = false;
  bool is_increment = false;
};

struct ZaddOutcome {
  std::size_t counted_members = 0;
  std::optional<double> last_score;  // none if the options rejected the member
};

// Returns the arguments after the options, which are pairs of a score and a member.
Result<Arguments> parse_zadd_options(const Call& call, ZaddOptions& options) {
  Arguments pairs = call.arguments.subspan(2);
  for (ArgumentParser parser = call.make_parser(2); parser.next_option();
       pairs = pairs.subspan(1)) {
    if (parser.is("nx")) {
      options.nx = true;
    } else if (parser.is("xx")) {
      options.xx = true;
    } else if (parser.is("gt")) {
      options.gt = true;
    } else if (parser.is("lt")) {
      options.lt = true;
    } else if (parser.is("ch")) {
      options.counts_changes = true;
    } else if (parser.is("incr")) {
      options.is_increment = true;
    } else {
      break;
    }
  }
  if (pairs.empty() || pairs.size() % 2 != 0) return make_plain_syntax_error();
  if (options.nx && options.xx)
    return fail("XX and NX options at the same time are not compatible");
  if ((options.nx && (options.gt || options.lt)) || (options.gt && options.lt)) {
    return fail("GT, LT, and/or NX options at the same time are not compatible");
  }
  if (options.is_increment && pairs.size() > 2) {
    return fail("INCR option supports a single increment-element pair");
  }
  return pairs;
}

Status add_scored_member(ObjectWriter& sorted_set, const ZaddOptions& options,
                         std::string_view member, double score, ZaddOutcome& outcome) {
  const Element* const current = sorted_set.object().find(member);
  if (current != nullptr ? options.nx : options.xx) return {};
  if (current != nullptr) {
    if (options.is_increment) score += current->score();
    if (std::isnan(score)) return fail("resulting score is not a number (NaN)");
    if (!options.allows_change(current->score(), score)) return {};
  }
  outcome.last_score = score;
  if (current != nullptr && current->score() == score) return {};
  if (current == nullptr || options.counts_changes) ++outcome.counted_members;
  return put_member_score(sorted_set, member, score);
}

template <bool IsIncrement>
CommandResult handle_zadd(Call& call) {
  ZaddOptions options{.is_increment = IsIncrement};
  Result<Arguments> pairs = parse_zadd_options(call, options);
  RETURN_IF_ERROR(pairs);
  boost::container::small_vector<double, 4> scores;
  for (std::size_t index = 0; index < pairs->size(); index += 2) {
    const std::optional<double> score = parse_double((*pairs)[index]);
    if (!score) return fail("value is not a valid float");
    scores.push_back(*score);
  }

  Result<ObjectWriter> sorted_set = ObjectWriter::open(call, ObjectType::sorted_set);
  RETURN_IF_ERROR(sorted_set);
  ZaddOutcome outcome;
  for (std::size_t index = 0; index < scores.size(); ++index) {
    const std::string_view member = (*pairs)[2 * index + 1];
    RETURN_IF_ERROR(add_scored_member(*sorted_set, options, member, scores[index], outcome));
  }
  if (options.is_increment) {
    outcome.last_score ? call.reply.write_double(*outcome.last_score) : call.reply.write_null();
  } else {
    call.reply.write_size(outcome.counted_members);
  }
  return {};
}

template <bool IsReversed>
CommandResult handle_zrank(Call& call) {
  if (call.arguments.size() > 4) return make_arity_error(call.command);
  const bool with_score = call.arguments.size() == 4;
  if (with_score && !is_keyword(call.arguments[3], "withscore")) return make_plain_syntax_error();
  Result<const Object*> sorted_set = find_object(call, ObjectType::sorted_set);
  RETURN_IF_ERROR(sorted_set);
  const Element* const element = (*sorted_set)->find(call.arguments[2]);
  if (element == nullptr) {
    with_score ? call.reply.write_null_array() : call.reply.write_null();
    return {};
  }
  const std::size_t rank = (*sorted_set)->get_rank(*element);
  if (with_score) call.reply.write_array_header(2);
  call.reply.write_size(IsReversed ? (*sorted_set)->size() - 1 - rank : rank);
  if (with_score) call.reply.write_double(element->score());
  return {};
}

constexpr std::string_view sorted_set_member_arguments =
    "key: The key of the sorted set.\nmember: A member.";
constexpr std::string_view zrank_arguments =
    "key: The key of the sorted set.\nmember: A member.\n"
    "WITHSCORE: Also returns the member's score.";
constexpr std::string_view zrank_reply =
    "The rank, from 0, or nil if the member is absent. With WITHSCORE, an array of the rank and "
    "the score.";

constexpr auto sorted_set_rows = std::to_array<Command>({
    {.name = "zadd",
     .handler = handle_zadd<false>,
     .arity = -4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
     .summary = "Adds members to a sorted set, or changes their scores.",
     .arguments = "key: The key of the sorted set. If it is free, the sorted set is created with "
                  "no expiry.\n"
                  "NX, XX: Only adds members (NX), or only changes existing ones (XX).\n"
                  "GT, LT: Only raises (GT) or lowers (LT) the score of an existing member.\n"
                  "CH: Also counts the members whose scores changed.\n"
                  "INCR: Adds `score` to the score of one member, like ZINCRBY.\n"
                  "score, member: A double, which may be `inf` or `-inf`, and its member. They "
                  "follow the options.",
     .reply = "The number of members that were added. With INCR, the new score, or nil if an "
              "option prevented the change.",
     .complexity = each_member_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZADD permits XX CH 300 worker-1
(integer) 1)"},
    {.name = "zincrby",
     .handler = handle_zadd<true>,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key increment member",
     .summary = "Adds to the score of a member of a sorted set.",
     .arguments = "key: The key of the sorted set.\n"
                  "increment: A double.\n"
                  "member: The member. An absent member has the score 0.",
     .reply = "The new score.",
     .complexity = one_member_complexity,
     .example = R"(
> ZINCRBY permits 1.5 worker-1
(double) 1.5)"},
    {.name = "zrem",
     .handler = handle_member_removal<ObjectType::sorted_set>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key member [member ...]",
     .summary = "Removes members from a sorted set, and deletes the key with its last member.",
     .arguments = sorted_set_member_arguments,
     .reply = "The number of members that were removed.",
     .complexity = each_member_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZREM permits worker-1
(integer) 1)"},
    {.name = "zscore",
     .handler = handle_member_lookup<ObjectType::sorted_set, write_element_score>,
     .arity = 3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key member",
     .summary = "Returns the score of a member of a sorted set.",
     .arguments = sorted_set_member_arguments,
     .reply = "The score, or nil if the member is absent.",
     .complexity = one_member_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZSCORE permits worker-1
(double) 100)"},
    {.name = "zmscore",
     .handler = handle_member_lookups<ObjectType::sorted_set, write_element_score>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key member [member ...]",
     .summary = "Returns the scores of several members of a sorted set.",
     .arguments = sorted_set_member_arguments,
     .reply = "An array with ZSCORE's reply for each member.",
     .complexity = each_member_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZMSCORE permits worker-2 worker-3
1) (double) 200
2) (nil))"},
    {.name = "zcard",
     .handler = handle_object_size<ObjectType::sorted_set>,
     .arity = 2,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key",
     .summary = "Counts the members of a sorted set.",
     .arguments = "key: The key of the sorted set.",
     .reply = "The number of members.",
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZCARD permits
(integer) 2)"},
    {.name = "zrank",
     .handler = handle_zrank<false>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key member [WITHSCORE]",
     .summary =
         "Returns a member's rank in a sorted set, which is ordered by score and then by member.",
     .arguments = zrank_arguments,
     .reply = zrank_reply,
     .complexity = one_member_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZRANK permits worker-2
(integer) 1)"},
    {.name = "zrevrank",
     .handler = handle_zrank<true>,
     .arity = -3,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key member [WITHSCORE]",
     .summary = "Like ZRANK, from the highest score.",
     .arguments = zrank_arguments,
     .reply = zrank_reply,
     .complexity = one_member_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZREVRANK permits worker-2
(integer) 0)"},
});

}  // namespace

CommandRows get_sorted_set_commands() { return sorted_set_rows; }

}  // namespace holdfast
