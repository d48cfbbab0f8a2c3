// The value of a hash, a set, a sorted set or a list. Each is a map from member to value:
//
//   type         member                            value
//   hash         the field                         the field's value
//   set          the member                        empty
//   sorted set   the member                        the score: a double, 8 bytes, little-endian
//   list         a position: 8 bytes, big-endian   the list element
//
// So one log record and one undo entry describe a change to any of them. A tree orders the elements
// by member. A sorted set and a list have a second tree, which gives an element's rank.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

#include <boost/intrusive/set.hpp>

#include "server/types/lease.hpp"

namespace holdfast {

enum class ListEnd : std::uint8_t { front, back };

// The encoding of a score or of a list position.
struct EncodedNumber {
  std::string_view view() const { return {bytes.data(), bytes.size()}; }

  std::array<char, 8> bytes;
};
EncodedNumber encode_score(double score);

// Sets a member's value, or removes the member if there is no value.
struct ElementUpdate {
  std::string_view member;
  std::optional<std::string_view> value;

  bool operator==(const ElementUpdate&) const = default;
};
// Whether the sizes and the encoding of `update` suit an object of `type`.
bool is_valid_update(ObjectType type, const ElementUpdate& update);

// A member and its value, whose bytes follow it in one allocation. It is immutable, and stays
// readable until the end of the transaction that removes or replaces it.
class Element : public boost::intrusive::set_base_hook<
                    boost::intrusive::optimize_size<true>,
                    boost::intrusive::link_mode<boost::intrusive::normal_link>> {
 public:
  std::string_view member() const {
    return {reinterpret_cast<const char*>(this + 1), member_size_};
  }
  std::string_view value() const { return {member().end(), value_size_}; }
  // 0 outside a sorted set.
  double score() const { return score_; }

 private:
  friend class Object;

  double score_ = 0;
  std::uint32_t member_size_ = 0;
  std::uint32_t value_size_ = 0;
};

// Lookups and changes take O(log N) time.
class Object {
 public:
  Object(ObjectType type, std::pmr::memory_resource& memory);
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object();

  // What a key that does not exist reads as.
  static const Object& get_empty();

  ObjectType type() const { return type_; }
  std::size_t size() const { return elements_.size(); }
  bool empty() const { return elements_.empty(); }
  // The total size of the members and values.
  std::size_t byte_count() const { return byte_count_; }

  const Element* find(std::string_view member) const;
  // In member order, which for a list is its own order.
  auto begin() const { return elements_.begin(); }
  auto end() const { return elements_.end(); }

  // These are for a sorted set, which is ranked by score and then by member, or for a list.

  // Returns the elements whose ranks are in [first_rank, end_rank), which must be within size().
  std::vector<const Element*> get_range(std::size_t first_rank, std::size_t end_rank) const;
  std::size_t get_rank(const Element& element) const;
  // Counts the elements with a score below `score`, or with `includes_equal` not above it.
  std::size_t count_below(double score, bool includes_equal) const;
  // The element at one end of a list that is not empty, and the member for a new element there.
  const Element& get_end(ListEnd end) const;
  EncodedNumber get_next_position(ListEnd end) const;

  // The rest is for ObjectEntry and the log's replay. An element that is not linked belongs to the
  // caller, who passes it to destroy() or links it again.
  struct Replacement {
    Element* removed = nullptr;
    Element* added = nullptr;
  };
  [[nodiscard]] Replacement apply(const ElementUpdate& update);
  // Reverts the latest apply() that has not been reverted.
  void revert(Replacement replacement);
  static void destroy(Element* element, std::pmr::memory_resource& memory);
  // Frees up to `max_count` allocations, and returns how many. After that the object may only be
  // passed to this function or destroyed.
  std::size_t free_elements(std::size_t max_count);

 private:
  struct MemberOf {
    using type = std::string_view;  // NOLINT(readability-identifier-naming): Boost's name
    std::string_view operator()(const Element& element) const { return element.member(); }
  };
  class RankIndex;

  Element* create(std::string_view member, std::string_view value) const;
  void link(Element& element);
  void unlink(Element& element);

  boost::intrusive::set<Element, boost::intrusive::key_of_value<MemberOf>> elements_;
  RankIndex* ranks_ = nullptr;
  std::pmr::memory_resource& memory_;
  std::uint32_t byte_count_ = 0;
  ObjectType type_;
};

}  // namespace holdfast
