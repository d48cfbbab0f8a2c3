#include "server/acl/acl_file.hpp"

#include <format>

#include <gmock/gmock.h>

#include "server/commands/command_table.hpp"
#include "server/dispatch/categories.hpp"

namespace holdfast::test {
namespace {

User parse_single_user(std::string_view text) {
  const std::vector<User> users = parse_acl_file(text, make_rule_names(get_command_registry()));
  EXPECT_EQ(users.size(), 1) << text;
  return users.at(0);
}

bool can_run_command(const User& user, std::initializer_list<std::string_view> arguments) {
  return user.commands.contains(get_command_registry().find(arguments)->index);
}

std::string get_parse_error(std::string_view text) {
  try {
    parse_acl_file(text, make_rule_names(get_command_registry()));
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "none";
}

TEST(AclFile, NewUserIsDisabledAndHasNoPermissions) {
  const User user = parse_single_user("user new");
  EXPECT_FALSE(user.enabled || user.can_force || user.has_all_channels || !user.commands.empty());
  EXPECT_FALSE(user.can_access_key("doc"));
  EXPECT_FALSE(parse_single_user("user new on").accepts_password(hash_password("")));
}

TEST(AclFile, AddsAndRemovesPlaintextAndHashedPasswords) {
  const User user = parse_single_user(
      "user app on nopass >old >New <old "
      "#ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_TRUE(user.accepts_password(hash_password("New")));
  EXPECT_TRUE(user.accepts_password(hash_password("abc")));
  EXPECT_FALSE(user.accepts_password(hash_password("new")));
  EXPECT_FALSE(user.accepts_password(hash_password("old")));
}

TEST(AclFile, RulesApplyFromLeftToRight) {
  const User user =
      parse_single_user("user app ~a:* resetkeys ~b:* +@read -get +client -client|kill +touch");
  EXPECT_FALSE(user.can_access_key("a:1"));
  EXPECT_TRUE(user.can_access_key("b:1"));
  EXPECT_TRUE(can_run_command(user, {"islocked"}));
  EXPECT_FALSE(can_run_command(user, {"get"}));
  EXPECT_TRUE(can_run_command(user, {"client", "list"}));
  EXPECT_FALSE(can_run_command(user, {"client", "kill"}));
  EXPECT_TRUE(can_run_command(user, {"renew"}));
  EXPECT_TRUE(parse_single_user("user app on allkeys allcommands reset").commands.empty());
}

TEST(AclFile, OrdinaryCategoriesGrantNoForceOrAdminPermission) {
  for (const auto& [name, commands] : make_rule_names(get_command_registry())) {
    if (name[0] != '@' || name == "@all" || name == "@dangerous") continue;
    const User user = parse_single_user("user app +" + name);
    EXPECT_EQ(user.can_force, name == "@force") << name;
    EXPECT_EQ(can_run_command(user, {"revoke"}), name == "@force") << name;
    EXPECT_EQ(can_run_command(user, {"client", "kill"}), name == "@admin" || name == "@slow")
        << name;
  }
}

TEST(AclFile, IgnoresBomCrlfWhitespaceAndKeywordCase) {
  for (const char* text : {"\xef\xbb\xbfuser app on >Pw ~Doc:* +lock\r\n",
                           "\r\n  # users\r\n\r\n\tUSER app\tON  >Pw ~Doc:* +LOCK \r\n\r\n"}) {
    const User user = parse_single_user(text);
    EXPECT_TRUE(user.accepts_password(hash_password("Pw")));
    EXPECT_THAT(user.key_patterns,
                testing::ElementsAre(testing::Property(&Glob::pattern, "Doc:*")));
    EXPECT_TRUE(can_run_command(user, {"lock"}));
  }
}

TEST(AclFile, AcceptsRedisRulesThatHaveNoEffect) {
  for (const char* rules :
       {"sanitize-payload", "skip-sanitize-payload", "clearselectors", "alldbs", "db=1 alldbs",
        "+xadd -stralgo -config|rewrite +@stream -@json -FT.SEARCH +debug|sleep",
        "(~h:* resetchannels alldbs -@all +xlen) ( +@geo )", "(+get ~a) clearselectors",
        "(+get ~a) db=1 off", "(+get ~a) db=1 reset"}) {
    const User user = parse_single_user(std::format("user app on {}", rules));
    EXPECT_TRUE(user.commands.empty() && user.first_argument_rules.empty()) << rules;
    EXPECT_FALSE(user.can_read_key("h:1")) << rules;
  }
}

TEST(AclFile, AcceptsLinesThatAclSaveWrites) {
  const std::string hash = "#30c952fab122c3f9759f02a6d95c3758b246b4fee239957b2d4fee46e26170c4";
  // From Redis 6.2, 7.0 and 8.8, and Valkey 9.1.
  for (const std::string& rules : {
           hash + " ~job:* resetchannels &job:* +@all -@admin -@hash -@scripting -restore -keys "
                  "-sort -migrate -flushall -role -swapdb -flushdb -append -restore-asking +eval",
           hash + " ~job:* resetchannels &job:* +@all -@admin -@hash -@scripting -sort_ro -restore "
                  "-append -keys -migrate -flushdb +eval -restore-asking -flushall -sort -swapdb",
           "sanitize-payload " + hash +
               " ~job:* resetchannels &job:* +@all -@dangerous -@hash -@scripting +eval -append "
               "+info",
           "sanitize-payload " + hash +
               " ~job:* resetchannels &job:* alldbs +@all -@dangerous -@hash -@scripting +eval "
               "-append +info",
       }) {
    const User user = parse_single_user("user app on " + rules);
    EXPECT_TRUE(user.accepts_password(hash_password("pw"))) << rules;
    EXPECT_TRUE(user.can_access_key("job:1") && !user.can_access_key("other")) << rules;
    EXPECT_TRUE(can_run_command(user, {"del"}) && can_run_command(user, {"eval"})) << rules;
    EXPECT_FALSE(can_run_command(user, {"keys"}) || can_run_command(user, {"evalsha"})) << rules;
    EXPECT_FALSE(user.can_force) << rules;
  }
}

TEST(AclFile, ErrorHasLineNumberAndNoPassword) {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"user b secret", "must be prefixed with >"},
      {"user b #secret", "64 hexadecimal digits"},
      {"user b <secret", "does not have"},
      {"user b > secret", "the password is empty"},
      {"user b ~ doc:*", "must be followed by a key pattern"},
      {"user b %X~doc:*", "must begin with"},
      {"user b %R", "must begin with"},
      {"user b & events", "must be followed by a channel pattern"},
      {"user b on (+get ~a)", "not supported"},
      {"user b (+hget ~a", "no closing parenthesis"},
      {"user b (>secret)", "a selector accepts only"},
      {"user b on db=0,1", "not supported"},
      {"user b on resetdbs", "not supported"},
      {"user b +lokc", "no command lokc"},
      {"user b -flushal", "no command flushal"},
      {"user b -client|kil", "no command client|kil"},
      {"user b -client.kill", "no command client.kill"},
      {"user b -select|1", "no command select|1"},
      {"user b +select|", "no command select|"},
      {"user b - del", "no command"},
      {"user b -@dangerus", "no category @dangerus"},
      {"user b -dangerous", "no command dangerous"},
      {"user a >secret", "is already defined"},
      {"requirepass secret", "user NAME RULE"},
      {"user b >secret\ruser c", "carriage return"},
      {"user b >secret\xc2\xa0-@force", "no-break space"},
      {"u\0s\0e\0r\0"s, "UTF-8"}};
  for (const auto& [line, expected_fragment] : cases) {
    EXPECT_THAT(get_parse_error("user a\n\n" + line),
                testing::AllOf(testing::StartsWith("line 3"), testing::HasSubstr(expected_fragment),
                               testing::Not(testing::HasSubstr("secret"))));
  }
}

}  // namespace
}  // namespace holdfast::test
