#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace holdfast {

// Returns a prefix that every text matching `pattern` has.
inline std::string_view get_literal_prefix(std::string_view pattern) {
  return pattern.substr(0, pattern.find_first_of("*?[\\"));
}

// A compiled Redis glob pattern: *, ?, [abc], [^a-c], and \ to escape any character.
//
// A match never backtracks. The elements before the first '*' and after the last are compared in
// place. Those in between form a bit-parallel NFA, which takes one step per byte of the text for
// every 64 elements. The common form, a literal prefix followed by '*', is not compiled at all.
class Glob {
 public:
  // No text passed to matches() may be longer than `max_text_size`, which bounds the memory.
  explicit Glob(std::string_view pattern, std::size_t max_text_size = SIZE_MAX);

  const std::string& pattern() const { return pattern_; }
  bool matches(std::string_view text) const {
    if (text.size() < prefix_size_) return false;
    for (std::size_t i = 0; i < prefix_size_; ++i) {
      if (text[i] != pattern_[i]) return false;
    }
    return program_ == nullptr || run_program(text.substr(prefix_size_));
  }

  // Returns a suffix that every matching text has.
  std::string get_literal_suffix() const;
  // An upper bound on the comparisons and NFA steps of matches() for a text of `text_size` bytes.
  std::size_t count_steps(std::size_t text_size) const;
  // The memory allocated in addition to the pattern's text.
  std::size_t memory_bytes() const;

 private:
  class Program;

  bool run_program(std::string_view text) const;

  std::string pattern_;
  std::size_t prefix_size_;
  std::shared_ptr<const Program> program_;  // for what follows the prefix, unless that is "*"
};

inline bool match_glob(std::string_view pattern, std::string_view text) {
  return Glob(pattern, text.size()).matches(text);
}

}  // namespace holdfast
