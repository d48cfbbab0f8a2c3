#include "server/base/glob.hpp"

#include <algorithm>
#include <bitset>
#include <ranges>
#include <span>
#include <vector>

namespace holdfast {
namespace {

constexpr std::size_t byte_value_count = 256;
using GlobByteSet = std::bitset<byte_value_count>;

unsigned char consume_glob_byte(std::string_view& pattern) {
  const auto byte = static_cast<unsigned char>(pattern.front());
  pattern.remove_prefix(1);
  return byte;
}

// Consumes the set that follows a '['. As in Redis, the end of the pattern also closes a set.
GlobByteSet consume_glob_set(std::string_view& pattern) {
  const bool is_negated = pattern.starts_with('^');
  if (is_negated) pattern.remove_prefix(1);
  GlobByteSet members;
  while (!pattern.empty() && !pattern.starts_with(']')) {
    const unsigned char first = consume_glob_byte(pattern);
    if (first == '\\' && !pattern.empty()) {
      members.set(consume_glob_byte(pattern));
    } else if (pattern.size() > 1 && pattern.starts_with('-')) {
      pattern.remove_prefix(1);
      const unsigned char last = consume_glob_byte(pattern);
      const auto [low, high] = std::minmax(first, last);
      members |= ~GlobByteSet() >> (byte_value_count - 1 - (high - low)) << low;
    } else {
      members.set(first);
    }
  }
  if (!pattern.empty()) pattern.remove_prefix(1);
  return is_negated ? ~members : members;
}

}  // namespace

//   elements_:  | head | * | middle, which may contain more stars | * | tail |
class Glob::Program {
 public:
  Program(std::string_view pattern, std::size_t max_text_size) {
    std::vector<std::size_t> star_offsets;  // the number of elements before each run of stars
    while (!pattern.empty() && elements_.size() <= max_text_size) {
      if (!pattern.starts_with('*')) {
        elements_.push_back(consume_element(pattern));
        continue;
      }
      pattern.remove_prefix(1);
      if (star_offsets.empty() || star_offsets.back() != elements_.size()) {
        star_offsets.push_back(elements_.size());
      }
    }
    // If parsing stopped early, every permitted text is too short to match.
    has_star_ = !star_offsets.empty() && elements_.size() <= max_text_size;
    head_size_ = has_star_ ? star_offsets.front() : elements_.size();
    middle_size_ = has_star_ ? star_offsets.back() - head_size_ : 0;
    if (middle_size_ > 0) build_nfa(star_offsets);
  }

  bool matches(std::string_view text) const {
    if (!accepts_size(text.size())) return false;
    const std::size_t tail_offset = text.size() - tail().size();
    return matches_in_place(std::span(elements_).first(head_size_), text) &&
           matches_in_place(tail(), text.substr(tail_offset)) &&
           (middle_size_ == 0 || run_nfa(text.substr(head_size_, tail_offset - head_size_)));
  }

  std::string get_literal_suffix() const {
    std::string suffix;
    for (const Element element : (has_star_ ? tail() : elements_) | std::views::reverse) {
      if (element >= any_byte) break;
      suffix += static_cast<char>(element);
    }
    std::ranges::reverse(suffix);
    return suffix;
  }

  std::size_t count_steps(std::size_t text_size) const {
    return accepts_size(text_size) ? head_size_ + tail().size() + word_count() * text_size : 0;
  }

  std::size_t memory_bytes() const {
    return sizeof(*this) + elements_.capacity() * sizeof(Element) +
           sets_.capacity() * sizeof(GlobByteSet) +
           (transitions_.capacity() + self_loops_.capacity()) * sizeof(Word);
  }

 private:
  // A literal byte, `any_byte`, or `first_set` plus an index into `sets_`.
  using Element = std::uint32_t;
  static constexpr Element any_byte = byte_value_count;
  static constexpr Element first_set = any_byte + 1;
  using Word = std::uint64_t;
  static constexpr std::size_t word_bits = 64;

  static Word get_bit(std::size_t state) { return Word{1} << state % word_bits; }
  std::size_t word_count() const { return self_loops_.size(); }
  std::span<const Element> tail() const {
    return std::span(elements_).subspan(head_size_ + middle_size_);
  }
  bool accepts_size(std::size_t text_size) const {
    return has_star_ ? text_size >= elements_.size() : text_size == elements_.size();
  }
  bool accepts_byte(Element element, unsigned char byte) const {
    return element >= first_set ? sets_[element - first_set][byte]
                                : element == byte || element == any_byte;
  }

