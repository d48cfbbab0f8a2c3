#include "server/base/escape.hpp"

#include <algorithm>
#include <format>

#include <boost/nowide/utf/utf.hpp>

#include "server/base/limits.hpp"

namespace holdfast {
namespace {

bool is_printable_code_point(std::uint32_t code_point) {
  const auto is_within = [code_point](std::uint32_t first, std::uint32_t last) {
    return code_point >= first && code_point <= last;
  };
  const bool is_control = code_point < 0x20 || is_within(0x7f, 0x9f);
  const bool is_bidirectional_control = code_point == 0x61c || is_within(0x200e, 0x200f) ||
                                        is_within(0x202a, 0x202e) || is_within(0x2066, 0x2069);
  const bool is_invisible =
      code_point == 0x200b || is_within(0x2028, 0x2029) || code_point == 0xfeff;
  return boost::nowide::utf::is_valid_codepoint(code_point) && !is_control &&
         !is_bidirectional_control && !is_invisible;
}

// Returns the size of the first character of the non-empty `bytes`, or 0 if it is not in `charset`.
std::size_t get_printable_size(std::string_view bytes, Charset charset) {
  if (charset == Charset::ascii) return bytes.front() >= ' ' && bytes.front() <= '~' ? 1 : 0;
  auto next = bytes.begin();
  const auto code_point = boost::nowide::utf::utf_traits<char>::decode(next, bytes.end());
  return is_printable_code_point(code_point) ? static_cast<std::size_t>(next - bytes.begin()) : 0;
}

}  // namespace

std::string escape_bytes(std::string_view bytes, const EscapeOptions& options) {
  std::string text;
  std::string_view rest = bytes;
  const auto is_next = [&rest](std::string_view sequence) { return rest.starts_with(sequence); };
  while (!rest.empty() && bytes.size() - rest.size() < options.max_input_bytes) {
    const std::size_t size = get_printable_size(rest, options.charset);
    if (size > 0 && std::ranges::none_of(options.reserved_sequences, is_next)) {
      text += rest.substr(0, size);
      rest.remove_prefix(size);
    } else {
      text += std::format("\\x{:02x}", static_cast<unsigned char>(rest.front()));
      rest.remove_prefix(1);
    }
  }
  if (!rest.empty()) text += options.truncation_suffix;
  return text;
}

[[gnu::noinline]] std::string quote_for_message(std::string_view bytes) {
  return std::format("'{}'", escape_bytes(bytes, {.reserved_sequences = {"'", "\\"},
                                                  .max_input_bytes = limits::max_quoted_bytes,
                                                  .truncation_suffix = "..."}));
}

std::string escape_for_display(std::string_view bytes) {
  // A backslash is escaped only where it is ambiguous, because keys often contain PHP class names.
  return escape_bytes(bytes, {.charset = Charset::utf8,
                              .reserved_sequences = {"\\x"},
                              .max_input_bytes = limits::max_listed_text_bytes,
                              .truncation_suffix = "…"});
}

}  // namespace holdfast
