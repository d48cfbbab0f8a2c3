#include "tests/differential/request_templates.hpp"

#include <array>

namespace holdfast::test {
namespace {

constexpr auto request_templates = std::to_array<RequestTemplate>({
    {"SET <string> <value> *NX|xx|GET|KEEPTTL|EX,<seconds>|px,<milliseconds>|EXAT,<unix_seconds>|"
     "pxat,<unix_milliseconds>|SOON",
     5},
    // Redis versions differ in how IFEQ and IFNE combine with NX and XX.
    {"SET <string> <value> IFEQ <value> *GET|KEEPTTL|px,<milliseconds>", 1, "SET k v IFEQ v"},
    {"SET <string> <value> ifne <value> *GET|KEEPTTL|EX,<seconds>", 1, "SET k v IFNE v"},
    {"DELEX <string> ?IFEQ,<value>|ifne,<value>", 1, "DELEX k"},
    {"DELIFEQ <string> <value>", 1, "DELIFEQ k v"},
    {"SETNX|GETSET <string> <value>", 2},
    {"SETEX,<string>,<seconds>|PSETEX,<string>,<milliseconds> <value>", 2},
    {"MSET|MSETNX +<string>,<value>", 2},
    {"GET|GETDEL|STRLEN <string>", 3},
    {"GETEX <string> *PERSIST|EX,<seconds>|px,<milliseconds>|EXAT,<unix_seconds>|"
     "pxat,<unix_milliseconds>",
     2},
    {"GETRANGE|SUBSTR <string> <index> <index>", 2},
    {"MGET +<string>|<key>"},
    {"INCR|DECR <counter>", 2},
    {"INCRBY|DECRBY <counter> <integer>", 2},
    {"SET <counter> <integer> ?KEEPTTL"},

    {"DEL|UNLINK|EXISTS +<key>", 4},
    {"EXPIRE,<key>,<seconds>|PEXPIRE,<key>,<milliseconds>|EXPIREAT,<key>,<unix_seconds>|"
     "PEXPIREAT,<key>,<unix_milliseconds> ?NX|XX|gt|lt ?NX|XX|gt|lt|gt|lt|SOON",
     8},
    {"TTL|PTTL|EXPIRETIME|PEXPIRETIME|TYPE|PERSIST <key>", 6},
    {"KEYS <pattern>"},
    {"SCAN 0 COUNT 100000 ?MATCH,<pattern> ?TYPE,<type>"},
    {"DBSIZE|TIME|PING|UNWATCH", 4},
    {"ECHO <value>"},
    {"SELECT <database>"},
    {"PUBLISH <channel> <value>", 2},

    {"HSET|HMSET <hash> +<member>,<value>", 3},
    {"HSETNX <hash> <member> <value>"},
    {"HINCRBY <hash> <member> <integer>", 2},
    {"HGET|HEXISTS <hash> <member>", 2},
    {"HMGET|HDEL <hash> +<member>", 4},
    {"HLEN|HKEYS|HVALS|HGETALL <hash>", 4},

    {"SADD|SREM|SMISMEMBER <set> +<member>", 5},
    {"SISMEMBER <set> <member>"},
    {"SCARD|SMEMBERS <set>", 2},

    {"ZADD <sorted_set> +<score>,<member>", 5},
    {"ZADD <sorted_set> +NX|xx|GT|lt|CH|CH|incr <score> <member> ?<score>,<member>", 4},
    {"ZINCRBY <sorted_set> <score> <member>", 2},
    {"ZREM|ZMSCORE <sorted_set> +<member>", 2},
    {"ZSCORE|ZRANK|ZREVRANK <sorted_set> <member>", 3},
    {"ZRANK|ZREVRANK <sorted_set> <member> WITHSCORE|withscore|WITHSCORES"},
    {"ZCARD <sorted_set>"},
    {"ZCOUNT|ZREMRANGEBYSCORE <sorted_set> <bound> <bound>", 3},
    {"ZREMRANGEBYRANK <sorted_set> <index> <index>"},
    {"ZRANGE|ZREVRANGE <sorted_set> <index> <index> ?WITHSCORES ?rev|LIMIT,<index>,<index>", 4},
    {"ZRANGE <sorted_set> <bound> <bound> ?rev BYSCORE *WITHSCORES|limit,<index>,<index>", 3},
    {"ZRANGEBYSCORE|ZREVRANGEBYSCORE <sorted_set> <bound> <bound> "
     "*WITHSCORES|withscores|LIMIT,<index>,<index>|limit,<index>,<index>|REV|BYSCORE",
     4},
    {"ZINTER|ZINTERSTORE,<sorted_set> 1 <input> *WEIGHTS,<weight>|WITHSCORES", 2},
    {"ZINTER 2 <input> <input> ?WEIGHTS,<weight>,<weight> ?AGGREGATE,<aggregate> WITHSCORES", 2},
    {"ZINTERSTORE <sorted_set> 2 <input> <input> *weights,<weight>,<weight>|AGGREGATE,<aggregate>"},
    {"ZINTER|ZINTERSTORE,<sorted_set> 3|3|3|0|4|-1|x <input> <input> <input>"},
    {"ZINTER 2 <input> <input> ?WEIGHTS,<weight>,<weight> AGGREGATE COUNT WITHSCORES", 1,
     "ZINTER 1 none AGGREGATE COUNT"},

    {"LPUSH|RPUSH <list> +<member>", 5},
    {"LPOP|RPOP <list> ?<count>", 3},
    {"LINDEX <list> <index>"},
    {"LRANGE <list> <index> <index>", 2},
    {"LREM <list> <index> <member>", 2},
    {"LLEN <list>"},
    {"BLPOP|BRPOP +<list> <timeout>", 2},
});

}  // namespace

std::span<const RequestTemplate> get_request_templates() { return request_templates; }

const std::map<std::string, ArgumentPool, std::less<>>& get_argument_pools() {
  static const StringList keys{"a", "b", "n", "h1", "h2", "s1", "s2", "z1", "z2", "l1", "l2"};
  static const std::string binary("\0\r\n\xff", 4);
  static const std::string max_integer = std::to_string(INT64_MAX);
  static const std::string min_integer = std::to_string(INT64_MIN);
  static const std::map<std::string, ArgumentPool, std::less<>> pools{
      {"key", {keys, keys}},
      {"string", {{"a", "b"}, keys}},
      {"counter", {{"n"}, keys}},
      {"hash", {{"h1", "h2"}, keys}},
      {"set", {{"s1", "s2"}, keys}},
      {"sorted_set", {{"z1", "z2"}, keys}},
      {"input", {{"z1", "z2", "z1", "z2", "s1"}, keys}},
      {"list", {{"l1", "l2"}, keys}},
      {"value", {{"alice", "bob", "10", "", binary}, {"-3", "007", " 1", "1.5", max_integer}}},
      // Redis stores the score -0 as 0, unless a longer member changes the sorted set's encoding.
      {"member", {{"m", "mm", "n", "10", "9", binary}, {"", "\x80", "nx", std::string(64, 'm')}}},
      {"integer",
       {{"1", "1", "-1", "0", "25"},
        {"x", "", "1.0", "01", "+1", "-0", " 1", max_integer, min_integer, max_integer + "0"}}},
      {"index", {{"0", "0", "1", "2", "3", "-1", "-1", "-2", "-9", "99"}, {"x", "", max_integer}}},
      {"count", {{"0", "1", "2", "99"}, {"-1", "x", "01", max_integer}}},
      // Sums and products of these scores have few digits. Where a double needs 17, Redis may
      // print another last digit that parses to the same value.
      {"score",
       {{"0", "1", "1", "2", "3", "-1", "1.5", "-2.25", "1e3", "1800000000123", "+inf", "-inf"},
        {"nan", "x", "", " 1", "1 ", "1e400", "1e-400", "0x10", ".5", "+2", "Infinity", "(1"}}},
      {"bound",
       {{"-inf", "-inf", "+inf", "+inf", "0", "1", "(1", "2", "(3", "-2.25", "(-inf", "(inf"},
        {"nan", "x", "", "(", "((1", "[1", " 1", "1 ", "1e400", "0x2"}}},
      {"weight", {{"1", "0", "2", "-1", "inf"}, {"x", "nan", ""}}},
      {"aggregate", {{"SUM", "min", "MAX"}, {"AVG"}}},
      {"timeout", {{"0.001", "1e-3"}, {"-1", "x", "nan", "inf", "1e100"}}},
      {"pattern", {{"*", "[^z]*", "?1", "a"}, {"none"}}},
      {"type", {{"string", "hash", "set", "zset", "LIST"}, {"stream"}}},
      {"database", {{"0", "0", "0", "0", "1"}, {"16", "-1", "x"}}},
      {"channel", {{"c1", "c2", "other"}, {"", binary}}},
  };
  return pools;
}

}  // namespace holdfast::test
