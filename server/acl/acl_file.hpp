#pragma once

#include <stdexcept>

#include "server/acl/acl_rules.hpp"

namespace holdfast {

// Parses a Redis ACL file, as docs/security.md specifies. Invalid input throws a std::runtime_error
// whose message has the line number and no text that could be a password.
std::vector<User> parse_acl_file(std::string_view text, const RuleNames& names);

}  // namespace holdfast
