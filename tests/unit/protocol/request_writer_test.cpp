#include "protocol/request_writer.hpp"

#include <gtest/gtest.h>

namespace holdfast::test {
namespace {

using namespace std::string_literals;

TEST(RequestWriter, EncodesArrayOfBinarySafeBulkStrings) {
  EXPECT_EQ(encode_request({}), "*0\r\n");
  EXPECT_EQ(encode_request({"SET", "", "\0\r\n"s}),
            "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$3\r\n\0\r\n\r\n"s);
  const std::string long_argument(1000, 'x');
  EXPECT_EQ(encode_request({long_argument}), "*1\r\n$1000\r\n" + long_argument + "\r\n");
}

}  // namespace
}  // namespace holdfast::test
