// The grammar of a line, with optional whitespace between its elements:
//
//   line   = name "=" value [comment] | name arguments
//   value  = "[" items "]" | items
//   items  = { (string | word) [","] }
//   string = a TOML basic or literal string
//   word   = literal text with no whitespace, comma or "#"
//
// `arguments` are those of redis.conf, which are quoted like the arguments of an inline command.
#include "server/cli/config_line.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include <boost/nowide/utf/utf.hpp>

#include "protocol/request_parser.hpp"

namespace holdfast {
namespace {

template <typename Value>
using LineResult = std::expected<Value, std::string_view>;

constexpr std::string_view whitespace_characters = " \t\n\v\f\r";
constexpr std::string_view name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

bool contains_curly_quote(std::string_view text) {
  return std::ranges::any_of(std::array{"\u2018", "\u2019", "\u201c", "\u201d", "\u201e"},
                             [text](const char* quote) { return text.contains(quote); });
}

class ConfigLineParser {
 public:
  explicit ConfigLineParser(std::string_view text) : text_(text) {}

  LineResult<ConfigLine> parse_line() {
    skip_whitespace();
    const std::size_t name_offset = offset_;
    offset_ = find_end_of_run(name_characters, offset_);
    line_.name = get_text_since(name_offset);
    const bool has_space = skip_whitespace();
    const bool has_equals_sign = consume_character('=');
    if (line_.name.empty() || line_.name.starts_with('-') ||
        (!has_equals_sign && (!has_space || is_at_end()))) {
      return std::unexpected("invalid syntax; expected name = value or name value");
    }

    if (!has_equals_sign) {
      line_.syntax = ConfigSyntax::redis;
    } else if (has_space && !skip_whitespace() && !is_at_quote()) {
      line_.syntax = ConfigSyntax::ambiguous;
    }
    const std::size_t value_offset = offset_;
    const LineResult<void> result = has_equals_sign ? parse_value() : parse_redis_arguments();
    if (contains_curly_quote(get_text_since(value_offset))) {
      return std::unexpected("the value contains curly quotes; use straight quotes");
    }
    return result.transform([this] { return std::move(line_); });
  }

 private:
  LineResult<void> parse_redis_arguments() {
    std::string command = std::string(text_) + '\n';
    std::vector<std::string_view> arguments;
    RequestParser parser({SIZE_MAX, SIZE_MAX, SIZE_MAX});
    offset_ = text_.size();
    if (parser.parse(command, arguments).status != ParseStatus::complete) {
      return std::unexpected("a quote is unterminated, or is not followed by a space");
    }
    line_.values.assign(arguments.begin() + 1, arguments.end());
    const auto is_comment = [](const std::string& value) { return value.starts_with('#'); };
    if (line_.values.size() > 1 && std::ranges::any_of(line_.values, is_comment)) {
      return std::unexpected("a line with no = cannot end in a comment, as in redis.conf");
    }
    return {};
  }

  LineResult<void> parse_value() {
    skip_whitespace();
    if (is_value_end(offset_)) return std::unexpected("no value after =");
    is_in_brackets_ = consume_character('[');
    line_.has_list_punctuation = is_in_brackets_;
    for (skip_whitespace(); !is_items_end(); skip_item_separator()) {
      LineResult<std::string> item = is_at_quote() ? parse_string() : parse_word();
      if (!item) return std::unexpected(item.error());
      line_.values.push_back(std::move(*item));
    }
    if (is_in_brackets_ && !consume_character(']')) {
      return std::unexpected("a list must end with ] on the same line");
    }
    return {};
  }

  LineResult<std::string> parse_string() {
    const char quote = text_[offset_];
    if (text_.substr(offset_++).starts_with(std::string(3, quote))) {
      return std::unexpected("triple-quoted strings are not supported; use one pair of quotes");
    }
    std::string item;
    while (!consume_character(quote)) {
      if (is_at_end()) return std::unexpected("unterminated quoted string");
      if (quote != '"' || !consume_character('\\')) {
        item += text_[offset_++];
      } else if (!append_escape_sequence(item)) {
        return std::unexpected(
            R"(invalid escape sequence; write a backslash as \\, or use single quotes)");
      }
    }
    if (!is_item_end()) return std::unexpected("unexpected text after the closing quote");
    return item;
  }

  // Consumes the text after a backslash. Returns false if it is not a TOML escape sequence.
  bool append_escape_sequence(std::string& item) {
    if (is_at_end()) return false;
    const char letter = text_[offset_++];
    if (const std::size_t index = std::string_view(R"(btnfre"\)").find(letter);
        index != std::string_view::npos) {
      item += "\b\t\n\f\r\x1b\"\\"[index];
      return true;
    }
    const std::size_t size_index = std::string_view("xuU").find(letter);
    if (size_index == std::string_view::npos) return false;
    const std::size_t digit_count = std::size_t{2} << size_index;
    if (text_.size() - offset_ < digit_count) return false;
    const char* const digits = &text_[offset_];
    offset_ += digit_count;
    boost::nowide::utf::code_point code_point = 0;
    if (std::from_chars(digits, digits + digit_count, code_point, 16).ptr != digits + digit_count ||
        !boost::nowide::utf::is_valid_codepoint(code_point)) {
      return false;
    }
    boost::nowide::utf::utf_traits<char>::encode(code_point, std::back_inserter(item));
    return true;
  }

  std::string parse_word() {
    const std::size_t word_offset = offset_;
    while (!is_item_end()) ++offset_;
    line_.has_adjacent_comment = text_.substr(offset_).starts_with('#');
    return std::string(get_text_since(word_offset));
  }

  void skip_item_separator() {
    skip_whitespace();
    if (consume_character(',')) line_.has_list_punctuation = true;
    skip_whitespace();
  }

  // Returns whether there was any whitespace.
  bool skip_whitespace() {
    const std::size_t end = find_end_of_run(whitespace_characters, offset_);
    return std::exchange(offset_, end) != end;
  }

  bool consume_character(char expected) {
    if (!text_.substr(offset_).starts_with(expected)) return false;
    ++offset_;
    return true;
  }

  std::size_t find_end_of_run(std::string_view characters, std::size_t offset) const {
    return std::min(text_.find_first_not_of(characters, offset), text_.size());
  }

  bool is_at_end() const { return offset_ == text_.size(); }

  bool is_at_quote() const {
    return !is_at_end() && (text_[offset_] == '"' || text_[offset_] == '\'');
  }

  bool is_value_end(std::size_t offset) const {
    offset = find_end_of_run(whitespace_characters, offset);
    return offset == text_.size() || text_[offset] == '#';
  }

  // Only a ] that ends the value closes a list, so an item may contain one: http://[::1]:2379.
  bool is_items_end() const {
    return is_value_end(offset_) ||
           (is_in_brackets_ && text_[offset_] == ']' && is_value_end(offset_ + 1));
  }

  bool is_item_end() const {
    return is_items_end() || text_[offset_] == ',' ||
           whitespace_characters.contains(text_[offset_]);
  }

  std::string_view get_text_since(std::size_t start_offset) const {
    return text_.substr(start_offset, offset_ - start_offset);
  }

  std::string_view text_;
  std::size_t offset_ = 0;
  bool is_in_brackets_ = false;
  ConfigLine line_;
};

}  // namespace

std::expected<ConfigLine, std::string_view> parse_config_line(std::string_view line) {
  return ConfigLineParser(line).parse_line();
}

}  // namespace holdfast
