// ROLE, and the subset of SENTINEL that clients use to find the active node.
#include "server/commands/command_table.hpp"
#include "server/dispatch/call.hpp"

namespace holdfast {
namespace {

// A node that cannot reach etcd may be stale, so it reports nothing and clients try another node.
std::optional<Address> get_known_active_address(const Call& call) {
  const NodeStatus& node = call.server().node;
  return node.role == Role::unavailable ? std::nullopt : node.get_active_address();
}

Status check_cluster_name(const Call& call) {
  const std::string& name = call.server().settings.cluster_name;
  if (!name.empty() && call.arguments[2] == name) return {};
  return fail("No such master with that name");
}

void write_master(const Call& call, const Address& address) {
  call.reply.write_map_header(6);
  call.reply.write_map_entry("name", call.server().settings.cluster_name);
  call.reply.write_map_entry("ip", address.host);
  call.reply.write_map_entry("port", address.port);
  call.reply.write_map_entry("flags", "master");
  call.reply.write_map_entry("num-slaves", "0");
  call.reply.write_map_entry("num-other-sentinels", "0");
}

CommandResult handle_role(Call& call) {
  if (call.server().node.role == Role::active) {
    call.reply.write_array_header(3);
    call.reply.write_bulk_string("master");
    call.reply.write_integer(0);
    call.reply.write_array_header(0);
    return {};
  }
  const std::optional<Address> active = get_known_active_address(call);
  call.reply.write_array_header(5);
  call.reply.write_bulk_string("slave");
  call.reply.write_bulk_string(active ? active->host : "");
  call.reply.write_integer(active ? std::stoi(active->port) : 0);
  call.reply.write_bulk_string(active ? "connected" : "connect");
  call.reply.write_integer(0);
  return {};
}

CommandResult handle_sentinel_address(Call& call) {
  const std::optional<Address> active = get_known_active_address(call);
  if (!active || !check_cluster_name(call)) {
    call.reply.write_null_array();
    return {};
  }
  call.reply.write_array_header(2);
  call.reply.write_bulk_string(active->host);
  call.reply.write_bulk_string(active->port);
  return {};
}

CommandResult handle_sentinel_master(Call& call) {
  RETURN_IF_ERROR(check_cluster_name(call));
  const std::optional<Address> active = get_known_active_address(call);
  if (!active) return fail(ErrorPrefix::tryagain, "this node does not know of an active node");
  write_master(call, *active);
  return {};
}

CommandResult handle_sentinel_masters(Call& call) {
  const std::optional<Address> active = get_known_active_address(call);
  call.reply.write_array_header(active ? 1 : 0);
  if (active) write_master(call, *active);
  return {};
}

CommandResult handle_sentinel_peers(Call& call) {
  RETURN_IF_ERROR(check_cluster_name(call));
  call.reply.write_array_header(0);
  return {};
}

constexpr std::string_view cluster_name_argument = "name: The value of `--cluster-name`.";

constexpr auto sentinel_rows = std::to_array<Command>({
    {.name = "role",
     .handler = handle_role,
     .arity = 1,
     .group = Group::server,
     .summary = "Returns whether this node is the active one.",
     .reply = "An array that begins with `master` on the active node, and with `slave` on any "
              "other.",
     .example = R"(
> ROLE
1) "master"
2) (integer) 0
3) (empty array))"},
    {.name = "sentinel",
     .handler = reject_subcommand,
     .arity = -2,
     .group = Group::server,
     .summary = "A container for the commands with which clients find a cluster's active node."},
    {.name = "sentinel|get-master-addr-by-name",
     .handler = handle_sentinel_address,
     .arity = 3,
     .group = Group::server,
     .syntax = "name",
     .summary = "Returns the address of the active node.",
     .arguments = cluster_name_argument,
     .reply = "An array of the host and the port, or nil if no active node is known.",
     .example = R"(
> SENTINEL GET-MASTER-ADDR-BY-NAME holdfast
1) "127.0.0.1"
2) "6479")"},
    {.name = "sentinel|master",
     .handler = handle_sentinel_master,
     .arity = 3,
     .group = Group::server,
     .syntax = "name",
     .summary = "Describes the active node.",
     .arguments = cluster_name_argument,
     .reply = "A map with Sentinel's fields, or a TRYAGAIN error if no active node is known.",
     .example = R"(
> SENTINEL MASTER holdfast
1# "name" => "holdfast"
2# "ip" => "127.0.0.1"
3# "port" => "6479"
...)"},
    {.name = "sentinel|masters",
     .handler = handle_sentinel_masters,
     .arity = 2,
     .group = Group::server,
     .summary = "Describes the active node, if one is known.",
     .reply = "An array of at most one map, as in SENTINEL MASTER.",
     .example = R"(
> SENTINEL MASTERS
1) 1# "name" => "holdfast"
...)"},
    {.name = "sentinel|sentinels",
     .handler = handle_sentinel_peers,
     .arity = 3,
     .group = Group::server,
     .syntax = "name",
     .summary = "Lists no other nodes, so clients must be configured with the address of every "
                "node.",
     .arguments = cluster_name_argument,
     .reply = "An empty array.",
     .example = R"(
> SENTINEL SENTINELS holdfast
(empty array))"},
    {.name = "sentinel|replicas",
     .handler = handle_sentinel_peers,
     .arity = 3,
     .group = Group::server,
     .syntax = "name",
     .summary = "Lists no replicas, because a standby does not serve lock commands.",
     .arguments = cluster_name_argument,
     .reply = "An empty array.",
     .example = R"(
> SENTINEL REPLICAS holdfast
(empty array))"},
    {.name = "sentinel|slaves",
     .handler = handle_sentinel_peers,
     .arity = 3,
     .group = Group::server,
     .syntax = "name",
     .summary = "An alias of SENTINEL REPLICAS.",
     .arguments = cluster_name_argument,
     .reply = "An empty array.",
     .example = R"(
> SENTINEL SLAVES holdfast
(empty array))"},
});

}  // namespace

CommandRows get_sentinel_commands() { return sentinel_rows; }

}  // namespace holdfast
