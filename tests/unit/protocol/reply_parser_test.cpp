#include "protocol/reply_parser.hpp"

#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace holdfast::test {
namespace {

using namespace std::string_literals;

// Each prefix is a separate allocation, so that AddressSanitizer detects a read past its end.
void expect_prefixes_incomplete(std::string_view reply) {
  for (std::size_t size = 0; size < reply.size(); ++size) {
    const std::vector<char> prefix(std::from_range, reply.substr(0, size));
    EXPECT_EQ(measure_reply({prefix.data(), size}), std::unexpected(ReplyParseError::incomplete))
        << reply.substr(0, size);
  }
}

TEST(ReplyParser, ParsesEveryScalarType) {
  using enum ReplyType;
  struct Case {
    std::string bytes;
    ReplyType type;
    std::string text;
    std::int64_t value = 0;
  };
  for (const Case& expected : std::vector<Case>{
           {"+OK\r\n", simple_string, "OK"},
           {"+\r\n", simple_string, ""},
           {"-ERR no\r\n", error, "ERR no"},
           {":0\r\n", integer, "0", 0},
           {":+7\r\n", integer, "+7", 7},
           {":9223372036854775807\r\n", integer, "9223372036854775807", INT64_MAX},
           {":-9223372036854775808\r\n", integer, "-9223372036854775808", INT64_MIN},
           {"$0\r\n\r\n", bulk_string, ""},
           {"$4\r\n\0\r\n$\r\n"s, bulk_string, "\0\r\n$"s},
           {"$-1\r\n", null, ""},
           {"*-1\r\n", null, ""},
           {"_\r\n", null, ""},
           {"#t\r\n", boolean, "t", 1},
           {"#f\r\n", boolean, "f", 0},
           {",-1.5e3\r\n", floating_point, "-1.5e3"},
           {"(123456789012345678901\r\n", big_number, "123456789012345678901"},
           {"!5\r\nERR\r\n\r\n", bulk_error, "ERR\r\n"},
           {"=6\r\ntxt:hi\r\n", verbatim_string, "txt:hi"},
       }) {
    SCOPED_TRACE(expected.bytes);
    const std::string stream = expected.bytes + "+next";
    std::string_view input = stream;
    const auto element = parse_reply_element(input);
    ASSERT_TRUE(element.has_value());
    EXPECT_EQ(element->type, expected.type);
    EXPECT_EQ(element->text, expected.text);
    EXPECT_EQ(element->integer, expected.value);
    EXPECT_EQ(element->child_count, 0U);
    EXPECT_EQ(input, "+next");
    expect_prefixes_incomplete(expected.bytes);
  }
}

TEST(ReplyParser, ReportsChildCountOfEveryAggregateType) {
  for (const auto& [header, child_count] :
       std::vector<std::pair<std::string, std::size_t>>{{"*0\r\n", 0},
                                                        {"*3\r\n", 3},
                                                        {"~3\r\n", 3},
                                                        {">3\r\n", 3},
                                                        {"%3\r\n", 6},
                                                        {"|3\r\n", 7}}) {
    std::string_view input = header;
    const auto element = parse_reply_element(input);
    ASSERT_TRUE(element.has_value()) << header;
    EXPECT_EQ(static_cast<char>(element->type), header[0]);
    EXPECT_EQ(element->child_count, child_count) << header;
    EXPECT_TRUE(input.empty()) << header;
  }
}

TEST(ReplyParser, TextPointsIntoInput) {
  const std::string_view bytes = "$2\r\nhi\r\n";
  std::string_view input = bytes;
  EXPECT_EQ(parse_reply_element(input).value().text.data(), bytes.data() + 4);
}

TEST(ReplyParser, LeavesInputUnchangedOnError) {
  for (const std::string_view bytes : {"$2\r\nh", "$2\r\nhi!!"}) {
    std::string_view input = bytes;
    EXPECT_FALSE(parse_reply_element(input).has_value());
    EXPECT_EQ(input, bytes);
  }
}

TEST(ReplyParser, MeasuresOnlyTheFirstNestedReply) {
  const std::string reply =
      "*3\r\n%1\r\n+k\r\n~2\r\n:1\r\n_\r\n|1\r\n+a\r\n#t\r\n$1\r\n*\r\n*0\r\n";
  EXPECT_EQ(measure_reply(reply), reply.size());
  EXPECT_EQ(measure_reply(reply + ":1\r\n"), reply.size());
  expect_prefixes_incomplete(reply);
}

TEST(ReplyParser, MeasuresDeeplyNestedReplyWithoutRecursion) {
  std::string reply;
  for (int depth = 0; depth < 200'000; ++depth) reply += "*1\r\n";
  reply += "_\r\n";
  EXPECT_EQ(measure_reply(reply), reply.size());
}

TEST(ReplyParser, HugeDeclaredSizeIsIncomplete) {
  for (const char* bytes : {"$9223372036854775807\r\nab\r\n", "%2147483647\r\n:1\r\n"}) {
    EXPECT_EQ(measure_reply(bytes), std::unexpected(ReplyParseError::incomplete)) << bytes;
  }
}

TEST(ReplyParser, RejectsMalformedInput) {
  for (const char* bytes : {"?",
                            "\r\n",
                            "+OK\rx",
                            ":\r\n",
                            ":-\r\n",
                            ":1x",
                            ":1\n",
                            ": 1\r\n",
                            ":9223372036854775808",
                            ":-9223372036854775809\r\n",
                            ":18446744073709551617\r\n",
                            "$\r\n",
                            "$?\r\n",
                            "$-2\r\n",
                            "$1\r\nab",
                            "$1\r\na\rx",
                            "=-1\r\n",
                            "%-1\r\n",
                            "*2147483648\r\n",
                            "_x",
                            "#x",
                            "#tt",
                            "*2\r\n:1\r\nx"}) {
    EXPECT_EQ(measure_reply(bytes), std::unexpected(ReplyParseError::malformed)) << bytes;
  }
}

}  // namespace
}  // namespace holdfast::test
