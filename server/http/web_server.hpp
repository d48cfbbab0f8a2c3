#pragma once

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "server/dispatch/server_state.hpp"
#include "server/net/tls.hpp"

namespace holdfast {

// Serves the metrics, the health checks and the status page, on a dedicated thread.
class WebServer {
 public:
  struct Options {
    std::vector<std::string> addresses;
    std::optional<std::uint16_t> port;  // 0 selects a free port; nullopt disables HTTP
    std::vector<std::string> host_names;
    Tls* tls = nullptr;             // if set, the port accepts both HTTPS and plain HTTP
    bool allows_plaintext = false;  // lifts every restriction on plain HTTP
  };

  // Listens immediately, so that a port in use fails startup before any file is modified.
  explicit WebServer(Options options);
  ~WebServer();

  // Serves until the returned thread is destroyed, which must precede closing the store's log.
  [[nodiscard]] std::jthread start(ServerState& server);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace holdfast
