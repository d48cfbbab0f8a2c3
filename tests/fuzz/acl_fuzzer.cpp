// The input is an ACL file. The parser must either reject it with a line number, or return users
// whose every permission is named in the text.
#include <algorithm>
#include <optional>
#include <set>

#include "server/commands/command_table.hpp"
#include "server/dispatch/categories.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace holdfast::test {
namespace {

bool is_printable(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

// Returns std::nullopt if the file is rejected.
std::optional<std::vector<User>> try_parse_acl(std::string_view text) {
  static const RuleNames names = make_rule_names(get_command_registry());
  try {
    return parse_acl_file(text, names);
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    require(message.starts_with("line ") && is_printable(message),
            "an error has a line number and is printable", message);
    return std::nullopt;
  }
}

void require_only_explicit_permissions(const User& user, std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto contains_any = [&](std::initializer_list<std::string_view> rules) {
    return std::ranges::any_of(rules, [&](auto rule) { return text.contains(rule); });
  };
  require(!user.enabled || contains_any({"on"}), "only a rule enables a user");
  require(!user.accepts_password(hash_password("")) || contains_any({"nopass"}),
          "only a rule allows an empty password");
  require((user.commands.empty() && user.first_argument_rules.empty()) ||
              contains_any({"+", "allcommands"}),
          "only a rule allows commands");
  require(!user.can_force || contains_any({"+@all", "+@force", "+@dangerous", "allcommands"}),
          "only a rule allows forcing");
  require(!user.can_access_channel("events") || contains_any({"&", "allchannels"}),
          "only a rule allows channels");
  require((!user.can_read_key("doc:42") && !user.can_write_key("doc:42")) ||
              contains_any({"~", "allkeys"}),
          "only a rule allows keys");
}

}  // namespace

SeedCorpus make_seed_corpus() {
  const std::string hash(64, 'a');
  SeedCorpus corpus{
      .seeds = {"user default off\n# comment\r\nuser app on >hunter2 ~doc:* &* +@all -del\n",
                "\xef\xbb\xbfuser ops on #" + hash + " !" + hash + " >a <a nopass reset",
                "user lib on sanitize-payload %R~a* %W~b &c* alldbs +select|0 (~h -@all +hget)"},
      .dictionary = {"user ",
                     " on",
                     " off",
                     " nopass",
                     " resetpass",
                     " reset",
                     " allkeys",
                     " resetkeys",
                     " allchannels",
                     " resetchannels",
                     " allcommands",
                     " nocommands",
                     " >",
                     " ~*",
                     " &*",
                     " %R~",
                     " %W~",
                     " (",
                     ")",
                     " clearselectors",
                     " alldbs",
                     " db=",
                     " -hset",
                     " -json.set",
                     "|",
                     "\r\n"}};
  for (const auto& [name, commands] : make_rule_names(get_command_registry()))
    corpus.dictionary.push_back(" +" + name);
  return corpus;
}

void run_fuzz_input(std::string_view input) {
  const std::optional<std::vector<User>> users = try_parse_acl(input);
  if (!users) return;
  std::set<std::string> names;
  for (const User& user : *users) {
    require(!user.name.empty() && is_printable(user.name), "a user name is printable", user.name);
    require(names.insert(user.name).second, "user names are unique", user.name);
    require_only_explicit_permissions(user, std::string(input));
  }

  // No permission carries over to the user on the next line.
  const auto extended_users = try_parse_acl(std::string(input) + "\nuser " + std::string(64, '_'));
  if (!extended_users) {
    return require(names.contains(std::string(64, '_')), "a user with a new name is accepted");
  }
  require(extended_users->size() == users->size() + 1, "a line defines one user");
  require_only_explicit_permissions(extended_users->back(), "");
}

}  // namespace holdfast::test
