#pragma once

#include <optional>

#include "server/dispatch/server_state.hpp"
#include "server/http/message.hpp"
#include "server/store/scans.hpp"

namespace holdfast {

// An incremental search of all databases for the oldest leases that `user` may access and whose
// key, label or owner contains `query`, ignoring ASCII case. An owner that is hidden from `user`
// matches only a query that equals it, or that is a prefix of its digest.
class LeaseSearch {
 public:
  LeaseSearch(ServerState& server, UserRegistry::UserPtr user, std::string query);

  // Runs for a fraction of a millisecond. Returns the response, or nullopt if work remains.
  std::optional<WebResponse> step();

 private:
  struct Match {
    std::pair<Instant, Token> grant_order;
    Lease lease;  // its string views are empty; the members below own the strings
    std::string key;
    std::string owner;
    std::string label;
    bool shows_owner = false;
  };

  void scan_slices();
  // Returns the cost of the visit, in the units of the scan budget.
  std::size_t visit_lease(const Shard& shard, Handle handle);
  bool is_owner_visible(const Lease& lease) const;
  bool matches_query(const Lease& lease);
  std::string format_json();

  ServerState& server_;
  UserRegistry::UserPtr user_;
  std::string query_;
  std::string lowercase_query_;
  bool is_digest_query_ = false;
  std::size_t pattern_bytes_ = 0;
  Transaction transaction_;
  LeaseCursor cursor_;
  Instant deadline_;
  LogSequenceNumber required_lsn_ = 0;
  bool is_scan_finished_ = false;
  std::vector<Match> oldest_matches_;  // a heap with the newest lease at the front
  std::size_t match_count_ = 0;
  std::string lowercase_field_;
};

}  // namespace holdfast
