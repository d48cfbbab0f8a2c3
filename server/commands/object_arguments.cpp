#include "server/commands/object_arguments.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "server/base/text.hpp"
#include "server/dispatch/common_errors.hpp"

namespace holdfast {
namespace {

struct ConvertedDouble {
  double value = 0;
  bool is_valid = false;  // the whole text was converted, and is not NaN
  bool is_out_of_range = false;
};

ConvertedDouble convert_double(std::string_view text) {
  // std::from_chars needs no copy, but accepts neither a plus sign nor a hexadecimal prefix.
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end()) return {value, !std::isnan(value)};

  const std::string terminated(text);
  char* converted_end = nullptr;
  errno = 0;
  value = std::strtod(terminated.c_str(), &converted_end);
  return {.value = value,
          .is_valid = converted_end == terminated.c_str() + text.size() && !std::isnan(value),
          .is_out_of_range = errno == ERANGE && (value == 0 || std::isinf(value))};
}

// Unlike a score, a bound may be empty, begin with a space, or be out of range.
bool parse_score_bound(std::string_view text, ScoreBound& bound) {
  bound.is_exclusive = text.starts_with('(');
  const ConvertedDouble converted = convert_double(text.substr(bound.is_exclusive ? 1 : 0));
  bound.score = converted.value;
  return converted.is_valid;
}

}  // namespace

Failure make_plain_syntax_error() { return fail("syntax error"); }

Result<std::int64_t> parse_strict_integer(std::string_view text) {
  std::int64_t value = 0;
  if (!parse_integer(text, value) || (text.size() > 1 && text[text[0] == '-' ? 1 : 0] == '0')) {
    return make_integer_error();
  }
  return value;
}

std::optional<double> parse_double(std::string_view text) {
  if (text.empty() || std::isspace(static_cast<unsigned char>(text[0])) != 0) return std::nullopt;
  const ConvertedDouble converted = convert_double(text);
  if (!converted.is_valid || converted.is_out_of_range) return std::nullopt;
  return converted.value;
}

Result<IndexRange> IndexRange::parse(std::string_view start_text, std::string_view stop_text) {
  const Result<std::int64_t> start = parse_strict_integer(start_text);
  const Result<std::int64_t> stop = parse_strict_integer(stop_text);
  if (!start || !stop) return make_integer_error();
  return IndexRange{*start, *stop};
}

RankRange IndexRange::resolve(std::size_t element_count) const {
  const auto count = static_cast<std::int64_t>(element_count);
  const std::int64_t first = std::max<std::int64_t>(start < 0 ? start + count : start, 0);
  const std::int64_t last = std::min(stop < 0 ? stop + count : stop, count - 1);
  if (first > last) return {};
  return {static_cast<std::size_t>(first), static_cast<std::size_t>(last + 1)};
}

Result<ScoreRange> ScoreRange::parse(std::string_view min_text, std::string_view max_text) {
  ScoreRange range;
  if (parse_score_bound(min_text, range.min) && parse_score_bound(max_text, range.max))
    return range;
  return fail("min or max is not a float");
}

}  // namespace holdfast
