// Redis's commands on a range of ranks or scores in a sorted set.
#include <algorithm>

#include "server/commands/command_table.hpp"
#include "server/commands/object_handlers.hpp"

namespace holdfast {
namespace {

enum class RangeKind : std::uint8_t { by_rank, by_score, by_member };

struct RangeQuery {
  RangeKind kind = RangeKind::by_rank;
  bool is_reversed = false;
  bool with_scores = false;
  std::int64_t offset = 0;
  std::int64_t max_count = -1;  // negative for no limit
};

// Only ZRANGE has the options that choose the kind and the direction, so only it sets `is_generic`.
Status parse_range_options(const Call& call, bool is_generic, RangeQuery& query) {
  for (std::size_t index = 4; index < call.arguments.size(); ++index) {
    const std::string_view option = call.arguments[index];
    const bool can_set_kind = is_generic && query.kind == RangeKind::by_rank;
    if (is_keyword(option, "withscores")) {
      query.with_scores = true;
    } else if (is_keyword(option, "limit") && index + 2 < call.arguments.size()) {
      const Result<std::int64_t> offset = parse_strict_integer(call.arguments[++index]);
      const Result<std::int64_t> max_count = parse_strict_integer(call.arguments[++index]);
      if (!offset || !max_count) return make_integer_error();
      query.offset = *offset;
      query.max_count = *max_count;
    } else if (is_generic && !query.is_reversed && is_keyword(option, "rev")) {
      query.is_reversed = true;
    } else if (can_set_kind && is_keyword(option, "byscore")) {
      query.kind = RangeKind::by_score;
    } else if (can_set_kind && is_keyword(option, "bylex")) {
      query.kind = RangeKind::by_member;
    } else {
      return make_plain_syntax_error();
    }
  }
  if (query.kind == RangeKind::by_member) {
    return refuse("ZRANGE does not support BYLEX; select the range by rank or with BYSCORE");
  }
  if (query.kind == RangeKind::by_rank && query.max_count != -1) {
    return fail(
        "syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX");
  }
  return {};
}

struct SelectedRange {
  std::vector<const Element*> get_elements() const {
    return sorted_set->get_range(ranks.first, ranks.end);
  }

