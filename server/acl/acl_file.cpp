#include "server/acl/acl_file.hpp"

#include <algorithm>
#include <format>
#include <sstream>

#include "protocol/text.hpp"
#include "server/base/text_file.hpp"

namespace holdfast {

std::vector<User> parse_acl_file(std::string_view text, const RuleNames& names) {
  std::vector<User> users;
  for_each_line(text, [&](const std::string& line, std::size_t line_number) {
    std::size_t word_number = 1;  // 0 for an error that concerns the whole line
    try {
      std::istringstream words(line);
      std::string word;
      std::string name;
      if (!(words >> word >> name) || !is_keyword(word, "user")) {
        throw std::runtime_error("invalid syntax; expected user NAME RULE...");
      }
      word_number = 2;
      if (!is_printable_name(name)) {
        throw std::runtime_error("a user name must be at most 64 printable ASCII characters");
      }
      if (std::ranges::contains(users, name, &User::name)) {
        throw std::runtime_error(std::format("user {} is already defined", name));
      }
      UserBuilder builder(name, names);
      for (++word_number; words >> word; ++word_number) builder.apply_word(word);
      word_number = 0;
      users.push_back(std::move(builder).finish());
    } catch (const std::runtime_error& error) {
      const std::string position = word_number == 0 ? "" : std::format(", word {}", word_number);
      throw std::runtime_error(std::format("line {}{}: {}", line_number, position, error.what()));
    }
  });
  return users;
}

}  // namespace holdfast
