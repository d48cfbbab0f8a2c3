#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <sys/epoll.h>

#include "bench/process.hpp"
#include "bench/replies.hpp"
#include "bench/tls.hpp"
#include "protocol/request_writer.hpp"
#include "server/base/file_descriptor.hpp"

namespace holdfast::bench {

// Accepted sockets inherit TCP_NODELAY.
FileDescriptor listen_on_loopback(int port);

class Poller {
 public:
  Poller();
  void add_descriptor(int descriptor, size_t tag) const;
  std::span<const epoll_event> wait(std::chrono::milliseconds timeout);

 private:
  FileDescriptor epoll_;
  std::vector<epoll_event> events_;
};

// The address and connection settings of a local server.
struct Endpoint {
  int port = 0;
  bool tls = false;
  fs::path unix_socket;          // If not empty, used instead of `port`.
  StringList handshake_command;  // Sent first if not empty, such as AUTH or HELLO.
  std::string tls_groups;        // See TlsSession.
};

// A blocking RESP client.
class Connection {
 public:
  explicit Connection(const Endpoint& endpoint);
  explicit Connection(int port) : Connection(Endpoint{port}) {}

  int descriptor() const { return socket_.get(); }
  void send(std::string_view bytes) const;
  void receive();  // Reads once, and throws at the end of the stream.
  std::string receive_until_closed();
  bool has_unread_bytes() const;

  // Consumes the next reply and returns true if it is complete and matches `expected`.
  bool try_consume_reply(std::string_view expected) {
    const size_t length = get_matching_length(unread_input(), expected);
    consumed_bytes_ += length;
    return length > 0;
  }
  // Call this after `try_consume_reply` returns false. It throws if the reply is complete, and
  // therefore does not match `expected`.
  void throw_if_reply_complete(std::string_view expected) const;

  void expect_reply(std::string_view expected);
  void call_and_expect(const StringList& command, std::string_view expected);
  std::string call(const StringList& command);  // Returns the raw reply.

 private:
  std::string_view unread_input() const { return std::string_view(input_).substr(consumed_bytes_); }
  bool read_more();  // Returns false at the end of the stream.

  FileDescriptor socket_;
  std::optional<TlsSession> tls_;
  std::string input_;
  size_t consumed_bytes_ = 0;
};

}  // namespace holdfast::bench
