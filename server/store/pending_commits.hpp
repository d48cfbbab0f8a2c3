#pragma once

#include <cstdint>
#include <utility>

#include <boost/unordered/unordered_flat_map.hpp>

#include "server/journal/log.hpp"
#include "server/types/shard.hpp"

namespace holdfast {

// The keys and leases of one shard whose latest change must be committed before a reply reveals it.
// An id is a hash, so a collision only defers a reply unnecessarily.
class PendingCommits {
 public:
  // The id of a key is `key_hash` itself.
  static std::uint64_t make_lease_id(std::uint64_t key_hash, Token token) {
    return key_hash ^ std::to_underlying(token);
  }

  bool empty() const { return latest_lsn_ == 0; }
  LogSequenceNumber latest_lsn() const { return latest_lsn_; }
  // Returns 0 if `id` has no pending commit.
  LogSequenceNumber find_lsn(std::uint64_t id) const {
    const auto found = lsn_by_id_.find(id);
    return found == lsn_by_id_.end() ? 0 : found->second;
  }

  void add(std::uint64_t id, LogSequenceNumber lsn) {
    LogSequenceNumber& stored = lsn_by_id_[id];
    stored = std::max(stored, lsn);
    latest_lsn_ = std::max(latest_lsn_, lsn);
  }

  // Takes amortized constant time, so it may leave some committed entries in the map.
  void erase_committed(LogSequenceNumber committed_lsn) {
    if (latest_lsn_ <= committed_lsn) {
      if (lsn_by_id_.bucket_count() > 4 * min_prune_size) lsn_by_id_ = {};
      lsn_by_id_.clear();
      latest_lsn_ = 0;
      prune_size_ = min_prune_size;
    } else if (lsn_by_id_.size() >= prune_size_) {
      erase_if(lsn_by_id_, [&](const auto& entry) { return entry.second <= committed_lsn; });
      prune_size_ = std::max(min_prune_size, 2 * lsn_by_id_.size());
    }
  }

 private:
  static constexpr std::size_t min_prune_size = 64;

  LogSequenceNumber latest_lsn_ = 0;
  std::size_t prune_size_ = min_prune_size;
  boost::unordered_flat_map<std::uint64_t, LogSequenceNumber> lsn_by_id_;
};

}  // namespace holdfast
