#pragma once

#include <array>
#include <vector>

#include "server/dispatch/call.hpp"

namespace holdfast {

// Decides, for one command, which owners its reply may show. Anyone who knows an owner can release
// its lease, so a user without @force sees only the values of string keys and the owners that the
// request named. A script names each element of its ARGV.
class OwnerRedactor {
 public:
  // `named_owners` are the command's own owner arguments. An empty one matches no lease.
  explicit OwnerRedactor(const Context& context, std::array<std::string_view, 2> named_owners = {})
      : context_(context), named_owners_(named_owners) {}

  bool is_visible(std::string_view owner, bool is_string_key) {
    return is_string_key || is_lock_owner_visible(owner);
  }
  bool is_named(std::string_view owner);
  // Writes `owner` or its digest.
  void write_owner(ReplyWriter& reply, std::string_view owner, bool is_string_key);

 private:
  bool is_lock_owner_visible(std::string_view owner);

  const Context& context_;
  std::array<std::string_view, 2> named_owners_;
  // Filled on first use. Sorted, because both ARGV and a reply can have thousands of elements.
  std::vector<std::string_view> script_arguments_;
};

}  // namespace holdfast
