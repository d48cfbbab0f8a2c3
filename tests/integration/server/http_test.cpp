#include <csignal>
#include <thread>

#include <gmock/gmock.h>

#include "server/base/limits.hpp"
#include "tests/support/server_process.hpp"

namespace holdfast::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class HttpServerTest : public testing::Test {
 protected:
  HttpServerTest() {
    const std::string output = server.process().read_output();
    constexpr std::string_view url_prefix = "http://127.0.0.1:";
    port = static_cast<std::uint16_t>(
        std::stoi(output.substr(output.find(url_prefix) + url_prefix.size())));
  }

  std::string send_raw_request(const std::string& bytes) const {
    RedisClient connection(port);
    connection.send_bytes(bytes);
    return connection.read_to_end();
  }
  std::string send_get(const std::string& target) const {
    return send_raw_request("GET " + target + " HTTP/1.0\r\n\r\n");
  }

  ServerProcess server{{"--http-port", "0", "--threads", "2"}};
  std::uint16_t port = 0;
};

TEST_F(HttpServerTest, ReadsKeyspaceDuringConcurrentWrites) {
  ASSERT_GT(server.connect()("LOCK stable a EX 600").integer(), 0);
  const std::jthread load_thread([&](const std::stop_token& stop) {
    RedisClient client = server.connect();
    for (int i = 0; !stop.stop_requested(); ++i) {
      client("LOCK churn:{} a PX 2 LABEL short", i % 50);
      client("LOCK stable b BLOCK 1");
    }
  });
  for (int i = 0; i < 10; ++i) {
    EXPECT_THAT(send_get("/api/leases?q=STABLE"), HasSubstr(R"("matches":1,"complete":true)"));
    EXPECT_THAT(send_get("/api/state"), HasSubstr(R"("role":"active")"));
    EXPECT_THAT(send_get("/metrics"), HasSubstr("\nholdfast_wait_seconds_count "));
  }
}

TEST_F(HttpServerTest, CompletesConcurrentSearches) {
  ASSERT_GT(server.connect()("LOCK stable a EX 600").integer(), 0);
  std::vector<RedisClient> connections;
  while (connections.size() < 16) {
    connections.emplace_back(port).send_bytes("GET /api/leases?q=stable HTTP/1.0\r\n\r\n");
  }
  for (const RedisClient& connection : connections) {
    EXPECT_THAT(connection.read_to_end(), HasSubstr(R"("matches":1,"complete":true)"));
  }
}

TEST_F(HttpServerTest, RespondsToPipelinedRequestsInOrder) {
  EXPECT_THAT(send_raw_request("HEAD /healthz HTTP/1.1\r\n\r\nGET /api/leases HTTP/1.1\r\n\r\n"
                               "GET /readyz HTTP/1.0\r\n\r\n"),
              testing::MatchesRegex(".*\r\n\r\nHTTP/1.1 200.*\"matches\":0.*\r\n\r\nactive\n"));
}

TEST_F(HttpServerTest, RejectsMalformedAndOversizedRequests) {
  EXPECT_THAT(send_raw_request("*1\r\n$4\r\nPING\r\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(send_get("/" + std::string(2 * limits::max_http_header_bytes, 'x')),
              StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(send_get("/api/leases?q=" + std::string(limits::max_search_bytes + 1, 'x')),
              HasSubstr("Parameter q must be at most"));
}

TEST_F(HttpServerTest, EvictsLeastRecentlyUsedConnectionAndStopsWithOthersOpen) {
  std::vector<RedisClient> idle_connections;
  idle_connections.reserve(limits::max_http_connections);
  while (idle_connections.size() < limits::max_http_connections)
    idle_connections.emplace_back(port);
  const auto start_time = std::chrono::steady_clock::now();
  EXPECT_THAT(send_get("/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(idle_connections.front().read_to_end(), "");
  EXPECT_LT(std::chrono::steady_clock::now() - start_time, limits::http_timeout / 2);
  EXPECT_EQ(server.stop(SIGTERM), 0);
}

}  // namespace
}  // namespace holdfast::test
