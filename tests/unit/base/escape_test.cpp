#include "server/base/escape.hpp"

#include <gtest/gtest.h>

#include "server/base/limits.hpp"

namespace holdfast::test {
namespace {

TEST(Escape, AsciiEscapesEveryNonPrintableByte) {
  EXPECT_EQ(escape_bytes({"\0\x1f ~\x7f\xc3\xab", 7}, {}), R"(\x00\x1f ~\x7f\xc3\xab)");
  EXPECT_EQ(escape_bytes(R"('\x41')", {}), R"('\x41')");
}

TEST(Escape, Utf8EscapesOnlyInvalidAndNonPrintableCharacters) {
  EXPECT_EQ(escape_bytes("ë\xc3 \u200b", {.charset = Charset::utf8}), R"(ë\xc3 \xe2\x80\x8b)");
}

TEST(Escape, EscapesFirstByteOfReservedSequence) {
  EXPECT_EQ(escape_bytes("aab", {.reserved_sequences = {"ab"}}), R"(a\x61b)");
}

TEST(Escape, TruncatesOnCharacterBoundary) {
  const EscapeOptions options{
      .charset = Charset::utf8, .max_input_bytes = 2, .truncation_suffix = "+"};
  EXPECT_EQ(escape_bytes("ab", options), "ab");
  EXPECT_EQ(escape_bytes("abc", options), "ab+");
  EXPECT_EQ(escape_bytes("a日本", options), "a日+");
}

TEST(Escape, QuoteForMessageEscapesQuotesAndTruncates) {
  EXPECT_EQ(quote_for_message(""), "''");
  EXPECT_EQ(quote_for_message("a'b\\\n"), R"('a\x27b\x5c\x0a')");
  const std::string longest(limits::max_quoted_bytes, 'k');
  EXPECT_EQ(quote_for_message(longest), "'" + longest + "'");
  EXPECT_EQ(quote_for_message(longest + "k"), "'" + longest + "...'");
}

}  // namespace
}  // namespace holdfast::test
