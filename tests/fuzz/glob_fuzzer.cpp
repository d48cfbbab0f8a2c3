// The input is a pattern, a line feed and a text. match_glob must agree with a reference matcher
// that simulates the pattern as an NFA.
#include <algorithm>
#include <bitset>

#include "server/base/glob.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace holdfast::test {
namespace {

using ByteSet = std::bitset<256>;

// Consumes the set that follows a '['.
ByteSet consume_set(std::string_view& pattern) {
  const bool negated = pattern.starts_with('^');
  if (negated) consume_byte(pattern);
  ByteSet members;
  while (!pattern.empty() && !pattern.starts_with(']')) {
    const unsigned char first = consume_byte(pattern);
    if (first == '\\' && !pattern.empty()) {
      members.set(consume_byte(pattern));
    } else if (pattern.starts_with('-') && pattern.size() > 1) {
      consume_byte(pattern);
      const unsigned char last = consume_byte(pattern);
      for (std::size_t c = std::min(first, last); c <= std::max(first, last); ++c) members.set(c);
    } else {
      members.set(first);
    }
  }
  consume_byte(pattern);
  return negated ? ~members : members;
}

ByteSet consume_element(std::string_view& pattern) {
  const unsigned char first = consume_byte(pattern);
  if (first == '?') return ~ByteSet();
  if (first == '[') return consume_set(pattern);
  return ByteSet().set(first == '\\' && !pattern.empty() ? consume_byte(pattern) : first);
}

constexpr std::size_t max_text_size = 255;

bool match_with_reference(std::string_view pattern, std::string_view text) {
  // Bit n is set if the consumed part of the pattern can match the first n bytes of `text`.
  std::bitset<max_text_size + 1> ends = 1;
  while (!pattern.empty() && ends.any()) {
    if (pattern.starts_with('*')) {
      consume_byte(pattern);
      for (std::size_t shift = 1; shift < ends.size(); shift *= 2) ends |= ends << shift;
      continue;
    }
    const ByteSet accepted = consume_element(pattern);
    ends <<= 1;
    for (std::size_t n = 0; n < text.size(); ++n) {
      if (!accepted[static_cast<unsigned char>(text[n])]) ends.reset(n + 1);
    }
  }
  return ends[text.size()];
}

}  // namespace

SeedCorpus make_seed_corpus() {
  return {.seeds = {"doc:*\ndoc:42", "*a*b?c\nxaxbbxc", "[^a-c][xz-y]\\*\ndy*", "[\\]a-]*\n]"},
          .dictionary = {"*", "?", "[", "[^", "]", "-", "\\", "\n"}};
}

void run_fuzz_input(std::string_view input) {
  std::string_view rest = input;
  const std::string_view line = consume_until(rest, "\n").substr(0, max_text_size);
  // A separate allocation, so that AddressSanitizer detects a read past the end of the pattern.
  const std::vector<char> copy(line.begin(), line.end());
  const std::string_view pattern(copy.data(), copy.size());
  const std::string_view text = rest.substr(0, max_text_size);
  const bool matches = match_with_reference(pattern, text);
  require(match_glob(pattern, text) == matches && Glob(pattern).matches(text) == matches,
          "the matchers agree", input);
}

}  // namespace holdfast::test
