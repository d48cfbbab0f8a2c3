#pragma once

#include <map>
#include <optional>
#include <string>

#include "server/acl/user.hpp"

namespace holdfast {

// The commands that a name in an ACL rule refers to. -NAME can deny more than +NAME allows: -@write
// denies REVOKE, but +@write does not allow it.
struct RuleTarget {
  CommandSet allowed;
  CommandSet denied;
  // Set for a command without subcommands, which a rule such as +select|0 can allow in part.
  std::optional<std::size_t> command_index;
};

// The key is a lowercase name that may follow + or - in a rule: a command, a subcommand such as
// "client|id", or a category such as "@read".
using RuleNames = std::map<std::string, RuleTarget, std::less<>>;

// Builds one user from its ACL rules. Errors are thrown as a std::runtime_error whose message has
// no text that could be a password.
class UserBuilder {
 public:
  UserBuilder(std::string name, const RuleNames& names)
      : names_(names), user_{.name = std::move(name)} {}

  // `word` is a rule, or one of the space-separated parts of a selector.
  void apply_word(std::string_view word);
  // Throws if the user is enabled and has a rule that Holdfast cannot enforce.
  User finish() &&;

 private:
  void apply_selector_word(std::string_view word);

  const RuleNames& names_;
  User user_;
  std::optional<User> open_selector_;
  bool has_effective_selector_ = false;
  bool has_database_restriction_ = false;
};

bool is_printable_name(std::string_view name);

}  // namespace holdfast
