#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/acl/acl_file.hpp"
#include "server/dispatch/command_registry.hpp"

// The groups and ACL categories of commands.
namespace holdfast {

struct GroupNames {
  std::string_view name;      // in COMMAND DOCS
  std::string_view category;  // in ACL rules, without the @
  std::string_view heading;   // in the command reference
};

const GroupNames& get_group_names(Group group);

// Returns the ACL categories that allow `command`, each with its @.
std::vector<std::string> get_categories(const Command& command);

// Returns every command, subcommand and category that an ACL rule can name.
RuleNames make_rule_names(const CommandRegistry& registry);

}  // namespace holdfast
