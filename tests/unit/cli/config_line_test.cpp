#include "server/cli/config_line.hpp"

#include <gmock/gmock.h>

namespace holdfast::test {
namespace {

void expect_values(const std::string& value_text, const std::vector<std::string>& expected) {
  const auto line = parse_config_line("name = " + value_text);
  ASSERT_TRUE(line) << value_text << ": " << line.error();
  EXPECT_EQ(line->values, expected) << value_text;
}

void expect_error(std::string_view text, const std::string& expected_fragment) {
  const auto line = parse_config_line(text);
  ASSERT_FALSE(line) << text;
  EXPECT_THAT(std::string(line.error()), testing::HasSubstr(expected_fragment)) << text;
}

TEST(ConfigLineParser, IgnoresWhitespaceAndPreservesLetterCase) {
  const ConfigLine expected{"Max_TTL", {"5M"}};
  for (const char* text : {"Max_TTL=5M", "Max_TTL = 5M", " \tMax_TTL\t=\t5M \t"}) {
    EXPECT_EQ(parse_config_line(text), expected) << text;
  }
}

TEST(ConfigLineParser, UnquotedWordIsLiteral) {
  for (const char* word :
       {"true", "010", "a=b", "it's", "a\"b", "a\\b", "`a`", "a[0]", "a;b", "Zoë"}) {
    expect_values(word, {word});
  }
}

TEST(ConfigLineParser, QuotesEncloseSpacesCommasAndBrackets) {
  expect_values(R"("a b")", {"a b"});
  expect_values("'a, b'", {"a, b"});
  expect_values(R"("[a]")", {"[a]"});
  expect_values(R"(" it's ")", {" it's "});
  expect_values(R"("")", {""});
}

TEST(ConfigLineParser, DoubleQuotesHaveTheEscapeSequencesOfToml) {
  expect_values(R"("a\\b")", {R"(a\b)"});
  expect_values(R"("a\"b\\")", {R"(a"b\)"});
  expect_values(R"("\b\t\n\f\r\e")", {"\b\t\n\f\r\x1b"});
  expect_values(R"("\x41\xe9\u20AC1\U0001F512")", {"Aé€1\U0001F512"});
  for (const std::string escape :
       {R"(\q)", R"(\')", R"(\x4)", R"(\u12)", R"(\u+123)", R"(\ud800)", R"(\U00110000)"}) {
    expect_error("name = \"" + escape + "\" # comment", "invalid escape sequence");
  }
  expect_error(R"(name = "\u1)", "invalid escape sequence");
  expect_error(R"(name = "a\)", "invalid escape sequence");
  expect_error(R"(name = "a\")", "unterminated");
}

TEST(ConfigLineParser, SingleQuotesAreLiteralAndInnerQuotesAreKept) {
  expect_values(R"('a\\b\')", {R"(a\\b\)"});
  expect_values(R"('"a b"')", {R"("a b")"});
  expect_values(R"("'a b'")", {"'a b'"});
}

TEST(ConfigLineParser, HashOutsideQuotesStartsAComment) {
  expect_values("a # it's a \u201ccomment\u201d, with punctuation", {"a"});
  expect_values("a\t#comment", {"a"});
  expect_values("[a, b]# [c]", {"a", "b"});
  expect_values(R"("abc"#note)", {"abc"});
  expect_values(R"("a #b" # comment)", {"a #b"});
  expect_values("'a\t#b'", {"a\t#b"});
  expect_error("name=#a", "no value");
}

TEST(ConfigLineParser, MarksValuesThatCouldBeMeantDifferently) {
  EXPECT_TRUE(parse_config_line("name = pass#word")->has_adjacent_comment);
  EXPECT_FALSE(parse_config_line("name = pass #word")->has_adjacent_comment);
  EXPECT_FALSE(parse_config_line("name = 'pass'#word")->has_adjacent_comment);
  EXPECT_TRUE(parse_config_line("name = [a]")->has_list_punctuation);
  EXPECT_TRUE(parse_config_line("name = a,")->has_list_punctuation);
  EXPECT_EQ(parse_config_line("name =a")->syntax, ConfigSyntax::ambiguous);
  EXPECT_EQ(parse_config_line("name ='a'")->syntax, ConfigSyntax::toml);
}

TEST(ConfigLineParser, LineWithoutEqualsSignFollowsRedisConf) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases{
      {"6479", {"6479"}},
      {"127.0.0.1\t-::1", {"127.0.0.1", "-::1"}},
      {"a#b=c,d", {"a#b=c,d"}},
      {"#a", {"#a"}},
      {"[a]", {"[a]"}},
      {R"(a\n)", {R"(a\n)"}},
      {R"("a \xe9\n\q\\")", {"a \xe9\nq\\"}},
      {R"('it\'s \n')", {R"(it's \n)"}},
      {R"("")", {""}}};
  for (const auto& [text, values] : cases) {
    EXPECT_EQ(parse_config_line("name " + text), (ConfigLine{"name", values, ConfigSyntax::redis}))
        << text;
  }
  expect_error("name it's", "a quote is unterminated");
  expect_error(R"(name "a"#note)", "not followed by a space");
  expect_error("name a # note", "cannot end in a comment");
  expect_error("name \u201ca\u201d", "curly quotes");
}

TEST(ConfigLineParser, ParsesListsWithAndWithoutBrackets) {
  for (const char* list : {"a,b", "a, b", "a b", R"("a", 'b')", "[a,b]", "[ a, b ]",
                           R"(["a", 'b',])", R"(["a" , "b"])"}) {
    expect_values(list, {"a", "b"});
  }
  expect_values("[]", {});
  expect_values(R"(["a, b", "]"])", {"a, b", "]"});
  expect_values("[http://[::1]:2379, http://[::2]]", {"http://[::1]:2379", "http://[::2]"});
}

TEST(ConfigLineParser, RejectsALineWithoutNameOrValue) {
  for (const char* text : {"", "port", "port ", "port: 1", "= 1", "--port = 1", "a.b = 1",
                           "[server]", R"("port" = 1)"}) {
    expect_error(text, "name = value");
  }
}

TEST(ConfigLineParser, RejectsAMalformedValue) {
  expect_error("name =", "no value");
  expect_error("name = # comment", "no value");
  expect_error(R"(name = "a)", "unterminated");
  expect_error(R"(name = 'a # b")", "unterminated");
  expect_error(R"(name = ["a])", "unterminated");
  for (const char* text :
       {R"(name = "a"b)", R"(name = "a";)", R"(name = "a"b")", "name = 'a''b'"}) {
    expect_error(text, "after the closing quote");
  }
  expect_error(R"(name = """a""")", "triple-quoted");
  expect_error("name = [", "must end with ]");
  expect_error("name = [a # ]", "must end with ]");
  expect_error("name = [a] b", "must end with ]");
  expect_error("name = \u201ca\u201d", "curly quotes");
  expect_error("name = [\u2018a\u2019]", "curly quotes");
}

}  // namespace
}  // namespace holdfast::test
