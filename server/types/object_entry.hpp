#pragma once

#include <memory>
#include <string_view>

#include "server/types/lease_entry.hpp"
#include "server/types/list_waiters.hpp"

namespace holdfast {

// The rules for the contents of one key's object. The object's record holds the key as an exclusive
// lease with no owner, so LeaseEntry expires, renews and deletes it.
//
// Changes require the shard to be recording, because the log takes them from the undo log. No limit
// is checked here.
class ObjectEntry {
 public:
  // The key must be free, or hold an object of `type`, for any use of the contents.
  ObjectEntry(Shard& shard, const LeaseEntry& lease_entry, ObjectType type);

  LeaseEntry& lease_entry() { return lease_entry_; }
  const LeaseEntry& lease_entry() const { return lease_entry_; }
  ObjectType type() const { return type_; }
  // Empty if the key is free. Creating or deleting the key changes which object this is.
  const Object& object() const { return object_ != nullptr ? *object_ : Object::get_empty(); }

  // Creates the key, with no expiry, if it is free.
  void put(std::string_view member, std::string_view value);
  // Returns whether `member` was present. Removing the last one deletes the key.
  bool erase(std::string_view member);

  // Returns false if the key's queue is full. The list must be empty.
  bool add_list_waiter(ListWaiter waiter);
  void remove_list_waiter(const ListWait& wait);
  // Pops an element for each waiter in order, while there are any.
  void serve_list_waiters();

 private:
  void apply(const ElementUpdate& update);

  LeaseState& state_;
  LeaseEntry lease_entry_;
  Object* object_ = nullptr;
  ObjectType type_;
};

}  // namespace holdfast
