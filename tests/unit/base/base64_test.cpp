#include "server/base/base64.hpp"

#include <gtest/gtest.h>

namespace holdfast::test {
namespace {

TEST(Base64, MatchesRfc4648TestVectors) {
  for (const auto& [bytes, text] : {std::pair<std::string, std::string>{"", ""},
                                    {"f", "Zg=="},
                                    {"fo", "Zm8="},
                                    {"foo", "Zm9v"},
                                    {"foob", "Zm9vYg=="},
                                    {"fooba", "Zm9vYmE="},
                                    {"foobar", "Zm9vYmFy"}}) {
    EXPECT_EQ(encode_base64(bytes), text);
    EXPECT_EQ(decode_base64(text), bytes);
  }
}

TEST(Base64, RoundTripsEveryByteValue) {
  std::string bytes;
  for (int value = 255; value >= 0; --value) {
    bytes += static_cast<char>(value);
    EXPECT_EQ(decode_base64(encode_base64(bytes)), bytes);
  }
}

TEST(Base64, RejectsInvalidText) {
  for (const char* text : {"Z", "Zm9", "Zg=", "=", "==", "Zm9*", "Zm 9v", "\xff\xff\xff\xff"}) {
    EXPECT_EQ(decode_base64(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace holdfast::test
