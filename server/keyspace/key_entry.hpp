#pragma once

#include <algorithm>
#include <cstddef>

#include "server/keyspace/shard_storage.hpp"

namespace holdfast {

// A cursor on one key of a shard. Its operations keep the index, the timer wheel and the key
// counts consistent, and apply none of the rules of the key's type.
//
// A key has zero or more records. The index refers to one of them, the primary record; a type
// that gives a key several must track the others itself.
//
// The lookup also finds an expired record, since only the key's type knows what else its expiry
// must do. The result is cached, so only the most recent entry opened on a key may be used.
class KeyEntry {
 public:
  KeyEntry(ShardStorage& storage, const Key& key)
      : storage_(storage), key_(key), primary_(storage.index().find(key.hash, [&](Handle handle) {
          const Record& candidate = storage.record(handle);
          return candidate.db() == key.db && candidate.key() == key.name;
        })) {}

  ShardStorage& storage() const { return storage_; }
  const Key& key() const { return key_; }
  bool exists() const { return primary_ != no_handle; }
  // no_handle if the key does not exist.
  Handle primary() const { return primary_; }

  // These describe the primary record, and require exists().
  RecordKind kind() const { return storage_.record(primary_).kind(); }
  Duration ttl() const { return storage_.record(primary_).ttl(); }
  Instant deadline() const { return storage_.record(primary_).deadline(); }
  bool is_expired() const { return !storage_.is_live(primary_); }

  // Adds a record whose deadline is `contents.ttl` from now. The first becomes the primary record.
  Handle insert(const RecordContents& contents) {
    const std::size_t tail_size =
        contents.kind == RecordKind::object ? sizeof(void*) : contents.owner.size();
    const Handle handle =
        storage_.mutable_slab().allocate(sizeof(Record) + key_.name.size() + tail_size);
    storage_.record(handle).fill(key_, contents, storage_.now(),
                                 storage_.compute_deadline(contents.ttl));
    link(handle);
    return handle;
  }

  // Adds the record `handle` again after erase(), with `deadline`.
  void reinsert(Handle handle, Instant deadline) {
    storage_.record(handle).set_deadline(deadline);
    link(handle);
  }

  // Removes the record `handle` from the key. `successor` is any of the key's remaining records,
  // or no_handle if none remains, which deletes the key.
  //
  // The record stays readable, so that its removal can be logged, until the caller passes it to
  // ShardStorage::free_record(). Its deadline becomes 0, so that scans do not treat it as live.
  void erase(Handle handle, Handle successor = no_handle) {
    Record& record = storage_.record(handle);
    storage_.mutable_wheel().remove(handle);
    record.set_deadline(Instant{});
    --get_ttl_count(record.ttl());
    if (successor == no_handle) {
      storage_.mutable_index().erase(key_.hash, handle);
      primary_ = no_handle;
      --key_count();
    } else if (handle == primary_) {
      storage_.mutable_index().replace(key_.hash, handle, successor);
      primary_ = successor;
    }
  }

  // Changes the stored TTL, but not the deadline.
  void set_ttl(Handle handle, Duration ttl) {
    Record& record = storage_.record(handle);
    --get_ttl_count(record.ttl());
    ++get_ttl_count(ttl);
    record.set_ttl(ttl);
  }

  // Has no effect if `deadline` is earlier than the current one. The wheel needs no update.
  void extend_deadline(Handle handle, Instant deadline) {
    Record& record = storage_.record(handle);
    record.set_deadline(std::max(record.deadline(), deadline));
  }

  // Has no effect if `deadline` is later than the current one.
  void shorten_deadline(Handle handle, Instant deadline) {
    Record& record = storage_.record(handle);
    if (deadline >= record.deadline()) return;
    storage_.mutable_wheel().remove(handle);
    record.set_deadline(deadline);
    storage_.mutable_wheel().insert(handle);
  }

 private:
  void link(Handle handle) {
    storage_.mutable_wheel().insert(handle);
    if (!exists()) {
      storage_.mutable_index().insert(key_.hash, handle);
      primary_ = handle;
      ++key_count();
    }
    ++get_ttl_count(storage_.record(handle).ttl());
  }
  std::size_t& key_count() { return storage_.mutable_key_counts().keys[key_.db]; }
  std::size_t& get_ttl_count(Duration ttl) {
    if (ttl != infinite_ttl) return storage_.mutable_ttl_counts().get_count(ttl);
    return storage_.mutable_key_counts().keys_with_no_expiry[key_.db];
  }

  ShardStorage& storage_;
  Key key_;
  Handle primary_;
};

}  // namespace holdfast
