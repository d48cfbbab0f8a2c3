#include "bench/baseline_server.hpp"

#include <algorithm>

#include <sys/socket.h>
#include <unistd.h>

#include "bench/connection.hpp"

namespace holdfast::bench {

void run_baseline_server(int port) {
  std::string input(65536, '\0');
  std::string replies;
  for (size_t i = 0; i < input.size(); ++i) replies += reply_one;

  const FileDescriptor listener = listen_on_loopback(port);
  Poller poller;
  poller.add_descriptor(listener.get(), listener.get());
  for (;;) {
    for (const epoll_event& event : poller.wait(reply_timeout)) {
      const int socket = static_cast<int>(event.data.u64);
      if (socket == listener.get()) {
        const int client = check_syscall(accept(socket, nullptr, nullptr), "accept a connection");
        poller.add_descriptor(client, client);
      } else if (const ssize_t size = recv(socket, input.data(), input.size(), 0); size > 0) {
        // Each request begins with an asterisk, and the benchmark's arguments contain none.
        const size_t request_count = std::ranges::count(std::span(input).first(size), '*');
        send(socket, replies.data(), request_count * reply_one.size(), MSG_NOSIGNAL);
      } else {
        close(socket);
      }
    }
  }
}

}  // namespace holdfast::bench
