// CLIENT. LIST and KILL reach the connections of other threads through the ClientRegistry.
#include <algorithm>
#include <format>

#include "server/base/escape.hpp"
#include "server/commands/client_name.hpp"
#include "server/commands/command_table.hpp"
#include "server/dispatch/call.hpp"

namespace holdfast {
namespace {

enum class ClientType : std::uint8_t { any, normal, pubsub, replication };

struct ClientFilter {
  bool matches(const ClientInfo& info, Instant now) const {
    const ClientType actual_type =
        info.activity.load().subscription_count > 0 ? ClientType::pubsub : ClientType::normal;
    return !info.is_killed && info.id != excluded_client_id &&
           (!address || info.address == address) && (!user || info.get_identity().user == user) &&
           (type == ClientType::any || type == actual_type) &&
           (!min_age || now - info.connect_time >= *min_age);
  }

  std::vector<ClientId> ids;  // the connections to examine, in order; all of them if empty
  std::optional<std::string> address;
  std::optional<std::string> user;
  ClientType type = ClientType::any;
  std::optional<std::chrono::seconds> min_age;
  ClientId excluded_client_id = 0;
};

Status parse_client_id(const Call& call, std::string_view text, ClientFilter& filter) {
  const std::optional<std::int64_t> id = parse_integer(text);
  // As in Redis, only CLIENT KILL rejects an id that no connection can have.
  if (!id || (*id <= 0 && call.command.name == "client|kill")) {
    return make_syntax_error(call.command, text);
  }
  filter.ids.push_back(static_cast<ClientId>(*id));
  return {};
}

Status parse_client_type(const Call& call, std::string_view text, ClientFilter& filter) {
  if (is_keyword(text, "normal")) {
    filter.type = ClientType::normal;
  } else if (is_keyword(text, "pubsub")) {
    filter.type = ClientType::pubsub;
  } else if (std::ranges::any_of(std::array{"master", "primary", "replica", "slave"},
                                 [&](std::string_view name) { return is_keyword(text, name); })) {
    filter.type = ClientType::replication;
  } else {
    return make_syntax_error(call.command, text);
  }
  return {};
}

Status parse_client_filter(const Call& call, ClientFilter& filter) {
  bool is_in_id_list = false;
  for (ArgumentParser parser = call.make_parser(2); parser.next_option();) {
    if (is_in_id_list && parse_integer(parser.option())) {
      RETURN_IF_ERROR(parse_client_id(call, parser.option(), filter));
      continue;
    }
    is_in_id_list = parser.is("id");
    std::string_view value;
    if (is_in_id_list && filter.ids.empty()) {
      RETURN_IF_ERROR(parser.take_value(value));
      RETURN_IF_ERROR(parse_client_id(call, value, filter));
    } else if (parser.is("addr") && !filter.address) {
      RETURN_IF_ERROR(parser.take_value(value));
      filter.address = value;
    } else if (parser.is("user") && !filter.user) {
      RETURN_IF_ERROR(parser.take_value(value));
      filter.user = value;
    } else if (parser.is("type") && filter.type == ClientType::any) {
      RETURN_IF_ERROR(parser.take_value(value));
      RETURN_IF_ERROR(parse_client_type(call, value, filter));
    } else if (parser.is("maxage") && !filter.min_age) {
      RETURN_IF_ERROR(parser.take_integer(1, INT32_MAX, filter.min_age.emplace()));
    } else if (parser.is("skipme")) {
      bool skips_caller = false;
      RETURN_IF_ERROR(parser.take_choice("yes", "no", skips_caller));
      filter.excluded_client_id = skips_caller ? call.client.id : 0;
    } else {
      return parser.reject();
    }
  }
  return {};
}

// Appends the next slice of connections to `clients`, and returns false if none was left. `cursor`
// begins as 0. It is an index into `ids`, or the last id visited if `ids` is empty.
bool list_next_clients(const ClientRegistry& registry, std::span<const ClientId> ids,
                       std::uint64_t& cursor, ClientRegistry::ClientList& clients) {
  constexpr std::size_t clients_per_slice = 128;
  if (ids.empty()) {
    clients = registry.list_after(cursor, clients_per_slice);
    if (!clients.empty()) cursor = clients.back()->id;
    return !clients.empty();
  }
  const auto slice = ids.subspan(cursor, std::min(clients_per_slice, ids.size() - cursor));
  for (const ClientId id : slice) {
    if (std::shared_ptr<ClientInfo> info = registry.find(id)) clients.push_back(std::move(info));
  }
  cursor += slice.size();
  return !slice.empty();
}

// Calls `visit(context, info, accumulator)` for each connection that matches `filter`, in slices,
// and then `reply(context, accumulator)`.
template <typename Accumulator, typename Visit, typename Reply>
CommandResult scan_clients(const Call& call, ClientFilter filter, Visit visit, Reply reply) {
  return call.run_incrementally(
      [=, filter = std::move(filter), accumulator = Accumulator{},
       cursor = std::uint64_t{0}](const Context& context) mutable -> Result<SliceOutcome> {
        ClientRegistry::ClientList clients;
        const bool is_done =
            !list_next_clients(context.server().client_registry, filter.ids, cursor, clients);
        for (const auto& info : clients) {
          if (filter.matches(*info, context.transaction().now()))
            visit(context, *info, accumulator);
        }
        if (is_done) RETURN_IF_ERROR(reply(context, accumulator));
        return SliceOutcome{.has_replied = is_done};
      });
}

void append_client_line(const Context& context, const ClientInfo& info, std::string& text) {
  const auto get_seconds_since = [now = context.transaction().now()](Instant time) {
    return std::chrono::floor<std::chrono::seconds>(std::max(now, time) - time).count();
  };
  const ClientInfo::Identity identity = info.get_identity();
  const ClientInfo::Activity activity = info.activity;
  const std::string flags =
      std::format("{}{}{}", activity.is_waiting ? "b" : "",
                  activity.subscription_count > 0 ? "P" : "", activity.is_in_multi ? "x" : "");
  text += std::format(
      "id={} addr={} name={} age={} idle={} flags={} db={} sub={} user={} lib-name={} lib-ver={}\n",
      info.id, info.address, identity.name, get_seconds_since(info.connect_time),
      get_seconds_since(info.last_input_time), flags.empty() ? "N" : flags, activity.db,
      activity.subscription_count, identity.user, identity.library, identity.library_version);
}

void kill_client(const Context& context, ClientInfo& info, std::size_t& killed_count) {
  if (info.is_killed.exchange(true)) return;
  context.server().connections.wake_client(info.id);
  ++killed_count;
}

CommandResult handle_client_list(Call& call) {
  ClientFilter filter;
  RETURN_IF_ERROR(parse_client_filter(call, filter));
  return scan_clients<std::string>(call, std::move(filter), append_client_line,
                                   [](const Context& context, const std::string& text) {
                                     context.reply.write_verbatim_string(text);
                                     return Status();
                                   });
}

CommandResult handle_client_kill(Call& call) {
  // Redis's older form takes only an address, and replies with OK.
  const bool is_address_form = call.arguments.size() == 3;
  ClientFilter filter{.excluded_client_id = is_address_form ? 0 : call.client.id};
  if (is_address_form) {
    filter.address = call.arguments[2];
  } else {
    RETURN_IF_ERROR(parse_client_filter(call, filter));
  }
  return scan_clients<std::size_t>(
      call, std::move(filter), kill_client,
      [is_address_form](const Context& context, std::size_t killed_count) -> Status {
        if (is_address_form && killed_count == 0) return fail("No such client");
        is_address_form ? context.reply.write_ok() : context.reply.write_size(killed_count);
        return {};
      });
}

CommandResult handle_client_id(Call& call) {
  call.reply.write_size(call.client.id);
  return {};
}

CommandResult handle_client_getname(Call& call) {
  const std::string name = call.client.info->get_identity().name;
  name.empty() ? call.reply.write_null() : call.reply.write_bulk_string(name);
  return {};
}

CommandResult set_identity_field(const Call& call, std::string ClientInfo::Identity::* field) {
  RETURN_IF_ERROR(check_client_name(call.arguments.back()));
  call.client.info->set(field, call.arguments.back());
  call.reply.write_ok();
  return {};
}

CommandResult handle_client_setname(Call& call) {
  return set_identity_field(call, &ClientInfo::Identity::name);
}

CommandResult handle_client_setinfo(Call& call) {
  ArgumentParser parser = call.make_parser(2);
  parser.next_option();
  if (parser.is("lib-name")) return set_identity_field(call, &ClientInfo::Identity::library);
  if (parser.is("lib-ver")) return set_identity_field(call, &ClientInfo::Identity::library_version);
  return fail("Unrecognized option {}", quote_for_message(parser.option()));
}

constexpr std::string_view client_filter_syntax =
    "[ID id ...] [ADDR address] [USER username] [TYPE type] [MAXAGE seconds] [SKIPME answer]";

constexpr auto client_rows = std::to_array<Command>({
    {.name = "client",
     .handler = reject_subcommand,
     .arity = -2,
     .group = Group::connection,
     .summary = "A container for the commands on connections."},
    {.name = "client|id",
     .handler = handle_client_id,
     .arity = 2,
     .group = Group::connection,
     .summary = "Returns this connection's id.",
     .reply = "The id, which is never reused.",
     .example = R"(
> CLIENT ID
(integer) 1)"},
    {.name = "client|getname",
     .handler = handle_client_getname,
     .arity = 2,
     .group = Group::connection,
     .summary = "Returns this connection's name.",
     .reply = "The name, or nil if none is set.",
     .example = R"(
> CLIENT GETNAME
(nil))"},
    {.name = "client|setname",
     .handler = handle_client_setname,
     .arity = 3,
     .group = Group::connection,
     .syntax = "name",
     .summary = "Sets this connection's name, which CLIENT LIST shows.",
     .arguments = "name: Printable ASCII with no spaces. An empty name removes it.",
     .reply = "OK.",
     .example = R"(
> CLIENT SETNAME wiki-1
OK)"},
    {.name = "client|setinfo",
     .handler = handle_client_setinfo,
     .arity = 4,
     .group = Group::connection,
     .syntax = "attribute value",
     .summary = "Sets the name or the version of the client library, which CLIENT LIST shows.",
     .arguments = "attribute: LIB-NAME or LIB-VER.\n"
                  "value: Printable ASCII with no spaces.",
     .reply = "OK.",
     .example = R"(
> CLIENT SETINFO LIB-NAME redis-py
OK)"},
    {.name = "client|list",
     .handler = handle_client_list,
     .arity = -2,
     .flags = flag::admin,
     .group = Group::connection,
     .syntax = client_filter_syntax,
     .summary = "Lists the connections that match every filter.",
     .arguments = "ID, ADDR, USER: Matches the connection's id, address or user.\n"
                  "TYPE: `normal` or `pubsub`. No connection is a `master` or a `replica`.\n"
                  "MAXAGE: Matches the connections that are at least this old.\n"
                  "SKIPME: `yes` excludes this connection. The default is `no`.",
     .reply = "A line for each connection, with `id`, `addr`, `name`, `age` and `idle` in "
              "seconds, `flags` (b blocked, P subscribed, x in MULTI, N none), `db`, `sub`, "
              "`user`, `lib-name` and `lib-ver`.",
     .complexity = "O(N) for N connections. It runs in slices.",
     .example = R"(
> CLIENT LIST USER default
id=1 addr=127.0.0.1:50001 name= age=0 idle=0 flags=N db=0 sub=0 user=default lib-name= lib-ver=)"},
    {.name = "client|kill",
     .handler = handle_client_kill,
     .arity = -3,
     .flags = flag::admin,
     .group = Group::connection,
     .syntax = client_filter_syntax,
     .summary = "Closes the connections that match every filter. Their waits are cancelled, and "
                "their leases are not released.",
     .arguments = "ID, ADDR, USER, TYPE, MAXAGE: As for CLIENT LIST.\n"
                  "SKIPME: `no` allows this connection to be closed too. The default is `yes`.",
     .reply = "The number of connections closed. For Redis's older form, `CLIENT KILL address`, "
              "OK or an error.",
     .complexity = "O(N) for N connections. It runs in slices.",
     .example = R"(
> CLIENT KILL USER wiki
(integer) 0)"},
});

}  // namespace

CommandRows get_client_commands() { return client_rows; }

}  // namespace holdfast
