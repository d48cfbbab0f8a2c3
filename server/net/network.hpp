#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/base/system_clock.hpp"
#include "server/dispatch/server_state.hpp"
#include "server/net/core/worker_queue.hpp"
#include "server/net/tls.hpp"

namespace holdfast {

// The listeners, and the event loops and threads that serve clients.
class Network {
 public:
  struct Options {
    std::vector<std::string> addresses;
    std::optional<std::uint16_t> port;  // 0 selects a free port
    std::optional<std::uint16_t> tls_port;
    Tls* tls = nullptr;  // required with `tls_port`
    std::string socket_path;
    unsigned socket_mode = 0;
    std::size_t threads = 1;
  };

  // Binds and listens immediately, so that a port in use aborts the startup before any file is
  // modified, and clients wait in the listen backlog during recovery.
  Network(const Options& options, const SystemClock& clock);
  ~Network();

  // Throws, with a message that names `option`, if one of `addresses` is not an IP address.
  static bool are_all_loopback(const std::vector<std::string>& addresses, std::string_view option);

  // These return 0 if there is no such listener.
  std::uint16_t port() const;
  std::uint16_t tls_port() const;
  // Returns the listening addresses as a comma-separated list.
  std::string format_addresses() const;

  // The Notifier for the Store and the ConnectionManager for the ServerState. Events that are
  // queued before run() are handled once it starts.
  WorkerQueues& worker_queues();
  // Creates the workers and serves until SIGINT or SIGTERM. Returns with every connection closed.
  void run(ServerState& server);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace holdfast
