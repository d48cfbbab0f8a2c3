#pragma once

#include <array>

#include "server/script/lua.hpp"

namespace holdfast::script {

// Matches a Lua string pattern against a string. Lua's own matcher can backtrack for exponential
// time and cannot be interrupted; this one checks the time limit at every step. A malformed pattern
// raises a Lua error.
class PatternMatcher {
 public:
  PatternMatcher(lua_State* lua, std::string_view text, std::string_view pattern)
      : lua_(lua), text_(text), pattern_(pattern) {}

  // Removes a leading ^ from the pattern, and returns whether there was one.
  bool consume_anchor();
  // Returns whether a match begins exactly at offset `start`.
  bool matches_at(std::size_t start);

  // These describe the latest match. If the pattern has no captures, capture 0 is the whole match.
  std::size_t end() const { return end_; }
  std::string_view matched_text() const { return text_.substr(start_, end_ - start_); }
  bool has_captures() const { return capture_count_ > 0; }
  void push_capture(std::size_t index) const;
  int push_captures() const;

 private:
  struct Capture {
    static constexpr std::size_t open = std::string_view::npos;
    static constexpr std::size_t position = open - 1;

    std::size_t start;
    std::size_t size;
  };

  // Each matches `rest`, the remainder of the pattern, at `offset`, and sets `end_` on success.
  bool match(std::size_t offset, std::string_view rest, int depth);
  bool open_capture(std::size_t offset, std::string_view rest, int depth);
  bool close_capture(std::size_t offset, std::string_view rest, int depth);
  bool match_repetition(std::size_t offset, std::string_view item, std::string_view rest,
                        int depth);

  // Matches %b, %f or a back reference, and advances `offset` and `rest` past it.
  bool match_special(std::size_t& offset, std::string_view& rest) const;
  // Removes one character, class or set from the front of `rest` and returns it.
  std::string_view consume_item(std::string_view& rest) const;
  bool match_item(std::size_t offset, std::string_view item) const;

  lua_State* lua_;
  std::string_view text_;
  std::string_view pattern_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::size_t capture_count_ = 0;
  std::array<Capture, 32> captures_{};
};

}  // namespace holdfast::script
