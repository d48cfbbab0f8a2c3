#include "server/dispatch/error.hpp"

#include <algorithm>

namespace holdfast {

Error::Error(Details details) : details_(new Details(std::move(details))) {}

Error::Error(ErrorPrefix prefix, std::string_view message, bool is_refusal)
    : Error(Details{prefix,
                    std::format("{} {}", error_prefix_names[std::to_underlying(prefix)], message),
                    is_refusal || prefix == ErrorPrefix::oom || prefix == ErrorPrefix::tryagain}) {}

Error Error::from_reply_text(std::string text) {
  const auto* name = std::ranges::find(error_prefix_names, text.substr(0, text.find(' ')));
  const ErrorPrefix prefix = name == error_prefix_names.end()
                                 ? ErrorPrefix::err
                                 : static_cast<ErrorPrefix>(name - error_prefix_names.begin());
  return Error(Details{prefix, std::move(text)});
}

[[gnu::noinline]] void Error::Deleter::operator()(Details* details) const { delete details; }

Failure format_failure(ErrorPrefix prefix, std::string_view format, std::format_args values,
                       bool is_refusal) {
  return Failure(Error(prefix, std::vformat(format, values), is_refusal));
}

}  // namespace holdfast
