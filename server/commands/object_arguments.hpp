#pragma once

#include <optional>

#include "server/dispatch/command.hpp"

// Parses the numbers and ranges in the commands on objects and counters. The accepted forms and the
// errors are those of Redis.
namespace holdfast {

[[gnu::cold]] Failure make_plain_syntax_error();

// Rejects the forms that would not be printed the same way, such as "01" and "-0".
Result<std::int64_t> parse_strict_integer(std::string_view text);

// Accepts what strtod does, except for NaN, leading space, and a value that is out of range.
std::optional<double> parse_double(std::string_view text);

// The ranks from `first` up to, but not including, `end`.
struct RankRange {
  std::size_t size() const { return end - first; }

  std::size_t first = 0;
  std::size_t end = 0;
};

// Two inclusive indices. A negative index counts from the end.
struct IndexRange {
  static Result<IndexRange> parse(std::string_view start_text, std::string_view stop_text);
  // Returns the ranks that this range selects among `element_count` elements.
  RankRange resolve(std::size_t element_count) const;

  std::int64_t start = 0;
  std::int64_t stop = 0;
};

struct ScoreBound {
  double score = 0;
  bool is_exclusive = false;
};

struct ScoreRange {
  static Result<ScoreRange> parse(std::string_view min_text, std::string_view max_text);

  ScoreBound min;
  ScoreBound max;
};

}  // namespace holdfast
