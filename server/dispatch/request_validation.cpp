#include "server/dispatch/request_validation.hpp"

#include <algorithm>
#include <utility>

#include "protocol/text.hpp"
#include "server/base/escape.hpp"

namespace holdfast {
namespace {

[[gnu::cold]] bool matches_first_argument_rule(const User& user, const Request& request) {
  return request.arguments.size() > 1 &&
         std::ranges::any_of(user.first_argument_rules, [&](const FirstArgumentRule& rule) {
           return rule.command_index == request.command->index &&
                  is_keyword(request.arguments[1], rule.argument);
         });
}

bool is_write_only(const Request& request) {
  if (!request.command->has(flag::write_only)) return false;
  // These options make SET return or compare the value.
  return request.command->name != "set" ||
         std::ranges::none_of(request.arguments.subspan(3), [](std::string_view option) {
           return is_keyword(option, "get") || is_keyword(option, "ifeq") ||
                  is_keyword(option, "ifne");
         });
}

[[gnu::cold]] bool has_partial_key_access(const User& user, const Request& request,
                                          std::string_view key, bool is_first_key) {
  const Command& command = *request.command;
  const bool is_written =
      command.has(flag::writes) && (is_first_key || !command.has(flag::writes_first_key));
  return is_written ? is_write_only(request) && user.can_write_key(key) : user.can_read_key(key);
}

}  // namespace

Status validate_request(const Context& context, const Request& request) {
  const Command* command = request.command;
  const ClientState& client = context.client;
  if (command == nullptr) {
    // The other arguments are omitted, because one of them may be a password.
    return fail("unknown command {}", quote_for_message(request.arguments[0]));
  }
  if (!command->subcommands.empty() && request.arguments.size() > 1) {
    return make_subcommand_error(*command, request.arguments[1]);
  }
  if (!command->accepts(request.arguments.size())) return make_arity_error(*command);
  RETURN_IF_ERROR(check_permissions(client, request));
  if (client.multi && command->has(flag::not_in_multi)) {
    return fail("Command not allowed inside a transaction");
  }
  if (client.subscription_count() > 0 && context.reply.protocol() == Protocol::resp2 &&
      !command->has(flag::while_subscribed)) {
    return fail(
        "Can't execute '{}': a subscribed RESP2 connection accepts only (P)SUBSCRIBE, "
        "(P)UNSUBSCRIBE, PING, QUIT and RESET",
        command->name);
  }
  if (!command->has(flag::reads | flag::writes)) return {};
  return check_active_role(context.server().node);
}

Status check_active_role(const NodeStatus& node) {
  const Role role = node.role.load(std::memory_order_acquire);
  if (role == Role::active) return {};
  if (role == Role::unavailable) return make_unconfirmed_error();
  if (const std::optional<Address> active = node.get_active_address()) {
    return fail(ErrorPrefix::readonly, "this node is a standby; the active node is {}:{}",
                active->host, active->port);
  }
  return fail(ErrorPrefix::readonly, "this node is a standby, and no node is currently active");
}

Status check_permissions(const ClientState& client, const Request& request) {
  const Command& command = *request.command;
  const User* user = client.user();
  if (command.has(flag::before_auth)) return {};
  if (user == nullptr) return fail(ErrorPrefix::noauth, "Authentication required.");
  const std::string_view user_name = user->name;
  if (!user->commands.contains(command.index) && !matches_first_argument_rule(*user, request)) {
    return fail(ErrorPrefix::noperm, "User {} has no permissions to run the '{}' command",
                user_name, command.name);
  }
  if (command.name == "publish") return check_channel_permission(*user, request.arguments[1]);
  if (user->has_all_keys) return {};
  for (bool is_first = true; const std::string_view key : find_keys(command, request.arguments)) {
    const bool is_first_key = std::exchange(is_first, false);
    if (user->can_access_key(key) || has_partial_key_access(*user, request, key, is_first_key)) {
      continue;
    }
    return fail(ErrorPrefix::noperm, "User {} has no permissions to access the {} key", user_name,
                quote_for_message(key));
  }
  return {};
}

[[gnu::noinline]] Status check_force_permission(const User& user) {
  if (user.can_force) return {};
  return Failure(Error(
      ErrorPrefix::noperm,
      std::format("User {} has no permissions to force the release of a lease, which needs +@force",
                  user.name),
      true));
}

Status check_forced_purge_permission(const User& user) {
  RETURN_IF_ERROR(check_force_permission(user));
  if (!user.is_flush_denied) return {};
  return fail(ErrorPrefix::noperm,
              "User {} has no permissions to run PURGE with FORCE, because -flushall or -flushdb "
              "denies it; add +purge after that rule",
              user.name);
}

Status check_channel_permission(const User& user, std::string_view channel) {
  if (user.can_access_channel(channel)) return {};
  return make_channel_permission_error(user, channel);
}

Failure make_channel_permission_error(const User& user, std::string_view channel) {
  return fail(ErrorPrefix::noperm, "User {} has no permissions to access the {} channel", user.name,
              quote_for_message(channel));
}

bool can_read_channel(const User& user, std::string_view channel) {
  const std::optional<std::string_view> key = get_channel_key(channel);
  return user.can_access_channel(channel) && (!key || user.can_read_key(*key));
}

bool can_read_publication(const User& user, const Publication& publication) {
  if (user.has_all_channels && user.has_all_keys) return true;
  return can_read_channel(user, publication.channel) &&
         (!publication.channel.starts_with(keyevent_channel_prefix) ||
          user.can_read_key(*publication.text));
}

}  // namespace holdfast
