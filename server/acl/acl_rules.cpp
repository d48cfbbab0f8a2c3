#include "server/acl/acl_rules.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <ranges>
#include <stdexcept>

#include <boost/algorithm/hex.hpp>

#include "protocol/text.hpp"
#include "server/acl/redis_names.hpp"
#include "server/base/limits.hpp"

namespace holdfast {
namespace {

std::string to_lower_case(std::string_view text) {
  return {std::from_range, text | std::views::transform(to_lower)};
}

PasswordHash parse_password_hash(std::string_view digits) {
  PasswordHash hash{};
  if (digits.size() != 2 * hash.size() ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) {
    throw std::runtime_error(
        "a password hash must be 64 hexadecimal digits (SHA-256), and a comment must be on a "
        "separate line");
  }
  boost::algorithm::unhex(digits, hash.begin());
  return hash;
}

void apply_password_rule(User& user, char prefix, std::string_view text) {
  const PasswordHash hash =
      prefix == '>' || prefix == '<' ? hash_password(text) : parse_password_hash(text);
  if (prefix == '>' || prefix == '#') {
    if (hash == hash_password("")) throw std::runtime_error("the password is empty");
    user.passwords.push_back(hash);
    user.needs_no_password = false;
  } else if (std::erase(user.passwords, hash) == 0) {
    throw std::runtime_error("the rule removes a password that the user does not have");
  }
}

// Whether a command forces a release depends on its arguments and on the lease, so these
// permissions are separate from the command set.
void update_force_permissions(User& user, bool is_allowed, std::string_view name) {
  const bool includes_flush = name == "@all" || name == "@dangerous";
  if (includes_flush || name == "@force") user.can_force = is_allowed;
  // ACL SAVE in Redis 6 and 7.0 can write -@dangerous as -@admin and a list of commands.
  if (!is_allowed && name == "@admin") user.can_force = false;
  if (includes_flush || name == "purge") user.is_flush_denied = false;
  if (!is_allowed && (name == "flushall" || name == "flushdb")) user.is_flush_denied = true;
}

void apply_command_rule(User& user, bool is_allowed, const std::string& name,
                        const RuleNames& names) {
  if (const auto entry = names.find(name); entry != names.end()) {
    const CommandSet& commands = is_allowed ? entry->second.allowed : entry->second.denied;
    user.commands.assign(commands, is_allowed);
    std::erase_if(user.first_argument_rules, [&](const FirstArgumentRule& rule) {
      return commands.contains(rule.command_index);
    });
    return update_force_permissions(user, is_allowed, name);
  }
  if (is_redis_name(name)) return;

  const std::size_t separator = name.find('|');
  if (is_allowed && separator < name.size() - 1) {
    const std::string_view command = std::string_view(name).substr(0, separator);
    const auto entry = names.find(command);
    if (entry == names.end() && !command.starts_with('@') && is_redis_name(command)) return;
    if (entry != names.end() && entry->second.command_index) {
      user.first_argument_rules.emplace_back(*entry->second.command_index,
                                             name.substr(separator + 1));
      return;
    }
  }
  throw std::runtime_error(std::format("Holdfast and Redis have no {} {}",
                                       name.starts_with('@') ? "category" : "command",
                                       is_printable_name(name) ? name : "of that name"));
}

// `rule` is ~pattern, %R~pattern, %W~pattern or %RW~pattern.
void apply_key_rule(User& user, std::string_view rule) {
  const std::size_t tilde = rule.find('~');
  const std::string access = to_lower_case(rule.substr(0, tilde));
  if (tilde == std::string_view::npos ||
      !std::ranges::contains(std::array{"", "%r", "%w", "%rw", "%wr"}, access)) {
    throw std::runtime_error("a key rule must begin with ~, %R~, %W~ or %RW~");
  }
  const std::string_view pattern = rule.substr(tilde + 1);
  if (pattern.empty()) {
    throw std::runtime_error("~ must be followed by a key pattern, with no space");
  }
  if (access == "%r" || access == "%w") {
    std::vector<Glob>& patterns = access == "%r" ? user.read_patterns : user.write_patterns;
    const std::vector<Glob>& others = access == "%r" ? user.write_patterns : user.read_patterns;
    patterns.emplace_back(pattern);
    if (!std::ranges::contains(others, pattern, &Glob::pattern)) return;
  }
  if (pattern == "*") {
    user.has_all_keys = true;
  } else {
    user.key_patterns.emplace_back(pattern);
  }
}

// Applies a rule on keys, channels or commands. Returns false if `rule` is of another kind.
bool apply_permission_rule(User& user, std::string_view rule, const RuleNames& names) {
  const std::string keyword = to_lower_case(rule);
  if (keyword == "allkeys" || keyword == "resetkeys") {
    user.key_patterns = user.read_patterns = user.write_patterns = {};
    user.has_all_keys = keyword == "allkeys";
  } else if (keyword == "allchannels" || keyword == "&*" || keyword == "resetchannels") {
    user.channel_patterns.clear();
    user.has_all_channels = keyword != "resetchannels";
  } else if (keyword == "allcommands" || keyword == "nocommands") {
    apply_command_rule(user, keyword == "allcommands", "@all", names);
  } else if (rule[0] == '+' || rule[0] == '-') {
    apply_command_rule(user, rule[0] == '+', keyword.substr(1), names);
  } else if (rule[0] == '~' || rule[0] == '%') {
    apply_key_rule(user, rule);
  } else if (rule == "&") {
    throw std::runtime_error("& must be followed by a channel pattern, with no space");
  } else if (rule[0] == '&') {
    user.channel_patterns.emplace_back(rule.substr(1));
  } else {
    return false;
  }
  return true;
}

bool is_database_rule(std::string_view keyword) {
  return keyword == "alldbs" || keyword == "resetdbs" || keyword.starts_with("db=");
}

}  // namespace

bool is_printable_name(std::string_view name) {
  return name.size() <= limits::max_user_name_bytes &&
         std::ranges::all_of(name, [](char c) { return c > ' ' && c <= '~'; });
}

void UserBuilder::apply_word(std::string_view word) {
  if (open_selector_) return apply_selector_word(word);
  if (apply_permission_rule(user_, word, names_)) return;
  const std::string keyword = to_lower_case(word);
  if (keyword == "on" || keyword == "off") {
    user_.enabled = keyword == "on";
  } else if (keyword == "nopass" || keyword == "resetpass") {
    user_.passwords.clear();
    user_.needs_no_password = keyword == "nopass";
  } else if (std::string_view("><#!").contains(word[0])) {
    apply_password_rule(user_, word[0], word.substr(1));
  } else if (keyword == "reset") {
    user_ = {.name = user_.name};
    has_effective_selector_ = has_database_restriction_ = false;
  } else if (word[0] == '(') {
    open_selector_.emplace();
    apply_selector_word(word.substr(1));
  } else if (keyword == "clearselectors") {
    has_effective_selector_ = false;
  } else if (is_database_rule(keyword)) {
    has_database_restriction_ = keyword != "alldbs";
  } else if (keyword != "sanitize-payload" && keyword != "skip-sanitize-payload") {
    // Those two rules affect only RESTORE.
    throw std::runtime_error("unknown rule; a password must be prefixed with >");
  }
}

// A selector only adds permissions, so it has no effect unless it allows a command of Holdfast.
void UserBuilder::apply_selector_word(std::string_view word) {
  User& selector = open_selector_.value();
  const bool is_last = word.ends_with(')');
  if (is_last) word.remove_suffix(1);
  if (!word.empty() && !apply_permission_rule(selector, word, names_) &&
      !is_database_rule(to_lower_case(word))) {
    throw std::runtime_error("a selector accepts only rules on keys, channels and commands");
  }
  if (!is_last) return;
  has_effective_selector_ |= !selector.commands.empty() || !selector.first_argument_rules.empty();
  open_selector_.reset();
}

User UserBuilder::finish() && {
  if (open_selector_) throw std::runtime_error("a selector has no closing parenthesis");
  if (user_.enabled && has_effective_selector_) {
    throw std::runtime_error(
        "a selector in parentheses that allows Holdfast's commands is not supported; move its "
        "rules to a separate user");
  }
  if (user_.enabled && has_database_restriction_) {
    throw std::runtime_error(
        "db= and resetdbs are not supported; restrict the user with key patterns instead");
  }
  return std::move(user_);
}

}  // namespace holdfast
