#pragma once

#include "server/base/glob.hpp"
#include "server/dispatch/client_state.hpp"

namespace holdfast {

// The work that a command on the whole keyspace does in one slice, in leases examined.
inline constexpr std::size_t slice_budget = 1024;

// Selects the records in a client's database that match a pattern and that its user may read.
class KeyFilter {
 public:
  KeyFilter(const ClientState& client, std::string_view pattern)
      : glob_(pattern), db_(client.db), user_(*client.user()) {}

  const std::string& pattern() const { return glob_.pattern(); }
  bool matches(const Record& record) const {
    return record.db() == db_ && glob_.matches(record.key()) && user_.can_read_key(record.key());
  }
  bool matches_writable(const Record& record) const {
    return matches(record) && user_.can_access_key(record.key());
  }
  // The cost of matches() in units of `slice_budget`: a long pattern on a long key counts as many
  // leases.
  std::size_t estimate_cost(const Record& record) const {
    return 1 + pattern().size() * record.key().size() / 512;
  }

 private:
  Glob glob_;
  std::uint8_t db_;
  User user_;  // copied, because the ACL file may be reloaded between slices
};

}  // namespace holdfast
