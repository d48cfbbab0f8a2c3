#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "bench/connection.hpp"

struct nghttp2_session;

// The subset of gRPC and protocol buffers that etcd's native API requires.
namespace holdfast::bench {

std::string encode_field(unsigned tag, uint64_t number);
std::string encode_field(unsigned tag, std::string_view bytes);

// An absent field has `number` 0 and empty `bytes`.
struct ProtobufField {
  uint64_t number = 0;
  std::string_view bytes;
};
ProtobufField find_field(std::string_view message, unsigned tag);

// Multiplexes concurrent calls on one HTTP/2 connection. A failed call throws.
class GrpcClient {
 public:
  using ResponseHandler = std::function<void(std::string_view response)>;

  explicit GrpcClient(int port);
  GrpcClient(const GrpcClient&) = delete;
  GrpcClient& operator=(const GrpcClient&) = delete;
  ~GrpcClient();

  void start(const char* method, std::string_view request, ResponseHandler on_response);
  // Runs until all calls have completed, including those that a response handler starts.
  void run();
  std::string call(const char* method, std::string_view request);

 private:
  friend struct GrpcCallbacks;
  struct Call {
    ResponseHandler on_response;
    std::string unsent;
    std::string response;
    std::string error;
    bool succeeded = false;
  };

  void send();
  void receive();

  Connection connection_;
  nghttp2_session* session_ = nullptr;
  std::unordered_map<int32_t, Call> calls_;
  std::vector<int32_t> closed_streams_;
  std::vector<uint8_t> input_ = std::vector<uint8_t>(1 << 16);
};

}  // namespace holdfast::bench
