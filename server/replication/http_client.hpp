#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "server/replication/etcd.hpp"

namespace holdfast {

// Sends POST requests to one etcd URL at a time, over a persistent connection.
class HttpClient {
 public:
  explicit HttpClient(const EtcdOptions& options);
  ~HttpClient();

  // Returns the response body, regardless of the HTTP status. Throws EtcdError if the request fails
  // or `timeout` elapses.
  std::string post(const std::string& path, std::string body, std::chrono::milliseconds timeout);

  const std::string& url() const;
  void use_next_endpoint();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace holdfast
