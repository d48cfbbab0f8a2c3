#include "bench/http_poller.hpp"

#include "server/base/base64.hpp"

namespace holdfast::bench {
namespace {

std::string make_authorization_header(const std::string& credentials) {
  if (credentials.empty()) return "";
  return std::format("Authorization: Basic {}\r\n", encode_base64(credentials));
}

Seconds fetch_resource(const HttpTarget& server, const HttpResource& resource) {
  const auto start_time = Clock::now();
  Connection connection(server.port);
  connection.send(std::format("GET {} HTTP/1.1\r\nHost: 127.0.0.1\r\n{}Connection: close\r\n\r\n",
                              resource.path, make_authorization_header(server.credentials)));
  const std::string response = connection.receive_until_closed();
  if (!response.starts_with("HTTP/1.1 200") || !response.contains(resource.expected)) {
    throw_error("GET {}: expected status 200 and {:?}, got {:?}", resource.path, resource.expected,
                response.substr(0, 800));
  }
  return Clock::now() - start_time;
}

std::vector<Latencies> poll_until_stopped(const std::future<void>& stop, const HttpTarget& server,
                                          const std::vector<HttpResource>& resources,
                                          Seconds period) {
  std::vector<Latencies> latencies(resources.size());
  do {
    for (size_t i = 0; i < resources.size(); ++i) {
      latencies[i].add(fetch_resource(server, resources[i]));
    }
  } while (stop.wait_for(period) == std::future_status::timeout);
  return latencies;
}

}  // namespace

HttpPoller::HttpPoller(HttpTarget server, std::vector<HttpResource> resources, Seconds period) {
  result_ = std::async(std::launch::async, poll_until_stopped, stop_.get_future(),
                       std::move(server), std::move(resources), period);
}

std::vector<Latencies> HttpPoller::finish() {
  stop_.set_value();
  return result_.get();
}

}  // namespace holdfast::bench
