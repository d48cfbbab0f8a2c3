#include "server/base/glob.hpp"

#include <format>

#include <gtest/gtest.h>

namespace holdfast::test {
namespace {

TEST(Glob, MatchesAsRedisDoes) {
  struct Case {
    std::string_view pattern, matched, unmatched;
  };
  for (const auto& [pattern, matched, unmatched] : std::initializer_list<Case>{
           {"", "", "a"},
           {"doc", "doc", "Doc"},
           {"doc:*", "doc:", "doc"},
           {"*:1", "a:1:1", "a:1:2"},
           {"a**b*c", "abbcbc", "abbcb"},
           {"h?t", "hat", "ht"},
           {"[abc]", "b", "d"},
           {"[^a-c]", "d", "b"},
           {"[c-a]", "b", "-"},
           {"[\\]]", "]", "\\"},
           {"[ab", "a", "["},
           {"[a-\xff]", "\x80", "A"},
           {"\\*", "*", "a"},
           {"a\\", "a\\", "a"},
       }) {
    EXPECT_TRUE(Glob(pattern).matches(matched)) << pattern;
    EXPECT_FALSE(Glob(pattern).matches(unmatched)) << pattern;
  }
}

TEST(Glob, ManyStarsDoNotTakeExponentialTime) {
  std::string pattern;
  for (int i = 0; i < 200; ++i) pattern += "a*";
  EXPECT_FALSE(match_glob(pattern + "b", std::string(4096, 'a')));
}

TEST(Glob, StarsAndSetsMatchAcrossTheWordsOfTheNfa) {
  for (const std::size_t size : {62U, 63U, 64U, 65U, 128U, 1000U}) {
    const std::string run(size, 'a');
    const Glob glob(std::format("x*{0}?*[b-c]{0}*y", run));
    EXPECT_TRUE(glob.matches(std::format("xaa{0}--c{0}y", run))) << size;
    EXPECT_TRUE(glob.matches(std::format("x{0}bb{0}-y", run))) << size;
    EXPECT_FALSE(glob.matches(std::format("x-{0}b{0}--y", run))) << size;
    EXPECT_FALSE(glob.matches(std::format("x{}--b{}-y", run, run.substr(1)))) << size;
  }
}

TEST(Glob, StepCountIsLinearInTheText) {
  EXPECT_LT(Glob("*[" + std::string(4000, 'Z') + "]n").count_steps(4096), 4U);
  EXPECT_LE(Glob("*" + std::string(4000, '?') + "b*").count_steps(4096), 64U * 4096);
  EXPECT_LT(Glob("*" + std::string(100'000, '?') + "*", 20).memory_bytes(), 1024U);
}

TEST(Glob, LiteralSuffixIsThatOfEveryMatch) {
  EXPECT_EQ(Glob("a*b?c\\*d").get_literal_suffix(), "c*d");
  for (const char* pattern : {"a*", "*[ab", "*[a-]b", "*a?"}) {
    EXPECT_EQ(Glob(pattern).get_literal_suffix(), "") << pattern;
  }
}

}  // namespace
}  // namespace holdfast::test
