#pragma once

#include <set>

#include "server/dispatch/command.hpp"
#include "tests/support/string_list.hpp"

namespace holdfast::test {

// Returns `command` without optional arguments, and two variants with all of them. The key is k.
std::set<StringList> generate_examples(const Command& command);

// Unlike a RESP array, an inline request stays valid when a mutation changes an argument's size.
std::string format_inline_request(const StringList& arguments);

}  // namespace holdfast::test
