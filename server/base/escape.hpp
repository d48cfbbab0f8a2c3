#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// Makes untrusted bytes safe to include in replies, log lines and the status page.
namespace holdfast {

enum class Charset : std::uint8_t {
  ascii,  // printable ASCII
  utf8,   // valid UTF-8, except control, invisible and bidirectional formatting characters
};

struct EscapeOptions {
  // Characters outside this set are escaped.
  Charset charset = Charset::ascii;
  // The first byte of each occurrence of these sequences is escaped too.
  std::initializer_list<std::string_view> reserved_sequences;
  // Characters that begin at or after this input offset are replaced by `truncation_suffix`.
  std::size_t max_input_bytes = SIZE_MAX;
  std::string_view truncation_suffix;
};

// Returns `bytes` with each byte that `options` excludes written as \xNN.
std::string escape_bytes(std::string_view bytes, const EscapeOptions& options);

// For error replies and log lines: printable ASCII in single quotes, truncated after
// limits::max_quoted_bytes.
std::string quote_for_message(std::string_view bytes);

// For the status page: UTF-8, truncated after limits::max_listed_text_bytes.
std::string escape_for_display(std::string_view bytes);

}  // namespace holdfast
