#pragma once

#include <map>
#include <span>

#include "tests/support/reply.hpp"

// The grammar of the random requests.
namespace holdfast::test {

// `text` is a list of slots, separated by spaces. A slot is alternatives separated by |, and an
// alternative is arguments separated by commas. An argument is a literal, or <name> for a value
// from a pool or an expiry. A slot that begins with ? occurs at most once, with * up to three
// times, and with + from one to three times.
struct RequestTemplate {
  std::string_view text;
  std::size_t weight = 1;
  // If not empty, the template is used only if the reference server accepts this request.
  std::string_view probe;
};

struct ArgumentPool {
  StringList common;
  StringList rare;  // invalid values, boundary values, and keys of other types
};

std::span<const RequestTemplate> get_request_templates();
const std::map<std::string, ArgumentPool, std::less<>>& get_argument_pools();

}  // namespace holdfast::test
