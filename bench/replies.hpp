#pragma once

#include <string_view>

// Matching of RESP2 and RESP3 replies. An expected reply is a pattern of literal bytes in which
// <token> matches a positive integer and <any> matches any bytes.
namespace holdfast::bench {

constexpr std::string_view reply_one = ":1\r\n";
constexpr std::string_view reply_zero = ":0\r\n";
constexpr std::string_view reply_ok = "+OK\r\n";
constexpr std::string_view reply_nil = "$-1\r\n";
constexpr std::string_view reply_token = ":<token>\r\n";

// Returns the length of the first reply in `bytes`, or 0 if it is incomplete. Throws if it is
// malformed.
size_t get_reply_length(std::string_view bytes);

// Returns the length of the first reply in `bytes`, or 0 unless it is complete and matches
// `expected`.
size_t get_matching_length(std::string_view bytes, std::string_view expected);

}  // namespace holdfast::bench
