// The part of Executor that spreads the expiry of a key's many holders over several turns.
#include <tuple>

#include "server/dispatch/executor.hpp"

namespace holdfast {

[[gnu::noinline]] bool Executor::expire_holders_ahead(const Request& request,
                                                      const ClientState& client) {
  // On a standby, leases end only through records in the log.
  if (server_.node.role != Role::active) return true;
  std::size_t budget = 256;
  const auto expire_holders = [&](const Request& current) {
    if (current.command == nullptr || !current.command->accepts(current.arguments.size())) return;
    for (const std::string_view name : find_keys(*current.command, current.arguments)) {
      if (budget == 0) return;
      const Key key = server_.store.make_key(name, client.db);
      const std::size_t shard_index = Store::get_shard_index(key.hash);
      if (!server_.store.may_have_many_expired(shard_index, transaction_.now())) continue;
      // The request itself will depend on these changes to its keys.
      std::ignore = transaction_.with_shard(shard_index, [&](Shard& shard) {
        LeaseEntry::open_without_expiry(shard, key).expire_holders(budget);
      });
    }
  };
  if (!client.multi) {
    expire_holders(request);
  } else if (request.command != nullptr && request.command->name == "exec") {
    for (const StoredRequest& queued : client.multi->requests) expire_holders(queued.get());
  }
  return budget > 0;
}

}  // namespace holdfast
