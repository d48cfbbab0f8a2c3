#pragma once

#include <tuple>

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

namespace holdfast {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

// A concrete executor type avoids the cost of any_io_executor in every operation.
using IoExecutor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::generic::stream_protocol, IoExecutor>;
using Timer = asio::basic_waitable_timer<std::chrono::steady_clock,
                                         asio::wait_traits<std::chrono::steady_clock>, IoExecutor>;

// These ignore errors, which mean only that the peer has already disconnected.
inline void shutdown_socket(Socket& socket) {
  ErrorCode ignored;
  std::ignore = socket.shutdown(Socket::shutdown_send, ignored);
}

inline void close_socket(Socket& socket) {
  ErrorCode ignored;
  std::ignore = socket.close(ignored);
}

}  // namespace holdfast
