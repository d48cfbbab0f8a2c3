#pragma once

#include <future>

#include "bench/load_generator.hpp"

namespace holdfast::bench {

struct HttpResource {
  std::string name;
  std::string path;
  std::string expected;  // A substring of the body.
};

struct HttpTarget {
  int port;
  std::string credentials;  // "user:password", or empty for no authentication.
};

// Fetches `resources` in order on a background thread, immediately and then every `period`.
class HttpPoller {
 public:
  HttpPoller(HttpTarget server, std::vector<HttpResource> resources, Seconds period);

  // Stops polling and returns the latencies of each resource. Throws if any response was
  // unexpected.
  std::vector<Latencies> finish();

 private:
  std::future<std::vector<Latencies>> result_;
  // Declared last so that it is destroyed first, which stops the thread that `result_` waits for.
  std::promise<void> stop_;
};

}  // namespace holdfast::bench
