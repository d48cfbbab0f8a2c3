#include "server/net/listener.hpp"

#include <cstring>
#include <format>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include "server/base/logging.hpp"

namespace holdfast {
namespace {

using asio::ip::tcp;

tcp::endpoint to_tcp_endpoint(const asio::generic::stream_protocol::endpoint& generic) {
  tcp::endpoint endpoint;
  std::memcpy(endpoint.data(), generic.data(), generic.size());
  return endpoint;
}

std::string format_endpoint(const tcp::endpoint& endpoint) {
  const std::string host = endpoint.address().to_string();
  return std::format("{}:{}", endpoint.address().is_v6() ? "[" + host + "]" : host,
                     endpoint.port());
}

// Accepted sockets inherit these options. Keepalive detects a dead peer after about 90 s.
void set_tcp_options(int descriptor) {
  const auto set_option = [descriptor](int level, int name, int value) {
    ::setsockopt(descriptor, level, name, &value, sizeof value);
  };
  set_option(IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

asio::ip::address parse_ip(std::string_view option, const std::string& text) {
  ErrorCode error;
  asio::ip::address address = asio::ip::make_address(text, error);
  if (!error) return address;
  throw std::runtime_error(
      std::format("{} takes an IP address such as 127.0.0.1 or ::1, not '{}'", option, text));
}

// Whether `endpoint` is a socket file with no listener, such as one left by a crash.
bool is_stale_socket(asio::io_context& io, const asio::local::stream_protocol::endpoint& endpoint) {
  struct stat status{};
  if (::lstat(endpoint.path().c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  Socket probe(io.get_executor(), asio::generic::stream_protocol(endpoint.protocol()));
  // A blocking connect() would hang if the listener's backlog is full.
  probe.native_non_blocking(true);
  return ::connect(probe.native_handle(), endpoint.data(),
                   static_cast<socklen_t>(endpoint.size())) != 0 &&
         errno == ECONNREFUSED;
}

}  // namespace

bool is_loopback(std::string_view option, const std::string& address) {
  return parse_ip(option, address).is_loopback();
}

Listener::Listener(asio::io_context& io, const std::string& address, std::uint16_t port,
                   std::string_view option)
    : acceptor_(io.get_executor()), retry_timer_(io.get_executor()) {
  const tcp::endpoint endpoint(parse_ip("--bind", address), port);
  try {
    acceptor_.open(endpoint.protocol());
    acceptor_.set_option(asio::socket_base::reuse_address(true));
    if (endpoint.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(true));
    set_tcp_options(acceptor_.native_handle());
    acceptor_.bind(endpoint);
    acceptor_.listen();
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(std::format("cannot listen on {}: {}; choose another {} or address",
                                         format_endpoint(endpoint), error.code().message(),
                                         option));
  }
}

Listener::Listener(asio::io_context& io, std::string path, std::filesystem::perms permissions)
    : acceptor_(io.get_executor()), path_(std::move(path)), retry_timer_(io.get_executor()) {
  try {
    const asio::local::stream_protocol::endpoint endpoint(path_);
    if (is_stale_socket(io, endpoint)) ::unlink(path_.c_str());
    acceptor_.open(endpoint.protocol());
    acceptor_.bind(endpoint);
    // No client can connect before listen(), so the permissions apply to every connection.
    std::filesystem::permissions(path_, permissions);
    acceptor_.listen();
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(std::format("cannot listen on {}: {}; choose another --unixsocket",
                                         path_, error.code().message()));
  }
}

std::uint16_t Listener::port() const { return to_tcp_endpoint(acceptor_.local_endpoint()).port(); }

std::string Listener::format_address() const {
  return path_.empty() ? format_endpoint(to_tcp_endpoint(acceptor_.local_endpoint())) : path_;
}

void Listener::start(AcceptHandler accept_handler, int max_batch_size) {
  accept_handler_ = std::move(accept_handler);
  max_batch_size_ = max_batch_size;
  acceptor_.non_blocking(true);
  accept_next();
}

void Listener::stop() {
  // Unlink before closing: while this socket listens, no other server can have rebound the path.
  if (!path_.empty()) ::unlink(path_.c_str());
  acceptor_.close();
  retry_timer_.cancel();
}

void Listener::pass_to_handler(int descriptor) {
  accept_handler_(descriptor, peer_endpoint_.protocol(),
                  path_.empty() ? format_endpoint(to_tcp_endpoint(peer_endpoint_)) : path_ + ":0");
}

void Listener::accept_next() {
  acceptor_.async_accept(peer_endpoint_, [this](ErrorCode error, auto socket) {
    if (!acceptor_.is_open()) return;
    if (!error) {
      is_failing_ = false;
      pass_to_handler(socket.release());
      for (int count = 1; count < max_batch_size_; ++count) {
        auto next_socket = acceptor_.accept(peer_endpoint_, error);
        if (error) break;
        pass_to_handler(next_socket.release());
      }
      return accept_next();
    }
    // The usual cause is descriptor exhaustion. The connection stays in the backlog, so an
    // immediate retry would busy-loop.
    if (!std::exchange(is_failing_, true)) {
      logging::warn("cannot accept connections: {}; retrying", error.message());
    }
    retry_timer_.expires_after(std::chrono::milliseconds(50));
    retry_timer_.async_wait([this](ErrorCode cancelled) {
      if (!cancelled) accept_next();
    });
  });
}

}  // namespace holdfast
