#include "bench/scenarios/matrix_object_jobs.hpp"

namespace holdfast::bench {
namespace {

// The patterns match both RESP2 and RESP3.
constexpr const char* reply_two = ":2\r\n";
constexpr const char* reply_a = "$1\r\na\r\n";
constexpr const char* reply_a_b = "<any>2\r\n$1\r\na\r\n$1\r\nb\r\n";
constexpr const char* reply_b_a = "*2\r\n$1\r\nb\r\n$1\r\na\r\n";
constexpr const char* reply_score = "<any>1.5\r\n";

Steps make_object_reads(const StepBuilder& build) {
  return {
      build("TYPE H", "+hash\r\n"),
      build("HGET H a", "$1\r\n1\r\n"),
      build("HMGET H a b", "*2\r\n$1\r\n1\r\n$1\r\n2\r\n"),
      build("HEXISTS H a", reply_one),
      build("HLEN H", reply_two),
      build("HKEYS H", reply_a_b),
      build("HVALS H", "*2\r\n$1\r\n1\r\n$1\r\n2\r\n"),
      build("HGETALL H", "<any>a\r\n$1\r\n1\r\n$1\r\nb\r\n$1\r\n2\r\n"),
      build("SISMEMBER S a", reply_one),
      build("SMISMEMBER S a c", "*2\r\n:1\r\n:0\r\n"),
      build("SCARD S", reply_two),
      build("SMEMBERS S", reply_a_b),
      build("ZSCORE Z a", reply_score),
      build("ZMSCORE Z a b", "*2\r\n<any>1.5\r\n<any>2.5\r\n"),
      build("ZCARD Z", reply_two),
      build("ZCOUNT Z 0 2", reply_one),
      build("ZRANK Z b", reply_one),
      build("ZREVRANK Z a", reply_one),
      build("ZRANGE Z 0 -1", reply_a_b),
      build("ZREVRANGE Z 0 -1", reply_b_a),
      build("ZRANGEBYSCORE Z -inf +inf", reply_a_b),
      build("ZREVRANGEBYSCORE Z +inf -inf", reply_b_a),
      build("ZINTER 2 Z S", reply_a_b),
      build("LINDEX L 0", reply_a),
      build("LRANGE L 0 -1", reply_a_b),
      build("LLEN L", reply_two),
  };
}

// In each row, the first step creates the transient key and the last deletes it.
std::vector<Steps> make_object_writes(const StepBuilder& build) {
  const Step hdel = build("HDEL N O", reply_one);
  const Step zadd = build("ZADD N 1.5 O", reply_one);
  const Step lpush = build("LPUSH N a", reply_one);
  const Step rpush = build("RPUSH N a", reply_one);
  const std::string blocking_pop_reply = std::string("*2\r\n<any>") + reply_a;
  return {
      {build("HSET N O 1", reply_one), hdel},
      {build("HMSET N O 1", reply_ok), hdel},
      {build("HSETNX N O 1", reply_one), hdel},
      {build("HINCRBY N O 1", reply_one), hdel},
      {build("SADD N O", reply_one), build("SREM N O", reply_one)},
      {zadd, build("ZREMRANGEBYSCORE N -inf 2", reply_one)},
      {zadd, build("ZREMRANGEBYRANK N 0 0", reply_one)},
      {build("ZINCRBY N 1.5 O", reply_score), build("ZREM N O", reply_one)},
      {build("ZINTERSTORE N 2 Z S", reply_two), build("DEL N", reply_one)},
      {lpush, build("RPOP N", reply_a)},
      {rpush, build("LPOP N", reply_a)},
      {rpush, build("LREM N 0 a", reply_one)},
      {lpush, build("BRPOP N 1", blocking_pop_reply)},
      {rpush, build("BLPOP N 1", blocking_pop_reply)},
  };
}

}  // namespace

Steps make_persistent_objects(const StepBuilder& build) {
  return {build("HSET H a 1 b 2", reply_two), build("SADD S a b", reply_two),
          build("ZADD Z 1.5 a 2.5 b", reply_two), build("RPUSH L a b", reply_two)};
}

std::vector<MatrixJob> make_object_jobs(const StepBuilder& build) {
  std::vector<MatrixJob> jobs;
  for (const Step& step : make_object_reads(build)) jobs.push_back({{step}});
  for (const Steps& steps : make_object_writes(build)) {
    jobs.push_back({steps, {}, ExecutionMode::script, "synced"});
  }
  return jobs;
}

}  // namespace holdfast::bench
