#pragma once

#include "server/dispatch/call.hpp"

// The client's side of WATCH.
namespace holdfast {

// Watches each of `call.keys` that the client does not watch yet.
Status watch_keys(const Call& call);
void add_watched_shards(const Context& context, ShardSet& shards);
// The shards of the watched keys must be locked.
bool has_watched_key_changed(const Context& context);
// No transaction may be active.
void unwatch_all(const Context& context);

}  // namespace holdfast
