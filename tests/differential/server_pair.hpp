#pragma once

#include <deque>
#include <set>

#include <gtest/gtest.h>

#include "tests/differential/reference_redis.hpp"
#include "tests/differential/request_generator.hpp"
#include "tests/support/test_server.hpp"

namespace holdfast::test {

// A connection to each of the two servers.
struct ConnectionPair {
  ConnectionPair(std::uint16_t redis_port, TestServer& server)
      : redis(redis_port), holdfast(server.connect()) {}

  Resp3Client redis;
  TestClient& holdfast;
  std::vector<StringList> queued_requests;  // since MULTI
};

// Holdfast and a real Redis, which receive the same requests.
class ServerPair {
 public:
  explicit ServerPair(Protocol protocol = Protocol::resp2);

  ClientInterface& redis() { return redis_.client(); }
  ConnectionPair& connect();
  // Returns a generator of the requests that this version of Redis supports.
  RequestGenerator make_generator();

  // Sends `request` and compares the replies, and any messages that precede them. If `request` is
  // a script that returns the reply to one command, then `nested_request` is that command.
  testing::AssertionResult compare(ConnectionPair& connection, const StringList& request,
                                   const StringList& nested_request = {});
  // Sends all of `requests` at once, and compares the replies up to the first difference.
  testing::AssertionResult compare_pipeline(ConnectionPair& connection,
                                            const std::vector<StringList>& requests);
  // Compares the replies to a `request` that has been sent already.
  testing::AssertionResult compare_next_replies(ConnectionPair& connection,
                                                const StringList& request,
                                                const StringList& nested_request = {});
  // Compares the type, expiry and contents of `key`, and the key count.
  testing::AssertionResult compare_key(ConnectionPair& connection, const std::string& key);

  // Returns the commands of both servers that compare() has never seen succeed: reply with anything
  // but an error, nil, 0 or an empty aggregate.
  std::vector<const Command*> find_uncovered_commands();

 private:
  Reply receive_from_holdfast(TestClient& client);
  void record_success(const StringList& request, const Reply& reply);

  Protocol protocol_;
  ReferenceRedis redis_;
  std::chrono::sys_seconds start_time_;
  TestServer server_;
  std::deque<ConnectionPair> connections_;
  std::set<const Command*> covered_commands_;
};

}  // namespace holdfast::test
