#pragma once

#include <string_view>

namespace holdfast {

// Returns whether Redis, Valkey or one of their standard modules has the command, subcommand or
// category `name`, which is in lower case and written as in an ACL rule: "hset", "config|set" or
// "@hash". This distinguishes a rule that has no effect in Holdfast from a misspelled one.
bool is_redis_name(std::string_view name);

}  // namespace holdfast
