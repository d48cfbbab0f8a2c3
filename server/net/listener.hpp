#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include <boost/asio/basic_socket_acceptor.hpp>

#include "server/net/asio.hpp"

namespace holdfast {

// Accepts connections on one address.
class Listener {
 public:
  // Receives ownership of a connected descriptor, its protocol, and the peer's formatted address.
  using AcceptHandler = std::function<void(int, asio::generic::stream_protocol, std::string)>;

  // The constructors throw, with a message for the operator, if they cannot listen. `option` is the
  // command-line option that set `port`.
  Listener(asio::io_context& io, const std::string& address, std::uint16_t port,
           std::string_view option);
  // Listens on the Unix socket `path`, which stop() removes.
  Listener(asio::io_context& io, std::string path, std::filesystem::perms permissions);

  std::uint16_t port() const;
  std::string format_address() const;

  // Each iteration of the event loop accepts at most `max_batch_size` connections.
  void start(AcceptHandler accept_handler, int max_batch_size = 1);
  void stop();

 private:
  void accept_next();
  void pass_to_handler(int descriptor);

  asio::basic_socket_acceptor<asio::generic::stream_protocol, IoExecutor> acceptor_;
  asio::generic::stream_protocol::endpoint peer_endpoint_;
  std::string path_;  // empty for TCP
  Timer retry_timer_;
  AcceptHandler accept_handler_;
  int max_batch_size_ = 1;
  bool is_failing_ = false;
};

// Throws, with a message that names `option`, if `address` is not an IP address.
bool is_loopback(std::string_view option, const std::string& address);

}  // namespace holdfast
