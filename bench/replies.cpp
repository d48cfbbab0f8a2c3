#include "bench/replies.hpp"

#include "bench/process.hpp"
#include "protocol/reply_parser.hpp"

namespace holdfast::bench {
namespace {

constexpr std::string_view token_placeholder = "<token>";
constexpr std::string_view any_placeholder = "<any>";

// Returns the digit count of the positive integer at the start of `text`, or 0 if there is none.
size_t count_leading_digits(std::string_view text) {
  if (text.starts_with('0')) return 0;
  size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  return count;
}

bool matches_pattern(std::string_view reply, std::string_view pattern) {
  const size_t placeholder_offset = pattern.find('<');
  if (placeholder_offset == std::string_view::npos) return reply == pattern;
  if (!reply.starts_with(pattern.substr(0, placeholder_offset))) return false;
  reply.remove_prefix(placeholder_offset);
  pattern.remove_prefix(placeholder_offset);
  if (pattern.starts_with(token_placeholder)) {
    const size_t digits = count_leading_digits(reply);
    return digits > 0 &&
           matches_pattern(reply.substr(digits), pattern.substr(token_placeholder.size()));
  }
  pattern.remove_prefix(any_placeholder.size());
  if (pattern.empty()) return true;
  const std::string_view next_literal = pattern.substr(0, pattern.find('<'));
  for (size_t offset = 0; (offset = reply.find(next_literal, offset)) != std::string_view::npos;
       ++offset) {
    if (matches_pattern(reply.substr(offset), pattern)) return true;
  }
  return false;
}

}  // namespace

size_t get_reply_length(std::string_view bytes) {
  const auto length = measure_reply(bytes);
  if (!length && length.error() == ReplyParseError::malformed) {
    throw_error("malformed reply: {:?}", bytes.substr(0, 400));
  }
  return length.value_or(0);
}

// The first two cases are fast paths that cover every reply in the throughput scenarios.
size_t get_matching_length(std::string_view bytes, std::string_view expected) {
  if (bytes.starts_with(expected)) return expected.size();
  if (expected == reply_token && bytes.starts_with(':')) {
    const size_t end = 1 + count_leading_digits(bytes.substr(1));
    return end > 1 && bytes.substr(end).starts_with("\r\n") ? end + 2 : 0;
  }
  const size_t length = get_reply_length(bytes);
  return matches_pattern(bytes.substr(0, length), expected) ? length : 0;
}

}  // namespace holdfast::bench
