#pragma once

#include <string_view>
#include <vector>

namespace holdfast {

// One argument in the tree that COMMAND DOCS returns, from which redis-cli builds its hints.
struct ArgumentDoc {
  std::string_view name;
  std::string_view type;
  std::string_view token;
  bool optional = false;
  bool multiple = false;
  std::vector<ArgumentDoc> children;
};

// Parses Command::syntax, such as "key [EX seconds | PX milliseconds] [key ...]". An upper-case
// name is a token, and a lower-case name after it is its value. "..." repeats the preceding
// arguments.
std::vector<ArgumentDoc> parse_syntax(std::string_view syntax);

}  // namespace holdfast
