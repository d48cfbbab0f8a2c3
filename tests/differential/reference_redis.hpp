#pragma once

#include <optional>

#include "tests/support/server_process.hpp"

namespace holdfast::test {

// A connection that also decodes RESP3, which the packaged hiredis does not.
class Resp3Client final : public ClientInterface {
 public:
  explicit Resp3Client(std::uint16_t port) : connection_(port) {}

  void send_bytes(std::string_view bytes) override { connection_.send_bytes(bytes); }
  Reply receive() override;

 private:
  RedisClient connection_;
  std::string input_;
};

// A Redis child process: the redis-server on PATH, or else the binary in Debian's redis-tools.
class ReferenceRedis {
 public:
  ReferenceRedis();

  std::uint16_t port() const { return port_; }
  ClientInterface& client() { return *client_; }

 private:
  TemporaryDirectory directory_;
  std::uint16_t port_ = 0;
  std::optional<Process> process_;
  std::optional<Resp3Client> client_;
};

}  // namespace holdfast::test
