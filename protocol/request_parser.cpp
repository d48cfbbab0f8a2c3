#include "protocol/request_parser.hpp"

#include <array>
#include <charconv>
#include <cstring>
#include <optional>

#include "protocol/text.hpp"

namespace holdfast {
namespace {

constexpr std::size_t max_length_digits = 18;

// Returns a value above 9 if `c` is not a digit.
std::size_t to_digit(char c) { return static_cast<unsigned char>(c - '0'); }
bool is_crlf(const char* cursor) { return std::memcmp(cursor, "\r\n", 2) == 0; }

// Reads a header such as "$12\r\n", ignoring its type byte, and advances `cursor` past it.
ParseStatus read_length(const char*& cursor, const char* end, std::size_t& length,
                        ParseStatus error_status) {
  const char* const digits = cursor + 1;
  const char* next = digits;
  for (length = 0; next < end && to_digit(*next) < 10; ++next) {
    length = length * 10 + to_digit(*next);
  }
  const auto count = static_cast<std::size_t>(next - digits);
  if (count > max_length_digits) return error_status;
  if (end - next < 2) return next < end && *next != '\r' ? error_status : ParseStatus::incomplete;
  if (count == 0 || !is_crlf(next)) return error_status;
  cursor = next + 2;
  return ParseStatus::complete;
}

// Reads a bulk string and advances `cursor` past it. `size` is set as soon as the header is
// complete, even if the body is not.
ParseStatus read_bulk_string(const char*& cursor, const char* end, std::size_t& size) {
  if (cursor == end) return ParseStatus::incomplete;
  if (*cursor != '$') return ParseStatus::expected_bulk;
  const char* body = cursor;
  const ParseStatus status = read_length(body, end, size, ParseStatus::bad_bulk_length);
  if (status != ParseStatus::complete) return status;
  if (static_cast<std::size_t>(end - body) < size + 2) return ParseStatus::incomplete;
  if (!is_crlf(body + size)) return ParseStatus::missing_crlf;
  cursor = body + size + 2;
  return ParseStatus::complete;
}

// Fast path of read_bulk_string, with a third of the instructions. It handles a well-formed string
// with a one- or two-digit length that is not near `end`, and otherwise returns false.
inline bool read_short_bulk_string(const char*& cursor, const char* end, std::size_t& size) {
  constexpr std::ptrdiff_t max_encoded_size = std::size("$99\r\n") + 99 + 2;
  if (end - cursor < max_encoded_size || cursor[0] != '$') return false;
  const char* body = cursor + 4;
  size = to_digit(cursor[1]);
  if (size > 9) return false;
  if (const std::size_t second_digit = to_digit(cursor[2]); second_digit <= 9) {
    size = size * 10 + second_digit;
    ++body;
  }
  if (!is_crlf(body - 2) || !is_crlf(body + size)) return false;
  cursor = body + size + 2;
  return true;
}

// As in Redis, an array with a negative length is an empty request.
[[gnu::cold, gnu::noinline]] RequestParser::Result parse_null_array(std::string_view input) {
  const char* cursor = input.data() + 1;
  std::size_t length = 0;
  const ParseStatus status =
      read_length(cursor, input.data() + input.size(), length, ParseStatus::bad_array_length);
  if (status != ParseStatus::complete) return {status, 0};
  if (length == 0) return {ParseStatus::bad_array_length, 0};
  return {ParseStatus::complete, static_cast<std::size_t>(cursor - input.data())};
}

bool is_whitespace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Reads the escape sequence after a backslash in a double-quoted argument.
char read_escape(char*& cursor, const char* end) {
  unsigned char byte = 0;
  if (*cursor == 'x' && end - cursor >= 3 &&
      std::from_chars(cursor + 1, cursor + 3, byte, 16).ptr == cursor + 3) {
    cursor += 3;
    return static_cast<char>(byte);
  }
  const std::size_t escape_index = std::string_view("nrtba").find(*cursor++);
  return escape_index == std::string_view::npos ? cursor[-1] : "\n\r\t\b\a"[escape_index];
}

// Reads one argument of an inline command and unquotes it in place, following the rules of
// redis-cli.
std::optional<std::string_view> read_inline_argument(char*& cursor, const char* end) {
  char* const argument = cursor;
  char* out = cursor;
  while (cursor != end && !is_whitespace(*cursor) && *cursor != '"' && *cursor != '\'') {
    out = ++cursor;
  }
  if (cursor == end || is_whitespace(*cursor)) return std::string_view(argument, out);

  const char quote = *cursor++;
  while (cursor != end && *cursor != quote) {
    char c = *cursor++;
    if (c == '\\' && cursor != end) {
      if (quote == '"') c = read_escape(cursor, end);
      if (quote == '\'' && *cursor == '\'') c = *cursor++;
    }
    *out++ = c;
  }
  if (cursor == end) return std::nullopt;
  ++cursor;
  if (cursor != end && !is_whitespace(*cursor)) return std::nullopt;
  return std::string_view(argument, out);
}

// Blocks cross-protocol attacks: a web page can make a browser send an HTTP request whose body
// would otherwise be executed as commands.
bool looks_like_http(std::string_view line) {
  constexpr std::array methods{"GET ",   "HEAD ",    "PUT ",     "DELETE ", "PATCH ",
                               "TRACE ", "OPTIONS ", "CONNECT ", "PRI "};
  if (is_keyword(line.substr(0, 5), "post ") || is_keyword(line.substr(0, 5), "host:")) return true;
  return std::ranges::any_of(methods, [&](auto method) { return line.starts_with(method); }) &&
         line.substr(line.rfind(' ')).starts_with(" HTTP/");
}

}  // namespace

RequestParser::Result RequestParser::parse(std::span<char> input,
                                           std::vector<std::string_view>& arguments) {
  if (input.empty()) return {ParseStatus::incomplete, 0};
  const std::size_t first_index = arguments.size();
  const bool resumed = offset_ != 0;
  const Result result =
      input[0] == '*'
          ? parse_array({input.data(), std::min(input.size(), limits_.max_bytes)}, arguments)
          : parse_inline(input, arguments);
  if (result.status != ParseStatus::complete) [[unlikely]] {
    suspend(input, arguments, first_index);
  } else if (resumed) [[unlikely]] {
    resume(input, arguments, first_index);
  }
  return result;
}

void RequestParser::suspend(std::span<char> input, std::vector<std::string_view>& arguments,
                            std::size_t first_index) {
  for (const std::string_view argument : std::span(arguments).subspan(first_index)) {
    parsed_arguments_.push_back({static_cast<std::uint32_t>(argument.data() - input.data()),
                                 static_cast<std::uint32_t>(argument.size())});
  }
  arguments.resize(first_index);
}

void RequestParser::resume(std::span<char> input, std::vector<std::string_view>& arguments,
                           std::size_t first_index) {
  auto destination = arguments.insert(arguments.begin() + static_cast<std::ptrdiff_t>(first_index),
                                      parsed_arguments_.size(), {});
  for (const Extent extent : parsed_arguments_) {
    *destination++ = {&input[extent.offset], extent.size};
  }
  parsed_arguments_ = std::vector<Extent>();
  offset_ = 0;
}

RequestParser::Result RequestParser::parse_array(std::string_view input,
                                                 std::vector<std::string_view>& arguments) {
  const char* const begin = input.data();
  const char* const end = begin + input.size();
  const char* cursor = begin + offset_;
  std::size_t remaining_count = remaining_count_;
  if (cursor == begin) {
    const ParseStatus status =
        read_length(cursor, end, remaining_count, ParseStatus::bad_array_length);
    if (status != ParseStatus::complete) [[unlikely]] {
      return input.starts_with("*-") ? parse_null_array(input) : Result{status, 0};
    }
    if (remaining_count > limits_.max_arguments) return {ParseStatus::too_many_arguments, 0};
  }
  for (; remaining_count > 0; --remaining_count) {
    std::size_t size = 0;
    if (!read_short_bulk_string(cursor, end, size)) [[unlikely]] {
      // Passing copies lets the loop's variables stay in registers.
      const char* next = cursor;
      std::size_t declared_size = 0;
      if (const ParseStatus status = read_bulk_string(next, end, declared_size);
          status != ParseStatus::complete) {
        offset_ = static_cast<std::size_t>(cursor - begin);
        remaining_count_ = remaining_count;
        const bool too_large =
            status == ParseStatus::incomplete &&
            (input.size() == limits_.max_bytes || declared_size > limits_.max_bytes - offset_);
        return {too_large ? ParseStatus::request_too_large : status, 0};
      }
      cursor = next;
      size = declared_size;
    }
    // push_back would reload its temporary with one wide load, a store-forwarding stall that costs
    // a tenth of a request's CPU time.
    arguments.emplace_back(cursor - 2 - size, size);
  }
  return {ParseStatus::complete, static_cast<std::size_t>(cursor - begin)};
}

RequestParser::Result RequestParser::parse_inline(std::span<char> input,
                                                  std::vector<std::string_view>& arguments) {
  const std::string_view text(input.data(), std::min(input.size(), limits_.max_inline_bytes));
  const std::size_t line_size = text.find('\n', offset_);
  if (line_size == std::string_view::npos) {
    offset_ = text.size();
    const bool is_at_limit = text.size() == limits_.max_inline_bytes;
    return {is_at_limit ? ParseStatus::inline_too_large : ParseStatus::incomplete, 0};
  }
  if (looks_like_http(text.substr(0, line_size))) return {ParseStatus::http_request, 0};

  char* const end = input.data() + line_size;
  char* cursor = std::find_if_not(input.data(), end, is_whitespace);
  for (std::size_t count = 0; cursor != end;
       cursor = std::find_if_not(cursor, end, is_whitespace)) {
    if (++count > limits_.max_arguments) return {ParseStatus::too_many_arguments, 0};
    const auto argument = read_inline_argument(cursor, end);
    if (!argument) return {ParseStatus::unbalanced_quotes, 0};
    arguments.push_back(*argument);
  }
  return {ParseStatus::complete, line_size + 1};
}

}  // namespace holdfast
