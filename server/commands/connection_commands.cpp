// The handshake, authentication, and the other commands on the state of one connection.
#include <functional>
#include <utility>

#include "server/base/version.hpp"
#include "server/commands/client_name.hpp"
#include "server/commands/command_table.hpp"
#include "server/commands/login.hpp"
#include "server/commands/subscriptions.hpp"
#include "server/commands/watching.hpp"
#include "server/dispatch/admission.hpp"

namespace holdfast {
namespace {

struct HelloOptions {
  Protocol protocol;
  std::optional<std::string_view> user_name;
  std::string_view password;
  std::optional<std::string_view> client_name;
};

Status parse_hello_options(const Call& call, HelloOptions& options) {
  if (call.arguments.size() > 1) {
    const std::optional<std::int64_t> requested = parse_integer(call.arguments[1]);
    if (!requested) return fail("Protocol version is not an integer or out of range");
    if (*requested != 2 && *requested != 3) {
      return fail(ErrorPrefix::noproto, "unsupported protocol version");
    }
    options.protocol = static_cast<Protocol>(*requested);
  }
  for (ArgumentParser parser = call.make_parser(2); parser.next_option();) {
    if (parser.is("auth")) {
      RETURN_IF_ERROR(parser.take_value(options.user_name.emplace()));
      RETURN_IF_ERROR(parser.take_value(options.password));
    } else if (parser.is("setname")) {
      RETURN_IF_ERROR(parser.take_value(options.client_name.emplace()));
      RETURN_IF_ERROR(check_client_name(*options.client_name));
    } else {
      // The argument is not quoted, because it may be a password.
      return fail("syntax error in HELLO's options");
    }
  }
  return {};
}

void complete_hello(Protocol protocol, const std::optional<std::string>& client_name,
                    const Context& context) {
  if (client_name) context.client.info->set(&ClientInfo::Identity::name, *client_name);
  ReplyWriter& reply = context.reply;
  reply.set_protocol(protocol);
  reply.write_map_header(7);
  reply.write_map_entry("server", "holdfast");
  reply.write_map_entry("version", redis_version);
  reply.write_map_entry("proto", static_cast<std::int64_t>(protocol));
  reply.write_map_entry("id", static_cast<std::int64_t>(context.client.id));
  reply.write_map_entry("mode", "standalone");
  reply.write_map_entry("role", context.server().node.role == Role::active ? "master" : "replica");
  reply.write_bulk_string("modules");
  reply.write_array_header(0);
}

CommandResult handle_hello(Call& call) {
  HelloOptions options{.protocol = call.reply.protocol()};
  RETURN_IF_ERROR(parse_hello_options(call, options));
  // The name is copied, because a delayed login outlives the request.
  auto complete = std::bind_front(complete_hello, options.protocol,
                                  std::optional<std::string>(options.client_name));
  if (options.user_name) {
    return log_in(call, *options.user_name, options.password, std::move(complete));
  }
  if (call.client.is_over_client_quota) return make_client_quota_error(call.server(), default_user);
  if (call.client.user() == nullptr) {
    return fail(ErrorPrefix::noauth,
                "authenticate first, or send HELLO with AUTH username password");
  }
  complete(call);
  return {};
}

CommandResult handle_auth(Call& call) {
  if (call.arguments.size() > 3) return fail("syntax error");
  const bool has_name = call.arguments.size() == 3;
  if (!has_name && call.server().users.get_anonymous_user() != nullptr) {
    return fail("AUTH <password> called without any password configured for the default user");
  }
  return log_in(call, has_name ? call.arguments[1] : default_user, call.arguments.back(),
                [](const Context& context) { context.reply.write_ok(); });
}

CommandResult handle_acl_whoami(Call& call) {
  call.reply.write_bulk_string(call.client.user()->name);
  return {};
}

CommandResult handle_ping(Call& call) {
  if (call.arguments.size() > 2) return make_arity_error(call.command);
  const bool has_message = call.arguments.size() == 2;
  if (call.client.subscription_count() > 0 && call.reply.protocol() == Protocol::resp2 &&
      call.origin != CallOrigin::script) {
    call.reply.write_array_header(2);
    call.reply.write_bulk_string("pong");
    call.reply.write_bulk_string(has_message ? call.arguments[1] : "");
  } else if (has_message) {
    call.reply.write_bulk_string(call.arguments[1]);
  } else {
    call.reply.write_simple_string("PONG");
  }
  return {};
}

CommandResult handle_echo(Call& call) {
  call.reply.write_bulk_string(call.arguments[1]);
  return {};
}

CommandResult handle_quit(Call& call) {
  call.client.has_quit = true;
  call.reply.write_ok();
  return {};
}

CommandResult handle_reset(Call& call) {
  remove_all_subscriptions(call);
  call.client.multi.reset();
  unwatch_all(call);
  call.client.db = 0;
  call.client.info->set(&ClientInfo::Identity::name, "");
  admit_anonymous_user(call.server(), call.client);
  call.reply.set_protocol(Protocol::resp2);
  call.reply.write_simple_string("RESET");
  return {};
}

CommandResult handle_select(Call& call) {
  const std::optional<std::int64_t> db = parse_integer(call.arguments[1]);
  if (!db) return make_integer_error();
  if (*db < 0 || std::cmp_greater_equal(*db, limits::database_count)) {
    return fail("DB index is out of range");
  }
  call.client.db = static_cast<std::uint8_t>(*db);
  call.reply.write_ok();
  return {};
}

constexpr auto connection_rows = std::to_array<Command>({
    {.name = "hello",
     .handler = handle_hello,
     .arity = -1,
     .flags = flag::before_auth,
     .group = Group::connection,
     .syntax = "[protover [AUTH username password] [SETNAME name]]",
     .summary = "Selects the protocol version, and optionally authenticates and names the "
                "connection.",
     .arguments = "protover: 2 for RESP2, or 3 for RESP3.\n"
                  "AUTH, password: The credentials, as for the AUTH command.\n"
                  "SETNAME: The connection's name, as for CLIENT SETNAME.",
     .reply = "A map that describes the server.",
     .example = R"(
> HELLO 3
1# "server" => "holdfast"
2# "version" => "8.4.0"
3# "proto" => (integer) 3
...)"},
    {.name = "auth",
     .handler = handle_auth,
     .arity = -2,
     .flags = flag::before_auth | flag::not_in_multi,
     .group = Group::connection,
     .syntax = "[username] password",
     .summary = "Authenticates the connection.",
     .arguments = "username: A user of the ACL file. The default is `default`.\n"
                  "password: That user's password.",
     .reply = "OK, or a WRONGPASS error after a short delay. Repeated failures close the "
              "connection.",
     .example = R"(
> AUTH default secret
OK)"},
    {.name = "acl",
     .handler = reject_subcommand,
     .arity = -2,
     .group = Group::connection,
     .summary = "A container for the commands on users."},
    {.name = "acl|whoami",
     .handler = handle_acl_whoami,
     .arity = 2,
     .group = Group::connection,
     .summary = "Returns the user as which this connection is authenticated.",
     .reply = "The user's name.",
     .example = R"(
> ACL WHOAMI
"default")"},
    {.name = "ping",
     .handler = handle_ping,
     .arity = -1,
     .flags = flag::while_subscribed | flag::in_scripts,
     .group = Group::connection,
     .syntax = "[message]",
     .summary = "Tests the connection.",
     .arguments = "message: Text to return in place of PONG.",
     .reply = "PONG, or the message.",
     .example = R"(
> PING
PONG)"},
    {.name = "echo",
     .handler = handle_echo,
     .arity = 2,
     .flags = flag::in_scripts,
     .group = Group::connection,
     .syntax = "message",
     .summary = "Returns the message.",
     .arguments = "message: Any bytes.",
     .reply = "The message.",
     .example = R"(
> ECHO hello
"hello")"},
    {.name = "quit",
     .handler = handle_quit,
     .arity = -1,
     .flags = flag::before_auth | flag::while_subscribed | flag::never_queued,
     .group = Group::connection,
     .summary = "Closes the connection. Leases that it acquired are not released.",
     .reply = "OK.",
     .example = R"(
> QUIT
OK)"},
    {.name = "reset",
     .handler = handle_reset,
     .arity = 1,
     .flags = flag::before_auth | flag::while_subscribed | flag::never_queued,
     .group = Group::connection,
     .summary = "Restores the initial state of the connection: its user, name, database, "
                "protocol, transaction and subscriptions.",
     .reply = "RESET.",
     .complexity = "O(S log S) for S subscriptions.",
     .example = R"(
> RESET
RESET)"},
    {.name = "select",
     .handler = handle_select,
     .arity = 2,
     .flags = flag::in_scripts,
     .group = Group::connection,
     .syntax = "index",
     .summary = "Selects a database. Each database is a separate namespace of keys. In a script, "
                "the selection lasts until the script ends.",
     .arguments = "index: A number from 0 to 15.",
     .reply = "OK.",
     .example = R"(
> SELECT 1
OK)"},
});

}  // namespace

CommandRows get_connection_commands() { return connection_rows; }

}  // namespace holdfast
