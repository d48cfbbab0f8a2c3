#pragma once

#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {

// Runs each test once with RESP2 and once with RESP3.
struct RespVersionTest : CommandTest, testing::WithParamInterface<int> {
  RespVersionTest() {
    for (TestClient* client : {&client_a, &client_b}) (*client)("HELLO {}", GetParam());
  }

  TestClient& connect() {
    TestClient& client = server.connect();
    client("HELLO {}", GetParam());
    return client;
  }
  // Sends `request` on a new connection, and expects it to block.
  TestClient& send_blocking_request(std::string_view request) {
    TestClient& client = connect();
    client.send("{}", request);
    EXPECT_EQ(client.try_receive(), std::nullopt) << request;
    return client;
  }
  std::int64_t acquire_lock(std::string_view arguments) {
    return client_a("LOCK {}", arguments).integer();
  }
  Reply get_first_holder(std::string_view key = "k") {
    return client_a("LOCKINFO {}", key).get_field("holders")[0];
  }
  Reply get_waiter_count() { return client_a("LOCKINFO k").get_field("waiters"); }
  // Returns the expected type byte of an aggregate. RESP2 encodes every aggregate as an array.
  static char get_aggregate_type(char resp3_type) { return GetParam() == 3 ? resp3_type : '*'; }

  // Sends the request of each (request, expected reply) pair in order, and compares the reply.
  void expect_replies(std::initializer_list<std::pair<std::string_view, std::string_view>> cases) {
    for (const auto& [request, expected] : cases) {
      EXPECT_EQ(client_a("{}", request), expected) << request;
    }
  }
  // For each (request, fragment) pair, expects an ERR reply that contains the fragment.
  void expect_errors(std::initializer_list<std::pair<std::string, std::string_view>> cases) {
    for (const auto& [request, fragment] : cases) {
      const Reply reply = client_a("{}", request);
      EXPECT_TRUE(reply.is_error_with("ERR", fragment)) << request.substr(0, 80) << ": " << reply;
    }
  }
};

}  // namespace holdfast::test
