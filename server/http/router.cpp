#include "server/http/router.hpp"

#include <format>

#include "server/base/escape.hpp"
#include "server/base/limits.hpp"
#include "server/http/metrics.hpp"
#include "server/http/page.hpp"
#include "server/http/request_parsing.hpp"

namespace holdfast {
namespace {

std::string_view get_path(const WebRequest& request) {
  return request.target.substr(0, request.target.find('?'));
}

// Returns a 403 response unless `user` may run `command`.
std::optional<WebResponse> check_permission(const CommandRegistry& commands,
                                            std::string_view command, const User& user) {
  if (user.commands.contains(commands.find_by_name(command)->index)) return std::nullopt;
  return WebResponse{403, std::format("User {} has no permission to run {}.\n",
                                      quote_for_message(user.name), command)};
}

// Returns a 403 response if the request's connection may not carry it. A 401 would make the client
// send its password unencrypted.
std::optional<WebResponse> check_transport(const WebRequest& request, const UserRegistry& users) {
  if (request.transport_policy == TransportPolicy::probes_only) {
    return WebResponse{403,
                       "This port serves only /healthz and /readyz without TLS. Use https://, or "
                       "start the server with --http-allow-plaintext.\n"};
  }
  if (request.transport_policy == TransportPolicy::anonymous_only &&
      (!request.authorization.empty() || users.get_anonymous_user() == nullptr)) {
    return WebResponse{403,
                       "This port accepts no password without TLS on a non-loopback address. Start "
                       "the server with --tls-port, with --http-bind 127.0.0.1, or with "
                       "--http-allow-plaintext if the network is trusted.\n"};
  }
  return std::nullopt;
}

WebResponse report_statistics(const ServerState& server, bool as_json) {
  Transaction transaction(server.store);
  StatisticsSnapshot snapshot(server, transaction);
  WebResponse response = as_json ? WebResponse{200, format_state_json(snapshot), json_content_type}
                                 : WebResponse{200, format_metrics(snapshot),
                                               "text/plain; version=0.0.4; charset=utf-8"};
  // The response waits for no commit, because statistics matter most when the log is stalled.
  if (snapshot.role == Role::active) server.store.flush();
  return response;
}

}  // namespace

HttpRouter::Response HttpRouter::handle_request(const WebRequest& request) const {
  if (!is_allowed_host(request.host, host_names_)) {
    return WebResponse{421, std::format("Host {} is not allowed. Use the server's IP address, or "
                                        "add the host name to --http-host.\n",
                                        quote_for_message(request.host))};
  }
  if (request.method != "GET" && request.method != "HEAD") {
    return WebResponse{405, "Method not allowed. Use GET or HEAD.\n"};
  }

  const std::string_view path = get_path(request);
  if (path == "/healthz") return WebResponse{200, "ok\n"};
  if (path == "/readyz") {
    // The server is ready during a grace period, because holders must renew their leases then.
    const Role role = server_.node.role;
    return WebResponse{role == Role::active ? 200U : 503U,
                       std::format("{}\n", get_role_name(role))};
  }

  if (auto error_response = check_transport(request, server_.users)) return *error_response;
  return request.authorization.empty() ? route_request(request, server_.users.get_anonymous_user())
                                       : begin_login(request);
}

HttpRouter::Response HttpRouter::begin_login(const WebRequest& request) const {
  const std::optional<BasicCredentials> credentials =
      parse_basic_credentials(request.authorization);
  if (!credentials) return route_request(request, nullptr);
  LoginAttempt attempt{std::string(credentials->user.empty() ? default_user : credentials->user),
                       hash_password(credentials->password), std::string(request.peer_address)};
  UserRegistry::UserPtr user =
      server_.authenticator.begin_login(attempt, server_.store.clock().now());
  if (user == nullptr) return attempt;
  return route_request(request, std::move(user));
}

HttpRouter::Response HttpRouter::finish_login(const WebRequest& request,
                                              LoginAttempt attempt) const {
  return route_request(request,
                       server_.authenticator.finish_login(attempt, server_.store.clock().now()));
}

HttpRouter::Response HttpRouter::route_request(const WebRequest& request,
                                               UserRegistry::UserPtr user) const {
  if (user == nullptr) {
    return WebResponse{
        .status = 401,
        .body = "Authentication required. With --requirepass, the user name is 'default'.\n",
        .closes_connection = !request.authorization.empty()};
  }
  const std::string_view path = get_path(request);
  if (path == "/api/leases") return start_search(request, std::move(user));
  if (path == "/metrics" || path == "/api/state") {
    if (auto error_response = check_permission(server_.commands, "INFO", *user))
      return *error_response;
    return report_statistics(server_, path == "/api/state");
  }
  for (const PageFile& file : get_page_files()) {
    if (file.path == path) return WebResponse{200, std::string(file.content), file.content_type};
  }
  return WebResponse{404, "Not found. Try /, /metrics, /healthz or /readyz.\n"};
}

HttpRouter::Response HttpRouter::start_search(const WebRequest& request,
                                              UserRegistry::UserPtr user) const {
  if (auto error_response = check_permission(server_.commands, "LOCKS", *user))
    return *error_response;
  std::optional<std::string> query = get_query_parameter(request.target, "q");
  if (!query) return WebResponse{400, "Parameter q has a % without two hexadecimal digits.\n"};
  if (query->size() > limits::max_search_bytes) {
    return WebResponse{
        400, std::format("Parameter q must be at most {} bytes.\n", limits::max_search_bytes)};
  }
  return std::make_unique<LeaseSearch>(server_, std::move(user), std::move(*query));
}

}  // namespace holdfast
