// The limits on the number of connections: --max-clients, and each user's quota.
#pragma once

#include "server/dispatch/client_state.hpp"
#include "server/dispatch/server_state.hpp"

namespace holdfast {

// Accepted sockets that count towards --max-clients, but have no ClientInfo yet.
class EvictableSockets {
 public:
  virtual ~EvictableSockets() = default;

  // Returns no_deadline if there is no socket.
  virtual Instant get_oldest_accept_time() const = 0;
  // Returns false if there is no socket.
  virtual bool evict_oldest() = 0;
};

// Returns whether a new connection may be served. At --max-clients it takes the place of the oldest
// unauthenticated one. It is called on the thread that accepts connections.
bool admit_connection(ServerState& server, EvictableSockets* sockets = nullptr);

// Logs `client` in as `user`, unless that user is at its quota of connections.
Status admit_user(ServerState& server, ClientState& client, UserRegistry::UserPtr user,
                  const PasswordHash& password);

// Logs `client` in as the default user if that needs no password. Otherwise, and at that user's
// quota, it becomes unauthenticated, so that it can still log in as another user.
void admit_anonymous_user(ServerState& server, ClientState& client);

[[gnu::cold]] Failure make_client_quota_error(ServerState& server, std::string_view user_name);

}  // namespace holdfast
