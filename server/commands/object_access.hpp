#pragma once

#include "server/dispatch/call.hpp"
#include "server/types/object_entry.hpp"

// The checks that the commands on hashes, sets, sorted sets and lists share.
namespace holdfast {

// Returns the object of `call.keys[key_index]`, which is empty if the key is free, or WRONGTYPE.
// It is never nullptr, and is valid until the transaction ends.
Result<const Object*> find_object(const Call& call, ObjectType type, std::size_t key_index = 0);

// Changes one object. Each failure after open() is a refusal, for which the executor rolls back the
// whole command. So a handler may return it after earlier changes, but not after writing a reply,
// and must return any error of its own before its first change.
class ObjectWriter {
 public:
  static Result<ObjectWriter> open(const Call& call, ObjectType type, std::size_t key_index = 0);
  // For a command that overwrites its destination: deletes a key of another type, and removes the
  // expiry of one of this type. The caller then puts the new members before it erases the others,
  // so that a key whose members stay the same is not created anew.
  static Result<ObjectWriter> open_destination(const Call& call, ObjectType type,
                                               std::size_t key_index = 0);

  // Call it again after each change. An Element stays readable until the transaction ends.
  const Object& object() const { return entry_.object(); }

  // These create the key if it is free. For a set, `value` is empty.
  Status put(std::string_view member, std::string_view value = {});
  Status put_score(std::string_view member, double score) {
    return put(member, encode_score(score).view());
  }
  Status push(ListEnd end, std::string_view element) {
    return put(object().get_next_position(end).view(), element);
  }

  // These delete the key with its last element. erase() returns whether `member` was present.
  bool erase(std::string_view member) { return entry_.erase(member); }
  // The list must not be empty.
  Result<std::string_view> pop(ListEnd end);

 private:
  ObjectWriter(const Call& call, const ObjectEntry& entry) : call_(call), entry_(entry) {}

  Status check_grace(bool is_new_member) const;
  Status check_growth(std::size_t old_bytes, std::size_t new_bytes, bool is_new_member) const;

  const Call& call_;
  ObjectEntry entry_;
  std::size_t put_count_ = 0;
};

}  // namespace holdfast
