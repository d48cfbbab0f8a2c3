#include "server/script/pattern.hpp"

#include <cctype>
#include <optional>

#include "server/script/lua_state.hpp"
#include "server/script/watchdog.hpp"

namespace holdfast::script {
namespace {

constexpr int max_match_depth = 200;

unsigned char to_byte(char c) { return static_cast<unsigned char>(c); }

// Returns std::nullopt if `letter` does not name a character class.
std::optional<bool> match_named_class(int letter, unsigned char c) {
  // clang-format off
  switch (letter) {
    case 'a': return std::isalpha(c) != 0;
    case 'c': return std::iscntrl(c) != 0;
    case 'd': return std::isdigit(c) != 0;
    case 'l': return std::islower(c) != 0;
    case 'p': return std::ispunct(c) != 0;
    case 's': return std::isspace(c) != 0;
    case 'u': return std::isupper(c) != 0;
    case 'w': return std::isalnum(c) != 0;
    case 'x': return std::isxdigit(c) != 0;
    case 'z': return c == 0;
    default: return std::nullopt;
  }
  // clang-format on
}

// `escaped` is the character after a %: a class, its complement (uppercase), or a literal.
bool match_escape(unsigned char escaped, unsigned char c) {
  const std::optional<bool> in_class = match_named_class(std::tolower(escaped), c);
  return in_class ? *in_class == (std::islower(escaped) != 0) : escaped == c;
}

bool match_set(std::string_view set, unsigned char c) {
  const bool negated = set[1] == '^';
  const std::size_t close_index = set.size() - 1;
  bool found = false;
  for (std::size_t i = negated ? 2 : 1; i < close_index && !found; ++i) {
    if (set[i] == '%') {
      found = match_escape(to_byte(set[++i]), c);
    } else if (i + 2 < close_index && set[i + 1] == '-') {
      found = to_byte(set[i]) <= c && c <= to_byte(set[i + 2]);
      i += 2;
    } else {
      found = to_byte(set[i]) == c;
    }
  }
  return found != negated;
}

bool starts_with_any(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.contains(text[0]);
}

// Returns the size of the balanced substring at the start of `text`, or 0 if there is none.
std::size_t get_balanced_size(std::string_view text, char opening, char closing) {
  if (!text.starts_with(opening)) return 0;
  for (std::size_t i = 1, depth = 1; i < text.size(); ++i) {
    if (text[i] == closing && --depth == 0) return i + 1;
    if (text[i] == opening) ++depth;
  }
  return 0;
}

}  // namespace

bool PatternMatcher::consume_anchor() {
  const bool anchored = pattern_.starts_with('^');
  if (anchored) pattern_.remove_prefix(1);
  return anchored;
}

bool PatternMatcher::matches_at(std::size_t start) {
  start_ = start;
  capture_count_ = 0;
  return match(start, pattern_, 0);
}

bool PatternMatcher::match(std::size_t offset, std::string_view rest, int depth) {
  check_time_limit(lua_);
  if (depth > max_match_depth) {
    abort_script(lua_,
                 refuse("pattern too complex: its depth exceeds the limit of {}", max_match_depth));
  }
  while (!rest.empty() && rest != "$") {
    if (rest[0] == '(') return open_capture(offset, rest.substr(1), depth + 1);
    if (rest[0] == ')') return close_capture(offset, rest.substr(1), depth + 1);
    if (rest[0] == '%' && starts_with_any(rest.substr(1), "bf0123456789")) {
      if (!match_special(offset, rest)) return false;
      continue;
    }
    const std::string_view item = consume_item(rest);
    if (starts_with_any(rest, "*+-?")) return match_repetition(offset, item, rest, depth + 1);
    if (!match_item(offset++, item)) return false;
  }
  end_ = offset;
  return rest.empty() || offset == text_.size();
}

bool PatternMatcher::open_capture(std::size_t offset, std::string_view rest, int depth) {
  if (capture_count_ == captures_.size()) luaL_error(lua_, "too many captures");
  const bool is_position = rest.starts_with(')');
  captures_[capture_count_++] = {offset, is_position ? Capture::position : Capture::open};
  if (match(offset, rest.substr(is_position ? 1 : 0), depth)) return true;
  --capture_count_;
  return false;
}

bool PatternMatcher::close_capture(std::size_t offset, std::string_view rest, int depth) {
  std::size_t count = capture_count_;
  while (count > 0 && captures_[count - 1].size != Capture::open) --count;
  if (count == 0) luaL_error(lua_, "invalid pattern capture");
  Capture& innermost = captures_[count - 1];
  innermost.size = offset - innermost.start;
  if (match(offset, rest, depth)) return true;
  innermost.size = Capture::open;
  return false;
}

bool PatternMatcher::match_repetition(std::size_t offset, std::string_view item,
                                      std::string_view rest, int depth) {
  const char quantifier = rest[0];
  rest.remove_prefix(1);
  if (quantifier == '-') {
    while (!match(offset, rest, depth)) {
      if (!match_item(offset++, item)) return false;
    }
    return true;
  }
  const std::size_t max_count = quantifier == '?' ? 1 : text_.size();
  std::size_t count = 0;
  while (count < max_count && match_item(offset + count, item)) ++count;
  for (; count > 0; --count) {
    if (match(offset + count, rest, depth)) return true;
  }
  return quantifier != '+' && match(offset, rest, depth);
}

bool PatternMatcher::match_special(std::size_t& offset, std::string_view& rest) const {
  check_time_limit(lua_);
  const char kind = rest[1];
  rest.remove_prefix(2);
  if (kind == 'f') {
    if (!rest.starts_with('[')) luaL_error(lua_, "missing '[' after '%%f' in pattern");
    const std::string_view set = consume_item(rest);
    return !match_set(set, offset > 0 ? to_byte(text_[offset - 1]) : 0) &&
           match_set(set, offset < text_.size() ? to_byte(text_[offset]) : 0);
  }
  if (kind == 'b') {
    if (rest.size() < 2) luaL_error(lua_, "malformed pattern (missing arguments to '%%b')");
    const std::size_t size = get_balanced_size(text_.substr(offset), rest[0], rest[1]);
    rest.remove_prefix(2);
    offset += size;
    return size > 0;
  }
  const auto index = static_cast<std::size_t>(kind - '1');
  if (index >= capture_count_ || captures_[index].size == Capture::open) {
    luaL_error(lua_, "invalid capture index in pattern");
  }
  const auto [start, size] = captures_[index];
  if (size == Capture::position || text_.substr(offset, size) != text_.substr(start, size)) {
    return false;
  }
  offset += size;
  return true;
}

std::string_view PatternMatcher::consume_item(std::string_view& rest) const {
  std::size_t last = rest[0] == '%' ? 1 : 0;
  if (rest[0] == '[') {
    // A ] in the first position is a member of the set, not its end.
    last = rest.starts_with("[^") ? 2 : 1;
    do {
      last += last < rest.size() && rest[last] == '%' ? 2 : 1;
    } while (last < rest.size() && rest[last] != ']');
  }
  if (last >= rest.size()) {
    luaL_error(lua_, "malformed pattern (%s)", rest[0] == '[' ? "missing ']'" : "ends with '%'");
  }
  const std::string_view item = rest.substr(0, last + 1);
  rest.remove_prefix(item.size());
  return item;
}

bool PatternMatcher::match_item(std::size_t offset, std::string_view item) const {
  check_time_limit(lua_);
  if (offset >= text_.size()) return false;
  if (item[0] == '%') return match_escape(to_byte(item[1]), to_byte(text_[offset]));
  if (item[0] == '[') return match_set(item, to_byte(text_[offset]));
  return item[0] == '.' || item[0] == text_[offset];
}

void PatternMatcher::push_capture(std::size_t index) const {
  if (index == 0 && !has_captures()) return push_string(lua_, matched_text());
  if (index >= capture_count_) luaL_error(lua_, "invalid capture index");
  const auto [start, size] = captures_[index];
  if (size == Capture::open) luaL_error(lua_, "unfinished capture");
  if (size == Capture::position) return lua_pushinteger(lua_, static_cast<lua_Integer>(start) + 1);
  push_string(lua_, text_.substr(start, size));
}

int PatternMatcher::push_captures() const {
  const int count = has_captures() ? static_cast<int>(capture_count_) : 1;
  luaL_checkstack(lua_, count, "too many captures");
  for (int i = 0; i < count; ++i) push_capture(static_cast<std::size_t>(i));
  return count;
}

}  // namespace holdfast::script