  Element consume_element(std::string_view& pattern) {
    const unsigned char first = consume_glob_byte(pattern);
    if (first == '?') return any_byte;
    if (first != '[') return first == '\\' && !pattern.empty() ? consume_glob_byte(pattern) : first;
    sets_.push_back(consume_glob_set(pattern));
    return first_set + static_cast<Element>(sets_.size() - 1);
  }

  // State n is active if the text so far ends with a match of the middle's elements 0 to n.
  void build_nfa(std::span<const std::size_t> star_offsets) {
    self_loops_.resize((middle_size_ + word_bits - 1) / word_bits);
    for (const std::size_t offset : star_offsets.subspan(1)) {
      const std::size_t state = offset - head_size_ - 1;
      self_loops_[state / word_bits] |= get_bit(state);
    }
    transitions_.resize(byte_value_count * word_count());
    std::vector<Word> wildcards(word_count());
    for (std::size_t state = 0; state < middle_size_; ++state) {
      const Element element = elements_[head_size_ + state];
      const auto add_transition = [&](std::size_t byte, bool is_accepted) {
        transitions_[byte * word_count() + state / word_bits] |= is_accepted ? get_bit(state) : 0;
      };
      if (element < any_byte) {
        add_transition(element, true);
      } else if (element == any_byte) {
        wildcards[state / word_bits] |= get_bit(state);
      } else {
        for (std::size_t byte = 0; byte < byte_value_count; ++byte) {
          add_transition(byte, sets_[element - first_set][byte]);
        }
      }
    }
    for (std::size_t offset = 0; offset < transitions_.size(); offset += word_count()) {
      for (std::size_t i = 0; i < word_count(); ++i) transitions_[offset + i] |= wildcards[i];
    }
  }

  bool matches_in_place(std::span<const Element> elements, std::string_view text) const {
    for (std::size_t i = 0; i < elements.size(); ++i) {
      if (!accepts_byte(elements[i], static_cast<unsigned char>(text[i]))) return false;
    }
    return true;
  }

  bool run_nfa(std::string_view text) const {
    Word single_word = 0;
    std::vector<Word> words(word_count() > 1 ? word_count() : 0);
    const std::span<Word> states = words.empty() ? std::span(&single_word, 1) : std::span(words);
    for (const char byte : text) {
      const Word* const accepted = &transitions_[static_cast<unsigned char>(byte) * word_count()];
      Word carry = 1;  // the leading star lets a match begin at any byte
      for (std::size_t i = 0; i < states.size(); ++i) {
        const Word previous = states[i];
        states[i] = ((previous << 1 | carry) & accepted[i]) | (previous & self_loops_[i]);
        carry = previous >> (word_bits - 1);
      }
      if ((states.back() & get_bit(middle_size_ - 1)) != 0) return true;
    }
    return false;
  }

  std::vector<Element> elements_;
  std::vector<GlobByteSet> sets_;
  bool has_star_ = false;
  std::size_t head_size_ = 0;
  std::size_t middle_size_ = 0;
  std::vector<Word> transitions_;  // for each byte value, the states that it can enter
  std::vector<Word> self_loops_;   // the states that a star follows
};

Glob::Glob(std::string_view pattern, std::size_t max_text_size)
    : pattern_(pattern), prefix_size_(get_literal_prefix(pattern).size()) {
  const std::string_view remainder = pattern.substr(prefix_size_);
  if (remainder != "*") program_ = std::make_shared<const Program>(remainder, max_text_size);
}

std::string Glob::get_literal_suffix() const {
  return program_ == nullptr ? std::string() : program_->get_literal_suffix();
}

std::size_t Glob::count_steps(std::size_t text_size) const {
  if (text_size < prefix_size_) return 1;
  return 1 + prefix_size_ +
         (program_ == nullptr ? 0 : program_->count_steps(text_size - prefix_size_));
}

std::size_t Glob::memory_bytes() const {
  return program_ == nullptr ? 0 : program_->memory_bytes();
}

[[gnu::noinline]] bool Glob::run_program(std::string_view text) const {
  return program_->matches(text);
}

}  // namespace holdfast
