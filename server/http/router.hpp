#pragma once

#include <variant>

#include "server/http/lease_search.hpp"

namespace holdfast {

// Authenticates, authorizes and routes HTTP requests. It performs no I/O.
class HttpRouter {
 public:
  // For a LoginAttempt, the caller waits for limits::login_delay and then calls finish_login().
  using Response = std::variant<WebResponse, std::unique_ptr<LeaseSearch>, LoginAttempt>;

  HttpRouter(ServerState& server, std::vector<std::string> host_names)
      : server_(server), host_names_(std::move(host_names)) {}

  Response handle_request(const WebRequest& request) const;
  Response finish_login(const WebRequest& request, LoginAttempt attempt) const;

 private:
  Response begin_login(const WebRequest& request) const;
  // `user` is nullptr if the request is not authenticated.
  Response route_request(const WebRequest& request, UserRegistry::UserPtr user) const;
  Response start_search(const WebRequest& request, UserRegistry::UserPtr user) const;

  ServerState& server_;
  std::vector<std::string> host_names_;
};

}  // namespace holdfast
