#include "tests/fuzz/keyspace_checks.hpp"

#include <set>

#include "server/base/text.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace holdfast::test {
namespace {

// In ARGV, each command is preceded by its argument count. Not even pcall may catch a refusal.
constexpr const char* refused_script =
    "local i = 1 while i <= #ARGV do "
    "redis.pcall(unpack(ARGV, i + 1, i + ARGV[i])) i = i + ARGV[i] + 1 end";

// Other commands could end the transaction, or act on connections.
bool is_keyspace_command(const std::string& name) {
  const std::string upper_name = to_upper(name);
  return upper_name == "PUBLISH" || upper_name == "SELECT" ||
         std::ranges::any_of(get_command_registry().commands(), [&](const Command& command) {
           return command.has(flag::reads | flag::writes) && to_upper(command.name) == upper_name;
         });
}

std::vector<StringList> make_refused_requests(std::string_view lines, TransactionKind kind) {
  std::vector<StringList> commands;
  while (!lines.empty()) {
    StringList arguments = split_arguments(consume_until(lines, "\n"));
    if (!arguments.empty() && is_keyspace_command(arguments[0])) commands.push_back(arguments);
  }
  // The key has a space, so that no line can give it another type.
  commands.push_back({"HSET", "refused key", "a", std::string(limits::max_element_bytes + 1, 'x')});
  if (kind == TransactionKind::multi) {
    commands.insert(commands.begin(), {"MULTI"});
    commands.push_back({"EXEC"});
    return commands;
  }
  StringList eval{"EVAL", refused_script, "0"};
  for (const StringList& command : commands) {
    eval.push_back(std::to_string(command.size()));
    eval.append_range(command);
  }
  return {eval};
}

Reply call_and_sync(SimulatedHost& host, TestClient& client, const StringList& request) {
  client.send_bytes(encode_request(request));
  host.run_pending_syncs();
  return client.receive();
}

}  // namespace

void require_rollback(SimulatedHost& host, std::string_view lines, TransactionKind kind) {
  TestClient& subscriber = host.server->connect();
  TestClient& client = host.server->connect();
  const LeaseMap before = collect_and_check_leases(*host.server);
  // Another client's raw bytes can name the key, and WRONGTYPE is not a refusal.
  const bool is_key_taken = std::ranges::any_of(
      before, [](const auto& lease) { return std::get<1>(lease.first) == "refused key"; });
  if (!is_key_taken) {
    call_and_sync(host, subscriber, {"PSUBSCRIBE", "*"});
    const std::uint64_t bytes_before = host.server->store.get_lease_bytes();
    Reply reply;
    for (const StringList& request : make_refused_requests(lines, kind)) {
      reply = call_and_sync(host, client, request);
    }
    require(reply.is_error(), "a transaction that exceeds a limit is refused", lines);
    require(collect_and_check_leases(*host.server) == before,
            "a refused transaction changes no key", lines);
    require(host.server->store.get_lease_bytes() == bytes_before,
            "a refused transaction keeps no memory", lines);
    require(!subscriber.try_receive(), "a refused transaction publishes nothing", lines);
  }
  subscriber.disconnect();
  client.disconnect();
}

void require_memory_released(SimulatedHost& host) {
  std::set<int> databases;
  for (const auto& [name, state] : collect_and_check_leases(*host.server)) {
    databases.insert(std::get<0>(name));
  }
  TestClient& client = host.server->connect();
  for (const int db : databases) {
    call_and_sync(host, client, {"SELECT", std::to_string(db)});
    call_and_sync(host, client, {"PURGE", "MATCH", "*", "FORCE"});
  }
  require(collect_and_check_leases(*host.server).empty(), "PURGE deletes every key");
  require(host.server->store.get_lease_bytes() == 0, "an empty keyspace counts no bytes");
  require(host.server->executor.transaction().compute_totals().objects == 0,
          "an empty keyspace has no object");
}

bool has_objects(const LeaseMap& leases) {
  return std::ranges::any_of(
      leases, [](const auto& lease) { return lease.second.object_type != ObjectType::none; });
}

}  // namespace holdfast::test
