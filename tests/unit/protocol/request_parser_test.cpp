#include "protocol/request_parser.hpp"

#include <random>

#include <gtest/gtest.h>

#include "protocol/buffer.hpp"
#include "tests/support/reply.hpp"

namespace holdfast::test {
namespace {

using namespace std::string_literals;

// Appending this enables the parser's fast path, which applies only far from the end of the input.
const std::string trailing_input = encode_request({std::string(99, 'x')});

struct ParseOutcome {
  std::vector<StringList> requests;
  ParseStatus status = ParseStatus::incomplete;

  bool operator==(const ParseOutcome&) const = default;
};

// Reallocates the input between calls, as a connection's buffer may.
ParseOutcome parse_chunks(const StringList& chunks) {
  RequestParser parser({.max_bytes = 400, .max_inline_bytes = 100, .max_arguments = 12});
  ParseOutcome parsed;
  std::vector<char> input;
  for (const std::string& chunk : chunks) {
    input.insert(input.end(), chunk.begin(), chunk.end());
    input = std::vector<char>(input);
    for (;;) {
      std::vector<std::string_view> arguments{"of an earlier request"};
      const auto [status, size] = parser.parse(input, arguments);
      parsed.status = status;
      if (status == ParseStatus::incomplete) break;
      if (status != ParseStatus::complete) return parsed;
      parsed.requests.emplace_back(arguments.begin() + 1, arguments.end());
      input.erase(input.begin(), input.begin() + static_cast<std::ptrdiff_t>(size));
    }
  }
  return parsed;
}

// Also checks that the outcome is the same wherever `stream` is split.
ParseOutcome parse(const std::string& stream) {
  const ParseOutcome unsplit = parse_chunks({stream});
  StringList bytes;
  for (std::size_t offset = 0; offset < stream.size(); ++offset) {
    bytes.push_back(stream.substr(offset, 1));
    EXPECT_EQ(parse_chunks({stream.substr(0, offset), stream.substr(offset)}), unsplit)
        << offset << stream;
  }
  EXPECT_EQ(parse_chunks(bytes), unsplit) << stream;
  return unsplit;
}

TEST(RequestParser, ParsesPipelinedArraysAndInlineCommands) {
  const StringList binary{"LOCK", "a\r\n\0$1"s, "", std::string(10, 'x'), std::string(123, '*')};
  const StringList max_arguments(12, "k");
  const ParseOutcome parsed =
      parse(encode_request(binary) + "PING\n\r\n*0\r\n" + encode_request(max_arguments) +
            "*01\r\n$002\r\nhi\r\n*2\r\n$4\r\nECHO\r\n$1");
  EXPECT_EQ(parsed.requests,
            (std::vector<StringList>{binary, {"PING"}, {}, {}, max_arguments, {"hi"}}));
  EXPECT_EQ(parsed.status, ParseStatus::incomplete);
}

TEST(RequestParser, NegativeArrayLengthIsAnEmptyRequest) {
  EXPECT_EQ(parse("*-1\r\n*-25\r\nPING\r\n").requests, (std::vector<StringList>{{}, {}, {"PING"}}));
}

TEST(RequestParser, UnquotesInlineCommandsAsRedisCliDoes) {
  const std::vector<std::pair<std::string, StringList>> cases{
      {" \t a  b\t", {"a", "b"}},
      {R"("a b" '' "")", {"a b", "", ""}},
      {R"("\n\r\t\b\a\\\"\q")", {"\n\r\t\b\a\\\"q"}},
      {R"("\x41\x00\xfF" "\xZZ" "\x4")", {"A\0\xff"s, "xZZ", "x4"}},
      {R"('it\'s' '\n"')", {"it's", "\\n\""}},
      {R"(pre"fix ed" a\b)", {"prefix ed", "a\\b"}},
      {"GET key", {"GET", "key"}},
  };
  for (const auto& [line, expected] : cases) {
    EXPECT_EQ(parse(line + "\r\n").requests, std::vector<StringList>{expected}) << line;
  }
}

TEST(RequestParser, ReportsEachErrorAfterPrecedingRequests) {
  using enum ParseStatus;
  const std::vector<std::pair<std::string, ParseStatus>> cases{
      {"*x", bad_array_length},
      {"*-0\r\n", bad_array_length},
      {"*-\r\n", bad_array_length},
      {"*--1\r\n", bad_array_length},
      {"*\r\n", bad_array_length},
      {"*1\n$", bad_array_length},
      {"*" + std::string(19, '9'), bad_array_length},
      {"*1\r\n$-1\r\n", bad_bulk_length},
      {"*1\r\n$1x\r\n", bad_bulk_length},
      {"*1\r\n$" + std::string(19, '0'), bad_bulk_length},
      {"*1\r\n:1\r\n", expected_bulk},
      {"*1\r\n$1\r\nab\r\n", missing_crlf},
      {"\"open\r\n", unbalanced_quotes},
      {"'a'b\r\n", unbalanced_quotes},
      {"\"a\\\n", unbalanced_quotes},
      {"*13\r\n", too_many_arguments},
      {"a b c d e f g h i j k l m\n", too_many_arguments},
      {"*1\r\n$401\r\n", request_too_large},
      {encode_request(StringList(5, std::string(90, 'x'))), request_too_large},
      {std::string(100, 'x') + "\n", inline_too_large},
      {"GET / HTTP/1.1\r\n", http_request},
      {"POST /\r\n", http_request},
      {"host: example\r\n", http_request},
  };
  for (const auto& [bytes, status] : cases) {
    EXPECT_EQ(parse("PING\r\n" + bytes), (ParseOutcome{{{"PING"}}, status})) << bytes;
    EXPECT_EQ(parse_chunks({bytes + trailing_input}).status, status) << bytes;
  }
}

TEST(RequestParser, AcceptsRequestOfExactlyMaxBytes) {
  const std::string largest = encode_request({std::string(388, 'x')});
  ASSERT_EQ(largest.size(), 400U);
  EXPECT_EQ(parse(largest + std::string(99, 'x') + "\n").requests.size(), 2U);
  EXPECT_EQ(parse(encode_request({std::string(389, 'x')})).status, ParseStatus::request_too_large);
}

TEST(RequestParser, ParsesCorruptStreamIdenticallyAtEverySplit) {
  std::mt19937 random(1);
  const std::string_view special_bytes = "*$\r\n012\"'\\ x";
  for (int round = 0; round < 100; ++round) {
    std::string stream = encode_request({"LOCK", "0123456789"}) + "a \"b\\x41\" 'c'\r\n";
    for (int i = 0; i < 2; ++i) {
      stream[random() % stream.size()] = special_bytes[random() % special_bytes.size()];
    }
    parse(stream + trailing_input);
  }
}

TEST(Buffer, PreservesContentsAcrossGrowthCompactionAndShrinking) {
  std::mt19937 random(2);
  Buffer buffer;
  std::string expected;
  for (int step = 0; step < 3000; ++step) {
    const std::string added(random() % 300, static_cast<char>(step));
    buffer.append(added);
    expected += added;
    const std::size_t consumed_size = std::min<std::size_t>(random() % 320, expected.size());
    buffer.consume(consumed_size);
    expected.erase(0, consumed_size);
    if (step % 7 == 0) buffer.shrink(256);
    ASSERT_EQ(buffer.view(), expected);
  }
  buffer.consume(buffer.size());
  buffer.shrink(256);
  EXPECT_LE(buffer.capacity(), 256U);
}

}  // namespace
}  // namespace holdfast::test
