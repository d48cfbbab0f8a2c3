#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace holdfast {

// A set of commands, by Command::index. It has no fixed size.
class CommandSet {
 public:
  static CommandSet make_all() {
    CommandSet all;
    all.contains_rest_ = true;
    return all;
  }

  bool contains(std::size_t index) const {
    return index < members_.size() ? members_[index] : contains_rest_;
  }
  bool empty() const { return !contains_rest_ && !std::ranges::contains(members_, true); }
  bool is_all() const { return contains_rest_ && !std::ranges::contains(members_, false); }

  void add(std::size_t index) { set(index, true); }
  // Adds the members of `other` if `is_member`, and otherwise removes them.
  void assign(const CommandSet& other, bool is_member) {
    for (std::size_t index = 0; index < std::max(members_.size(), other.members_.size()); ++index) {
      if (other.contains(index)) set(index, is_member);
    }
    if (other.contains_rest_) contains_rest_ = is_member;
  }

 private:
  void set(std::size_t index, bool is_member) {
    if (index >= members_.size()) members_.resize(index + 1, contains_rest_);
    members_[index] = is_member;
  }

  std::vector<bool> members_;
  bool contains_rest_ = false;  // applies to every index past the end of `members_`
};

}  // namespace holdfast
