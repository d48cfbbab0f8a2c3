#pragma once

#include "server/commands/object_access.hpp"
#include "server/commands/object_arguments.hpp"

// The handlers and replies that more than one type of object shares.
namespace holdfast {

// Writes one reply for `element`, which is nullptr for a member that is absent.
using ElementWriter = void (*)(ReplyWriter& reply, const Element* element);

inline void write_presence(ReplyWriter& reply, const Element* element) {
  reply.write_boolean_integer(element != nullptr);
}
inline void write_element_value(ReplyWriter& reply, const Element* element) {
  element != nullptr ? reply.write_bulk_string(element->value()) : reply.write_null();
}
inline void write_element_score(ReplyWriter& reply, const Element* element) {
  element != nullptr ? reply.write_double(element->score()) : reply.write_null();
}

// Writes an array of sorted set members. With scores, RESP3 pairs each member with its score, and
// RESP2 alternates them.
class ScoredArrayWriter {
 public:
  ScoredArrayWriter(ReplyWriter& reply, std::size_t member_count, bool with_scores)
      : reply_(reply), with_scores_(with_scores) {
    const bool is_flat = with_scores && reply.protocol() == Protocol::resp2;
    reply.write_array_header(is_flat ? 2 * member_count : member_count);
  }

  void write_member(std::string_view member, double score) const {
    if (with_scores_ && reply_.protocol() == Protocol::resp3) reply_.write_array_header(2);
    reply_.write_bulk_string(member);
    if (with_scores_) reply_.write_double(score);
  }

 private:
  ReplyWriter& reply_;
  bool with_scores_;
};

// Stores -0 as 0, as Redis does.
inline Status put_member_score(ObjectWriter& sorted_set, std::string_view member, double score) {
  return sorted_set.put_score(member, score == 0 ? 0 : score);
}

inline constexpr std::string_view one_member_complexity = "O(log N) for N members.";
inline constexpr std::string_view each_member_complexity =
    "O(log N) for each member given, among N members.";

// key
template <ObjectType Type>
CommandResult handle_object_size(Call& call) {
  Result<const Object*> object = find_object(call, Type);
  RETURN_IF_ERROR(object);
  call.reply.write_size((*object)->size());
  return {};
}

// key member
template <ObjectType Type, ElementWriter WriteElement>
CommandResult handle_member_lookup(Call& call) {
  Result<const Object*> object = find_object(call, Type);
  RETURN_IF_ERROR(object);
  WriteElement(call.reply, (*object)->find(call.arguments[2]));
  return {};
}

// key member [member ...]
template <ObjectType Type, ElementWriter WriteElement>
CommandResult handle_member_lookups(Call& call) {
  Result<const Object*> object = find_object(call, Type);
  RETURN_IF_ERROR(object);
  const Arguments members = call.arguments.subspan(2);
  call.reply.write_array_header(members.size());
  for (const std::string_view member : members) WriteElement(call.reply, (*object)->find(member));
  return {};
}

// key member [member ...]
template <ObjectType Type>
CommandResult handle_member_removal(Call& call) {
  Result<ObjectWriter> writer = ObjectWriter::open(call, Type);
  RETURN_IF_ERROR(writer);
  const std::size_t old_size = writer->object().size();
  for (const std::string_view member : call.arguments.subspan(2)) writer->erase(member);
  call.reply.write_size(old_size - writer->object().size());
  return {};
}

}  // namespace holdfast
