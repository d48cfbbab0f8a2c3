#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace holdfast {

enum class ParseStatus : std::uint8_t {
  complete,
  incomplete,
  // The remaining values are errors, after which the stream cannot be parsed further.
  bad_array_length,
  bad_bulk_length,
  expected_bulk,
  missing_crlf,
  unbalanced_quotes,
  too_many_arguments,
  request_too_large,
  inline_too_large,
  http_request,
};

struct RequestLimits {
  std::size_t max_bytes;
  std::size_t max_inline_bytes;
  std::size_t max_arguments;
};

// A zero-copy, incremental parser for requests, which are RESP arrays or inline commands.
//
// The input may end at any byte of a request. The parser saves its progress as offsets, so the
// caller may move the bytes between calls, and parsing resumes at the first incomplete argument.
class RequestParser {
 public:
  struct Result {
    ParseStatus status;
    std::size_t size;  // of a complete request, in bytes
  };

  explicit RequestParser(RequestLimits limits) : limits_(limits) {}
  // Must not be called while a request is partially parsed.
  void set_limits(RequestLimits limits) { limits_ = limits; }

  // `input` must begin at the first byte of a request. If the request is complete, appends its
  // arguments, which point into `input`, to `arguments`; a blank line appends none. Inline
  // arguments are unquoted in place.
  Result parse(std::span<char> input, std::vector<std::string_view>& arguments);

 private:
  struct Extent {
    std::uint32_t offset;
    std::uint32_t size;
  };

  Result parse_array(std::string_view input, std::vector<std::string_view>& arguments);
  Result parse_inline(std::span<char> input, std::vector<std::string_view>& arguments);
  // suspend() moves the arguments from `first_index` on into `parsed_arguments_`, and resume()
  // reinserts them at `first_index`.
  void suspend(std::span<char> input, std::vector<std::string_view>& arguments,
               std::size_t first_index);
  void resume(std::span<char> input, std::vector<std::string_view>& arguments,
              std::size_t first_index);

  RequestLimits limits_;
  std::size_t offset_ = 0;                // where parsing of the incomplete request resumes
  std::size_t remaining_count_ = 0;       // its arguments that are not yet parsed
  std::vector<Extent> parsed_arguments_;  // its arguments that earlier calls parsed
};

}  // namespace holdfast
