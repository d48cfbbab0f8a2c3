#pragma once

#include <cstdint>
#include <string_view>

#include "server/base/keyword.hpp"
#include "server/base/text.hpp"
#include "server/dispatch/common_errors.hpp"

namespace holdfast {

// Reads the options of a request from left to right, without copying:
//
//   for (ArgumentParser parser(command, arguments, 2); parser.next_option();) {
//     if (parser.is("count")) {
//       RETURN_IF_ERROR(parser.take_integer(1, INT64_MAX, count));
//     } else {
//       return parser.reject();
//     }
//   }
class ArgumentParser {
 public:
  // `first_index` is the index in `arguments` of the first option.
  ArgumentParser(const Command& command, Arguments arguments, std::size_t first_index)
      : command_(command), arguments_(arguments), next_index_(first_index) {}

  // Moves to the next option. Returns false at the end of the request.
  bool next_option() {
    if (next_index_ >= arguments_.size()) return false;
    option_ = arguments_[next_index_++];
    packed_option_ = pack_keyword(option_);
    return true;
  }
  std::string_view option() const { return option_; }
  bool is(Keyword name) const { return name.matches(option_, packed_option_); }

  // Each take function consumes the next argument as a value of the current option.
  Status take_value(std::string_view& value) {
    if (next_index_ == arguments_.size()) return make_missing_value_error(option_);
    value = arguments_[next_index_++];
    return {};
  }
  // `name` identifies the argument in the error message.
  Status take_text(std::string_view name, std::size_t max_size, std::string_view& text) {
    RETURN_IF_ERROR(take_value(text));
    return check_max_size(name, text, max_size);
  }
  template <typename Number>
  Status take_integer(std::int64_t min_value, std::int64_t max_value, Number& number) {
    std::string_view text;
    RETURN_IF_ERROR(take_value(text));
    std::int64_t value = 0;
    if (!parse_integer(text, value) || value < min_value || value > max_value) {
      return make_range_error(option_, text, min_value, max_value);
    }
    number = static_cast<Number>(value);
    return {};
  }
  // The value must be one of two keywords.
  Status take_choice(std::string_view if_true, std::string_view if_false, bool& choice);
  // Consumes `count` arguments, which must exist.
  void skip(std::size_t count) { next_index_ += count; }

  // Sets `bit` in `seen_options`. Fails if it was set already.
  Status mark_once(unsigned bit, unsigned& seen_options) const {
    if ((seen_options & bit) != 0) return make_conflict_error(option_);
    seen_options |= bit;
    return {};
  }
  // Sets `selected`, which begins as Enum{}, to `choice`. As in Redis, the same choice may be
  // repeated, but another fails.
  template <typename Enum>
  Status select(Enum choice, Enum& selected) const {
    if (selected != Enum{} && selected != choice) return make_conflict_error(option_);
    selected = choice;
    return {};
  }

  // The error for an option that the command does not have.
  Failure reject() const { return make_syntax_error(command_, option_); }

 private:
  // Static, so that the parser's address does not escape and it can stay in registers.
  [[gnu::cold]] static Failure make_missing_value_error(std::string_view option);
  [[gnu::cold]] static Failure make_conflict_error(std::string_view option);
  [[gnu::cold]] static Failure make_range_error(std::string_view option, std::string_view text,
                                                std::int64_t min_value, std::int64_t max_value);

  const Command& command_;
  Arguments arguments_;
  std::size_t next_index_;
  std::string_view option_;
  std::uint64_t packed_option_ = 0;
};

}  // namespace holdfast