  const Object* sorted_set;
  RankRange ranks;  // from the lowest score, even in a reversed query
};

Result<SelectedRange> select_by_rank(const Call& call, const RangeQuery& query) {
  Result<IndexRange> indices = IndexRange::parse(call.arguments[2], call.arguments[3]);
  RETURN_IF_ERROR(indices);
  Result<const Object*> sorted_set = find_object(call, ObjectType::sorted_set);
  RETURN_IF_ERROR(sorted_set);
  const std::size_t size = (*sorted_set)->size();
  const RankRange ranks = indices->resolve(size);
  return SelectedRange{*sorted_set,
                       query.is_reversed ? RankRange{size - ranks.end, size - ranks.first} : ranks};
}

Result<SelectedRange> select_by_score(const Call& call, const RangeQuery& query) {
  Result<ScoreRange> scores = ScoreRange::parse(call.arguments[query.is_reversed ? 3 : 2],
                                                call.arguments[query.is_reversed ? 2 : 3]);
  RETURN_IF_ERROR(scores);
  Result<const Object*> sorted_set = find_object(call, ObjectType::sorted_set);
  RETURN_IF_ERROR(sorted_set);
  const auto [min, max] = *scores;
  RankRange ranks{.first = (*sorted_set)->count_below(min.score, min.is_exclusive)};
  ranks.end = std::max(ranks.first, (*sorted_set)->count_below(max.score, !max.is_exclusive));

  // As unsigned numbers, a negative offset skips every member and a negative count has no effect.
  const std::size_t offset = std::min(static_cast<std::size_t>(query.offset), ranks.size());
  const std::size_t count =
      std::min(static_cast<std::size_t>(query.max_count), ranks.size() - offset);
  const std::size_t first = query.is_reversed ? ranks.end - offset - count : ranks.first + offset;
  return SelectedRange{*sorted_set, {first, first + count}};
}

Result<SelectedRange> select_range(const Call& call, const RangeQuery& query) {
  return query.kind == RangeKind::by_rank ? select_by_rank(call, query)
                                          : select_by_score(call, query);
}

CommandResult reply_with_range(const Call& call, RangeQuery query, bool is_generic) {
  RETURN_IF_ERROR(parse_range_options(call, is_generic, query));
  Result<SelectedRange> range = select_range(call, query);
  RETURN_IF_ERROR(range);
  std::vector<const Element*> elements = range->get_elements();
  if (query.is_reversed) std::ranges::reverse(elements);
  const ScoredArrayWriter array(call.reply, elements.size(), query.with_scores);
  for (const Element* element : elements) array.write_member(element->member(), element->score());
  return {};
}

CommandResult handle_zrange(Call& call) { return reply_with_range(call, {}, true); }

template <RangeKind Kind, bool IsReversed>
CommandResult handle_fixed_range(Call& call) {
  return reply_with_range(call, {Kind, IsReversed}, false);
}

CommandResult handle_zcount(Call& call) {
  Result<SelectedRange> range = select_by_score(call, {});
  RETURN_IF_ERROR(range);
  call.reply.write_size(range->ranks.size());
  return {};
}

template <RangeKind Kind>
CommandResult handle_range_removal(Call& call) {
  Result<SelectedRange> range = select_range(call, {Kind});
  RETURN_IF_ERROR(range);
  if (range->ranks.size() > 0) {
    Result<ObjectWriter> sorted_set = ObjectWriter::open(call, ObjectType::sorted_set);
    RETURN_IF_ERROR(sorted_set);
    for (const Element* element : range->get_elements()) sorted_set->erase(element->member());
  }
  call.reply.write_size(range->ranks.size());
  return {};
}

constexpr std::string_view score_query_arguments =
    "key: The key of the sorted set.\n"
    "min, max: Bounds on the score, as for ZCOUNT.\n"
    "WITHSCORES, LIMIT, count: As for ZRANGE.";
constexpr std::string_view range_query_complexity = "O(log N + M) for M of N members.";
constexpr std::string_view range_removal_complexity = "O((1 + M) log N) for M of N members.";

constexpr auto sorted_set_range_rows = std::to_array<Command>({
    {.name = "zrange",
     .handler = handle_zrange,
     .arity = -4,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key start stop [BYSCORE] [REV] [LIMIT offset count] [WITHSCORES]",
     .summary = "Returns a range of the members of a sorted set. BYLEX is not supported.",
     .arguments =
         "key: The key of the sorted set.\n"
         "start, stop: The first and last ranks, from 0. A negative rank counts from the end.\n"
         "BYSCORE: Makes `start` and `stop` bounds on the score, as for ZCOUNT.\n"
         "REV: Starts from the highest score. With BYSCORE, `start` is then the upper bound.\n"
         "LIMIT, count: Skips `offset` members, and returns at most `count`, or all if it is "
         "negative. It needs BYSCORE.\n"
         "WITHSCORES: Also returns the scores.",
     .reply = "An array of members. With WITHSCORES, each is paired with its score, or in RESP2 "
              "followed by it.",
     .complexity = range_query_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZRANGE permits (100 +inf BYSCORE WITHSCORES
1) 1) "worker-2"
   2) (double) 200)"},
    {.name = "zrevrange",
     .handler = handle_fixed_range<RangeKind::by_rank, true>,
     .arity = -4,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key start stop [WITHSCORES]",
     .summary = "The older form of ZRANGE with REV.",
     .arguments = "key: The key of the sorted set.\n"
                  "start, stop, WITHSCORES: As for ZRANGE.",
     .reply = "As for ZRANGE.",
     .complexity = range_query_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZREVRANGE permits 0 0
1) "worker-2")"},
    {.name = "zrangebyscore",
     .handler = handle_fixed_range<RangeKind::by_score, false>,
     .arity = -4,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key min max [WITHSCORES] [LIMIT offset count]",
     .summary = "The older form of ZRANGE with BYSCORE.",
     .arguments = score_query_arguments,
     .reply = "As for ZRANGE.",
     .complexity = range_query_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZRANGEBYSCORE permits -inf 150
1) "worker-1")"},
    {.name = "zrevrangebyscore",
     .handler = handle_fixed_range<RangeKind::by_score, true>,
     .arity = -4,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key max min [WITHSCORES] [LIMIT offset count]",
     .summary = "The older form of ZRANGE with BYSCORE and REV.",
     .arguments = score_query_arguments,
     .reply = "As for ZRANGE.",
     .complexity = range_query_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZREVRANGEBYSCORE permits +inf -inf LIMIT 0 1
1) "worker-2")"},
    {.name = "zcount",
     .handler = handle_zcount,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::reads | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key min max",
     .summary = "Counts the members of a sorted set in a range of scores.",
     .arguments = "key: The key of the sorted set.\n"
                  "min, max: Inclusive bounds on the score. The prefix `(` makes one exclusive, "
                  "and `-inf` and `+inf` are allowed.",
     .reply = "The number of members in the range.",
     .complexity = one_member_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZCOUNT permits (100 +inf
(integer) 1)"},
    {.name = "zremrangebyscore",
     .handler = handle_range_removal<RangeKind::by_score>,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key min max",
     .summary = "Removes the members of a sorted set in a range of scores.",
     .arguments = "key: The key of the sorted set.\n"
                  "min, max: Bounds on the score, as for ZCOUNT.",
     .reply = "The number of members that were removed.",
     .complexity = range_removal_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZREMRANGEBYSCORE permits -inf 150
(integer) 1)"},
    {.name = "zremrangebyrank",
     .handler = handle_range_removal<RangeKind::by_rank>,
     .arity = 4,
     .keys = KeySpec::first,
     .flags = flag::writes | flag::write_only | flag::in_scripts,
     .group = Group::sorted_set,
     .since = "0.2.0",
     .syntax = "key start stop",
     .summary = "Removes the members of a sorted set in a range of ranks.",
     .arguments = "key: The key of the sorted set.\n"
                  "start, stop: As for ZRANGE.",
     .reply = "The number of members that were removed.",
     .complexity = range_removal_complexity,
     .example = R"(
> ZADD permits 100 worker-1 200 worker-2
(integer) 2
> ZREMRANGEBYRANK permits 0 -1
(integer) 2)"},
});

}  // namespace

CommandRows get_sorted_set_range_commands() { return sorted_set_range_rows; }

}  // namespace holdfast
