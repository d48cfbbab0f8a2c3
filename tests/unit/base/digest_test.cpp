#include "server/base/digest.hpp"

#include <format>
#include <span>

#include <gtest/gtest.h>

namespace holdfast::test {
namespace {

std::string format_hex(std::span<const unsigned char> bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += std::format("{:02x}", byte);
  return text;
}

TEST(Digest, Sha1MatchesKnownValues) {
  EXPECT_EQ(format_hex(compute_sha1("")), "da39a3ee5e6b4b0d3255bfef95601890afd80709");
  EXPECT_EQ(format_hex(compute_sha1("abc")), "a9993e364706816aba3e25717850c26c9cd0d89d");
}

TEST(Digest, Sha256MatchesKnownValues) {
  EXPECT_EQ(format_hex(compute_sha256("")),
            "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(format_hex(compute_sha256("abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

}  // namespace
}  // namespace holdfast::test
