#include "bench/scenarios/cluster_grpc.hpp"

#include <array>

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

namespace holdfast::bench {
namespace {

// A protobuf wire type. All other fields that etcd sends are varints.
constexpr unsigned length_delimited = 2;
// A gRPC message begins with a compression flag and a 32-bit length.
constexpr size_t message_prefix_bytes = 5;

std::string encode_varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

uint64_t consume_varint(std::string_view& bytes) {
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  throw_error("malformed varint in etcd's response");
}

std::string_view to_string_view(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

nghttp2_nv make_header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

template <class Status>
Status check_http2(Status status) {
  if (status < 0) throw_error("HTTP/2: {}", nghttp2_strerror(static_cast<int>(status)));
  return status;
}

}  // namespace

std::string encode_field(unsigned tag, uint64_t number) {
  return encode_varint(tag << 3) + encode_varint(number);
}

std::string encode_field(unsigned tag, std::string_view bytes) {
  return (encode_varint(tag << 3 | length_delimited) + encode_varint(bytes.size())).append(bytes);
}

ProtobufField find_field(std::string_view message, unsigned tag) {
  while (!message.empty()) {
    const uint64_t key = consume_varint(message);
    ProtobufField found{consume_varint(message)};
    if ((key & 7) == length_delimited) found.bytes = message.substr(0, found.number);
    if (key >> 3 == tag) return found;
    message.remove_prefix(found.bytes.size());
  }
  return {};
}

struct GrpcCallbacks {
  static GrpcClient::Call& get_call(void* grpc, int32_t stream) {
    return static_cast<GrpcClient*>(grpc)->calls_[stream];
  }

  static ssize_t read_request_body(nghttp2_session* /*session*/, int32_t stream, uint8_t* out,
                                   size_t capacity, uint32_t* flags,
                                   nghttp2_data_source* /*source*/, void* grpc) {
    std::string& unsent = get_call(grpc, stream).unsent;
    const size_t count = unsent.copy(reinterpret_cast<char*>(out), capacity);
    if (unsent.erase(0, count).empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(count);
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                       const uint8_t* name, size_t name_size, const uint8_t* value,
                       size_t value_size, uint8_t /*flags*/, void* grpc) {
    GrpcClient::Call& pending_call = get_call(grpc, frame->hd.stream_id);
    const std::string_view text = to_string_view(value, value_size);
    if (to_string_view(name, name_size) == "grpc-status") pending_call.succeeded = text == "0";
    if (to_string_view(name, name_size) == "grpc-message") pending_call.error = text;
    return 0;
  }

  static int on_data(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t stream,
                     const uint8_t* bytes, size_t size, void* grpc) {
    get_call(grpc, stream).response += to_string_view(bytes, size);
    return 0;
  }

  static int on_close(nghttp2_session* /*session*/, int32_t stream, uint32_t /*error*/,
                      void* grpc) {
    static_cast<GrpcClient*>(grpc)->closed_streams_.push_back(stream);
    return 0;
  }
};

GrpcClient::GrpcClient(int port) : connection_(port) {
  nghttp2_session_callbacks* callbacks = nullptr;
  check_http2(nghttp2_session_callbacks_new(&callbacks));
  nghttp2_session_callbacks_set_on_header_callback(callbacks, GrpcCallbacks::on_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, GrpcCallbacks::on_data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, GrpcCallbacks::on_close);
  const int status = nghttp2_session_client_new(&session_, callbacks, this);
  nghttp2_session_callbacks_del(callbacks);
  check_http2(status);
  // With the default window size, flow control would throttle the responses.
  check_http2(nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, nullptr, 0));
  check_http2(nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, 1 << 30));
}

GrpcClient::~GrpcClient() { nghttp2_session_del(session_); }

void GrpcClient::start(const char* method, std::string_view request, ResponseHandler on_response) {
  const std::array headers{make_header(":method", "POST"),
                           make_header(":scheme", "http"),
                           make_header(":path", method),
                           make_header(":authority", "etcd"),
                           make_header("content-type", "application/grpc"),
                           make_header("te", "trailers")};
  const nghttp2_data_provider body{{}, GrpcCallbacks::read_request_body};
  const int32_t stream = check_http2(
      nghttp2_submit_request(session_, nullptr, headers.data(), headers.size(), &body, nullptr));
  const uint32_t size = htonl(static_cast<uint32_t>(request.size()));
  Call& call = calls_[stream] = {std::move(on_response), std::string(1, '\0')};
  call.unsent.append(reinterpret_cast<const char*>(&size), sizeof size).append(request);
}

void GrpcClient::send() {
  std::string output;
  const uint8_t* bytes = nullptr;
  while (const ssize_t count = check_http2(nghttp2_session_mem_send(session_, &bytes))) {
    output += to_string_view(bytes, static_cast<size_t>(count));
  }
  if (!output.empty()) connection_.send(output);
}

void GrpcClient::receive() {
  const ssize_t count = ::recv(connection_.descriptor(), input_.data(), input_.size(), 0);
  throw_if_interrupted();
  if (check_syscall(count, "read from etcd") == 0) throw_error("etcd closed the connection");
  check_http2(nghttp2_session_mem_recv(session_, input_.data(), static_cast<size_t>(count)));
}

void GrpcClient::run() {
  while (!calls_.empty()) {
    send();
    receive();
    for (const int32_t stream : std::exchange(closed_streams_, {})) {
      const Call call = std::move(calls_.extract(stream).mapped());
      if (!call.succeeded) throw_error("gRPC call to etcd failed: {}", call.error);
      call.on_response(std::string_view(call.response).substr(message_prefix_bytes));
    }
  }
}

std::string GrpcClient::call(const char* method, std::string_view request) {
  std::string response;
  start(method, request, [&](std::string_view bytes) { response = bytes; });
  run();
  return response;
}

}  // namespace holdfast::bench
