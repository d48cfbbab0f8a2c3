#include "server/dispatch/argument_parser.hpp"

#include "server/base/escape.hpp"

namespace holdfast {

Status ArgumentParser::take_choice(std::string_view if_true, std::string_view if_false,
                                   bool& choice) {
  std::string_view value;
  RETURN_IF_ERROR(take_value(value));
  choice = is_keyword(value, if_true);
  if (choice || is_keyword(value, if_false)) return {};
  return make_syntax_error(command_, value);
}

[[gnu::noinline]] Failure ArgumentParser::make_missing_value_error(std::string_view option) {
  return fail("syntax error at {}, which needs a value", to_upper(option));
}

[[gnu::noinline]] Failure ArgumentParser::make_conflict_error(std::string_view option) {
  return fail("syntax error at {}, which repeats or contradicts an earlier option",
              to_upper(option));
}

[[gnu::noinline]] Failure ArgumentParser::make_range_error(std::string_view option,
                                                           std::string_view text,
                                                           std::int64_t min_value,
                                                           std::int64_t max_value) {
  return fail("value is not an integer or out of range: {} takes an integer from {} to {}, not {}",
              to_upper(option), min_value, max_value, quote_for_message(text));
}

}  // namespace holdfast
