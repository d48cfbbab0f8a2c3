#include "server/commands/watching.hpp"

#include <algorithm>
#include <tuple>

#include "server/commands/capacity_checks.hpp"

namespace holdfast {
namespace {

Key make_watched_key(const Context& context, const std::pair<std::uint8_t, std::string>& id) {
  return context.store().make_key(id.second, id.first);
}

// The version misses an expiry and a renewal by LOCK or TOUCH, which the holder's record shows.
Watch read_watched_key(Transaction& transaction, const Key& key) {
  const LeaseEntry entry = transaction.open(key);
  Watch watch{transaction.get_watched_keys(key).find(key)->version};
  if (entry.is_held()) {
    watch.token = entry.record(entry.get_first_holder()).token();
    watch.deadline = entry.record(entry.get_first_holder()).deadline();
  }
  return watch;
}

}  // namespace

Status watch_keys(const Call& call) {
  auto& watches = call.client.watches;
  for (const Key& key : call.keys) {
    std::pair id(key.db, std::string(key.name));
    if (watches.contains(id)) continue;
    if (watches.size() >= limits::max_watched_keys) {
      return refuse("this connection already watches the limit of {} keys",
                    limits::max_watched_keys);
    }
    RETURN_IF_ERROR(check_memory_headroom(call));
    ++call.transaction().get_watched_keys(key).find_or_insert(key).watcher_count;
    watches.emplace(std::move(id), read_watched_key(call.transaction(), key));
  }
  return {};
}

void add_watched_shards(const Context& context, ShardSet& shards) {
  for (const auto& [id, watch] : context.client.watches) {
    shards.add(Store::get_shard_index(make_watched_key(context, id).hash));
  }
}

bool has_watched_key_changed(const Context& context) {
  return std::ranges::any_of(context.client.watches, [&](const auto& watch) {
    return read_watched_key(context.transaction(), make_watched_key(context, watch.first)) !=
           watch.second;
  });
}

void unwatch_all(const Context& context) {
  ClientState& client = context.client;
  client.has_failed_watch = false;
  for (const auto& [id, watch] : client.watches) {
    const Key key = make_watched_key(context, id);
    // This reads no key, so no reply depends on it.
    std::ignore =
        context.transaction().with_shard(Store::get_shard_index(key.hash), [&](Shard& shard) {
          KeyTable<WatchedKey>& watched_keys = shard.lease_state().watched_keys;
          if (--watched_keys.find(key)->watcher_count == 0) watched_keys.erase(key);
        });
  }
  client.watches.clear();
}

}  // namespace holdfast
