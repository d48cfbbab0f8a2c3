#include "protocol/reply_writer.hpp"

#include <cstdlib>

#include <gtest/gtest.h>

namespace holdfast::test {
namespace {

using namespace std::string_literals;

template <typename Write>
void expect_encoding(Write write, const std::string& resp2, const std::string& resp3) {
  for (const Protocol protocol : {Protocol::resp2, Protocol::resp3}) {
    Buffer out;
    ReplyWriter reply(out, protocol);
    write(reply);
    EXPECT_EQ(out.view(), protocol == Protocol::resp2 ? resp2 : resp3);
  }
}

TEST(ReplyWriter, EncodesScalarsIdenticallyInBothProtocols) {
  const std::string bytes =
      "+OK\r\n:1\r\n:0\r\n:-9223372036854775808\r\n:7\r\n$0\r\n\r\n$3\r\n\0\r\n\r\n"s;
  const auto write = [](ReplyWriter& reply) {
    reply.write_ok();
    reply.write_boolean_integer(true);
    reply.write_boolean_integer(false);
    reply.write_integer(INT64_MIN);
    reply.write_size(7);
    reply.write_bulk_string("");
    reply.write_bulk_string("\0\r\n"s);
  };
  expect_encoding(write, bytes, bytes);
}

TEST(ReplyWriter, FormatsEveryFourDigitGroupOfAToken) {
  const auto expect_digits = [](std::int64_t value) {
    const std::string bytes = ":" + std::to_string(value) + "\r\n";
    expect_encoding([&](ReplyWriter& reply) { reply.write_integer(value); }, bytes, bytes);
  };
  for (std::int64_t group = 0; group < 10'000; ++group) expect_digits(group * 1'0001'0001'0001);
  for (const std::int64_t boundary : {1'000'000'000'000'000, 10'000'000'000'000'000}) {
    expect_digits(boundary - 1);
    expect_digits(boundary);
  }
}

TEST(ReplyWriter, EncodesResp3TypesWithResp2Fallbacks) {
  const auto write = [](ReplyWriter& reply) {
    reply.write_null();
    reply.write_null_array();
    reply.write_verbatim_string("hi");
    reply.write_array_header(1);
    reply.write_set_header(2);
    reply.write_push_header(3);
    reply.write_map_header(1);
    reply.write_map_entry("n", 5);
  };
  expect_encoding(write, "$-1\r\n*-1\r\n$2\r\nhi\r\n*1\r\n*2\r\n*3\r\n*2\r\n$1\r\nn\r\n:5\r\n",
                  "_\r\n_\r\n=6\r\ntxt:hi\r\n*1\r\n~2\r\n>3\r\n%1\r\n$1\r\nn\r\n:5\r\n");
}

TEST(ReplyWriter, FormatsDoublesAsRedisDoes) {
  for (const std::string text : {"0",
                                 "-0",
                                 "inf",
                                 "-inf",
                                 "nan",
                                 "-7",
                                 "0.1",
                                 "-2.5",
                                 "1000000000000000000",
                                 "4611686018427387904",
                                 "4611686018427389000",
                                 "5e+18",
                                 "1234567890123450000000",
                                 "1.23456789012345e+22",
                                 "0.000001",
                                 "1e-7",
                                 "0.001234567",
                                 "1.2345678e-4",
                                 "1234.5678901",
                                 "1.23456789012e+4",
                                 "1800000000.123456",
                                 "1.8000000001234567e+9",
                                 "5e-324",
                                 "-1.7976931348623157e+308"}) {
    const double value = std::strtod(text.c_str(), nullptr);
    expect_encoding([&](ReplyWriter& reply) { reply.write_double(value); },
                    "$" + std::to_string(text.size()) + "\r\n" + text + "\r\n",
                    "," + text + "\r\n");
  }
}

TEST(ReplyWriter, ReplacesLineBreaksInSimpleStringsAndErrors) {
  const auto write = [](ReplyWriter& reply) {
    reply.write_error("ERR a\r\n:1");
    reply.write_simple_string("b\nc");
  };
  expect_encoding(write, "-ERR a  :1\r\n+b c\r\n", "-ERR a  :1\r\n+b c\r\n");
}

}  // namespace
}  // namespace holdfast::test
