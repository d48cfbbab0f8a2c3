#include "server/dispatch/admission.hpp"

#include <tuple>
#include <utility>

#include "server/base/escape.hpp"

namespace holdfast {
namespace {

// `user` is nullptr for an unauthenticated client, which always succeeds.
bool try_set_user(ServerState& server, ClientState& client, UserRegistry::UserPtr user,
                  const PasswordHash& password) {
  AccountTable& accounts = server.store.accounts();
  UserAccount* account = nullptr;
  if (user != nullptr && accounts.has_quota(user->name)) {
    account = accounts.find_or_insert(user->name);
    if (account == nullptr) return false;
  }
  if (!server.client_registry.set_login(*client.info, user != nullptr, account)) return false;
  client.is_over_client_quota = false;
  client.memory_account = account != nullptr && account->quota.memory_bytes ? account : nullptr;
  client.set_user(std::move(user), password);
  return true;
}

}  // namespace

bool admit_connection(ServerState& server, EvictableSockets* sockets) {
  const std::size_t client_count = server.client_count;
  if (client_count < server.settings.max_clients) return true;
  if (client_count >= server.settings.max_clients + limits::max_pending_evictions) return false;
  const std::optional<ClientId> evicted_id = server.client_registry.evict_unauthenticated(
      sockets != nullptr ? sockets->get_oldest_accept_time() : no_deadline);
  if (evicted_id) {
    server.connections.wake_client(*evicted_id);
  } else if (sockets == nullptr || !sockets->evict_oldest()) {
    return false;
  }
  server.connections_evicted.add();
  return true;
}

Status admit_user(ServerState& server, ClientState& client, UserRegistry::UserPtr user,
                  const PasswordHash& password) {
  const std::string name = user->name;
  if (try_set_user(server, client, std::move(user), password)) return {};
  // Otherwise the connection would stay, as the default user if that needs no password, and could
  // not be evicted at --max-clients.
  if (client.user() != nullptr) client.has_quit = true;
  return make_client_quota_error(server, name);
}

void admit_anonymous_user(ServerState& server, ClientState& client) {
  if (try_set_user(server, client, server.users.get_anonymous_user(), {})) return;
  std::ignore = try_set_user(server, client, nullptr, {});
  client.is_over_client_quota = true;
}

Failure make_client_quota_error(ServerState& server, std::string_view user_name) {
  UserAccount* const account = server.store.accounts().find_or_insert(user_name);
  if (account == nullptr) {
    return fail(
        "max number of clients reached: --user-quota already applies to the limit of {} users",
        limits::max_user_accounts);
  }
  ++account->client_refusals;
  return fail("max number of clients reached: user {} has --user-quota clients={}",
              quote_for_message(user_name), account->quota.client_count.value_or(0));
}

}  // namespace holdfast
