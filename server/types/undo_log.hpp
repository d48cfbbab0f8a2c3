// What a shard records during a script, an EXEC or a change to an object. It serves to roll the
// transaction back, and at commit to find the transaction's net effect.
//
// An expiry, and a grant to a waiter that follows from one, are not recorded. They precede the
// transaction's instant, so they stand whatever its outcome.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "server/types/change.hpp"
#include "server/types/object.hpp"

namespace holdfast {

// The fields of a record that can change.
struct RecordState {
  Instant deadline;  // exact even if it is distant, and Instant::max() for no expiry
  Duration ttl{};
  RecordKind kind{};
  bool is_revoked = false;
  bool is_recovered = false;
  bool is_durable = false;

  bool operator==(const RecordState&) const = default;
};

struct RecordUndo {
  std::uint64_t hash;
  Handle handle;
  Mode mode;
  ChangeKind kind;  // granted, updated, or the reason that the lease ended
  RecordState before;
  bool is_logged = false;  // at commit, in a record's first entry: one of its changes is logged
};

struct ElementUndo {
  std::uint64_t hash;
  Handle handle;
  Object::Replacement replacement;

  std::string_view member() const {
    return (replacement.added != nullptr ? replacement.added : replacement.removed)->member();
  }
};

// What a recorded transaction has changed in all its shards, in about the bytes that a log would
// need if no two changes were merged.
struct TransactionSize {
  std::size_t total_bytes = 0;
  std::size_t added_bytes = 0;  // for new keys, labels and elements

  void add(std::size_t bytes, bool is_addition) {
    total_bytes += bytes;
    added_bytes += is_addition ? bytes : 0;
  }
};

struct UndoLog {
  bool is_recording = false;
  bool has_released = false;  // a key or an element was removed
  Token first_token = Token::none;
  TransactionSize* transaction_size = nullptr;
  std::vector<RecordUndo> records;
  std::vector<ElementUndo> elements;  // each owns the element that it removed
  std::vector<std::pair<Handle, std::string>> labels;
  // The net effect of `elements` on the objects that existed before, in handle order.
  std::vector<std::pair<Handle, ElementUpdate>> net_updates;
};

}  // namespace holdfast
