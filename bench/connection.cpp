#include "bench/connection.hpp"

#include <array>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace holdfast::bench {
namespace {

template <class Value>
void set_socket_option(const FileDescriptor& socket, int level, int name, const Value& value) {
  check_syscall(setsockopt(socket.get(), level, name, &value, sizeof value), "set a socket option");
}

FileDescriptor open_loopback_socket(int port, decltype(&connect) connect_or_bind) {
  FileDescriptor socket(
      check_syscall(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket"));
  set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  check_syscall(
      connect_or_bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
      "connect or bind on loopback");
  return socket;
}

FileDescriptor connect_to(const Endpoint& endpoint) {
  if (endpoint.unix_socket.empty()) return open_loopback_socket(endpoint.port, connect);
  FileDescriptor socket(
      check_syscall(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket"));
  sockaddr_un address{AF_UNIX};
  endpoint.unix_socket.native().copy(address.sun_path, sizeof address.sun_path - 1);
  check_syscall(connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                "connect to a Unix socket");
  return socket;
}

}  // namespace

FileDescriptor listen_on_loopback(int port) {
  FileDescriptor listener = open_loopback_socket(port, bind);
  check_syscall(listen(listener.get(), SOMAXCONN), "listen");
  return listener;
}

Poller::Poller()
    : epoll_(check_syscall(epoll_create1(EPOLL_CLOEXEC), "create an epoll instance")),
      events_(128) {}

void Poller::add_descriptor(int descriptor, size_t tag) const {
  epoll_event event{EPOLLIN, {.u64 = tag}};
  check_syscall(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event),
                "add a descriptor to epoll");
}

std::span<const epoll_event> Poller::wait(std::chrono::milliseconds timeout) {
  const int count = epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()),
                               static_cast<int>(timeout.count()));
  return std::span(events_).first(check_syscall(count, "wait for epoll events"));
}

Connection::Connection(const Endpoint& endpoint) : socket_(connect_to(endpoint)) {
  set_socket_option(socket_, SOL_SOCKET, SO_RCVTIMEO, timeval{reply_timeout.count(), 0});
  // Close with a TCP reset. Otherwise the scenarios that reconnect exhaust the ephemeral ports with
  // sockets in TIME_WAIT.
  set_socket_option(socket_, SOL_SOCKET, SO_LINGER, linger{1, 0});
  if (endpoint.tls) tls_.emplace(descriptor(), endpoint.tls_groups);
  if (endpoint.handshake_command.empty()) return;
  const std::string reply = call(endpoint.handshake_command);
  if (reply.starts_with('-')) {
    throw_error("handshake command {} failed with {:?}", endpoint.handshake_command[0], reply);
  }
}

void Connection::send(std::string_view bytes) const {
  if (tls_) return tls_->write(bytes);
  while (!bytes.empty()) {
    bytes.remove_prefix(
        check_syscall(::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "send"));
  }
}

bool Connection::read_more() {
  throw_if_interrupted();
  input_.erase(0, std::exchange(consumed_bytes_, 0));
  std::array<char, 16384> bytes;
  do {
    const size_t count =
        tls_ ? tls_->read(bytes)
             : check_syscall(recv(descriptor(), bytes.data(), bytes.size(), 0), "receive");
    if (count == 0) return false;
    input_.append(bytes.data(), count);
  } while (tls_ && tls_->has_buffered_bytes());  // epoll does not report those bytes.
  return true;
}

void Connection::receive() {
  if (!read_more()) throw_error("the server closed the connection");
}

std::string Connection::receive_until_closed() {
  while (read_more()) {
  }
  return std::exchange(input_, {});
}

bool Connection::has_unread_bytes() const {
  char byte = 0;
  return !unread_input().empty() || recv(descriptor(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

void Connection::throw_if_reply_complete(std::string_view expected) const {
  if (const size_t length = get_reply_length(unread_input())) {
    throw_error("expected {:?}, got {:?}", expected,
                unread_input().substr(0, std::min<size_t>(length, 400)));
  }
}

void Connection::expect_reply(std::string_view expected) {
  while (!try_consume_reply(expected)) {
    throw_if_reply_complete(expected);
    receive();
  }
}

void Connection::call_and_expect(const StringList& command, std::string_view expected) {
  send(encode_request(command));
  expect_reply(expected);
}

std::string Connection::call(const StringList& command) {
  send(encode_request(command));
  while (get_reply_length(unread_input()) == 0) receive();
  std::string reply(unread_input().substr(0, get_reply_length(unread_input())));
  consumed_bytes_ += reply.size();
  return reply;
}

}  // namespace holdfast::bench
