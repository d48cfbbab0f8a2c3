#pragma once

#include "server/dispatch/call.hpp"

// Checks of whether a client may run a request.
namespace holdfast {

// Checks everything that is known before a request runs or is queued: its name and arity, the
// connection's state, the user's permissions and the node's role.
Status validate_request(const Context& context, const Request& request);
Status check_active_role(const NodeStatus& node);

// Checks the user's permissions for the command, its keys, and the channel of PUBLISH.
Status check_permissions(const ClientState& client, const Request& request);
Status check_force_permission(const User& user);
Status check_forced_purge_permission(const User& user);

Status check_channel_permission(const User& user, std::string_view channel);
[[gnu::cold]] Failure make_channel_permission_error(const User& user, std::string_view channel);
// A key's channel also requires the permission to read that key.
bool can_read_channel(const User& user, std::string_view channel);
// Also checks the key that is the text of a `__keyevent@` message. `publication` must have a text.
bool can_read_publication(const User& user, const Publication& publication);

}  // namespace holdfast
