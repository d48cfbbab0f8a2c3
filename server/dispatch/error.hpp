#pragma once

#include <array>
#include <cstdint>
#include <expected>
#include <format>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace holdfast {

// The first word of an error reply, by which clients and metrics classify it.
enum class ErrorPrefix : std::uint8_t {
  err,
  oom,
  wrongtype,
  execabort,
  noproto,
  noauth,
  noperm,
  noscript,
  wrongpass,
  readonly,
  tryagain,
};

// Indexed by ErrorPrefix.
inline constexpr std::array<std::string_view, 11> error_prefix_names{
    "ERR",    "OOM",      "WRONGTYPE", "EXECABORT", "NOPROTO", "NOAUTH",
    "NOPERM", "NOSCRIPT", "WRONGPASS", "READONLY",  "TRYAGAIN"};

// The reason that a request failed. It is pointer-sized, so returning success stays cheap.
// Executor::write_error() converts it to the reply.
class Error {
 public:
  Error(ErrorPrefix prefix, std::string_view message, bool is_refusal = false);
  // For an error raised by a script, whose `text` is a whole reply with any first word.
  static Error from_reply_text(std::string text);

  ErrorPrefix prefix() const { return details_->prefix; }
  // The whole reply, prefix included.
  const std::string& text() const { return details_->text; }
  // Whether one of Holdfast's own limits or rules caused it, so that Redis would not have failed. A
  // caller does not expect such an error, so it rolls back the whole script or EXEC.
  bool is_refusal() const { return details_->is_refusal; }

 private:
  struct Details {
    ErrorPrefix prefix;
    std::string text;
    bool is_refusal = false;
  };
  // Out of line, so that each early return of a handler stays small.
  struct Deleter {
    [[gnu::cold]] void operator()(Details* details) const;
  };

  explicit Error(Details details);

  std::unique_ptr<Details, Deleter> details_;
};
static_assert(sizeof(Error) == sizeof(void*));

template <typename Value>
using Result = std::expected<Value, Error>;
using Status = Result<void>;
// Converts to a failed Result of any type.
using Failure = std::unexpected<Error>;

[[gnu::cold]] Failure format_failure(ErrorPrefix prefix, std::string_view format,
                                     std::format_args values, bool is_refusal = false);

template <typename... Values>
[[gnu::cold, gnu::noinline]] Failure fail(ErrorPrefix prefix, std::format_string<Values...> format,
                                          Values... values) {
  return format_failure(prefix, format.get(), std::make_format_args(values...));
}

// A refusal with the prefix ERR. OOM and TRYAGAIN are refusals without this.
template <typename... Values>
[[gnu::cold, gnu::noinline]] Failure refuse(std::format_string<Values...> format,
                                            Values... values) {
  return format_failure(ErrorPrefix::err, format.get(), std::make_format_args(values...), true);
}

// With the prefix ERR.
template <typename... Values>
[[gnu::cold, gnu::noinline]] Failure fail(std::format_string<Values...> format, Values... values) {
  return format_failure(ErrorPrefix::err, format.get(), std::make_format_args(values...));
}

// If the Result `expression` holds an error, returns that error from the enclosing function.
#define RETURN_IF_ERROR(expression)                                  \
  do {                                                               \
    if (auto&& checked_result = (expression); !checked_result) {     \
      return ::holdfast::Failure(std::move(checked_result.error())); \
    }                                                                \
  } while (false)

}  // namespace holdfast
