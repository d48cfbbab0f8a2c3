#include "server/keyspace/shard_storage.hpp"

#include "server/base/prefetch.hpp"

namespace holdfast {

ShardStorage::ShardStorage(const KeyHasher& hasher, std::pmr::memory_resource& pages,
                           std::size_t min_capacity)
    : hasher_(hasher),
      index_(min_capacity, tables_),
      slab_(pages, tables_, ledger_),
      blocks_(pages, ledger_) {}

Key ShardStorage::get_key(Handle handle) const {
  const Record& stored = slab_[handle];
  return {stored.key(), hasher_(stored.key()), stored.db()};
}

void ShardStorage::prefetch_record(std::uint64_t hash) const {
  const Handle handle = index_.find(hash, [](Handle) { return true; });
  if (handle == no_handle) return;
  // Reading the record's size would incur the cache miss, so assume 96 bytes: a short key with a
  // UUID as its owner.
  const char* address = reinterpret_cast<const char*>(&slab_[handle]);
  prefetch(address);
  prefetch(address + 48);
  prefetch(address + 95);
}

}  // namespace holdfast
