#pragma once

#include <list>
#include <map>
#include <memory_resource>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/keyspace/key.hpp"
#include "server/keyspace/slab.hpp"
#include "server/types/lease.hpp"

namespace holdfast {

// Clients choose the owners, so they are hashed with the shard's secret, as keys are.
struct OwnerHash {
  std::size_t operator()(std::string_view owner) const { return (*hasher)(owner); }

  const KeyHasher* hasher;
};

// The holders of a non-exclusive key, indexed by owner, by token and by deadline.
class HolderSet {
 public:
  HolderSet(const Slab& slab, OwnerHash hash, std::pmr::memory_resource& memory)
      : slab_(slab), by_owner_(0, hash, &memory), by_token_(&memory), by_deadline_(&memory) {}

  std::size_t size() const { return by_token_.size(); }
  const std::pmr::map<Token, Handle>& by_token() const { return by_token_; }
  Handle find(std::string_view owner) const;
  Handle find(Token token) const;

  void add(Handle handle);
  void remove(Handle handle);
  // Must follow each change to the deadline of `handle`, or of every holder.
  void update_deadline(Handle handle);
  void update_deadlines();

  // Returns a holder whose deadline is before `now`, or no_handle.
  Handle find_expired(Instant now);
  // The set must not be empty.
  Handle get_last_to_expire() const { return by_deadline_.rbegin()->second; }

 private:
  // Removing a holder searches neither tree, because many can expire in one step.
  struct HolderEntry {
    std::pmr::map<Token, Handle>::iterator token_position;
    std::pmr::set<std::pair<Instant, Handle>>::iterator deadline_position;
  };

  const Slab& slab_;
  std::pmr::unordered_map<std::string_view, HolderEntry, OwnerHash> by_owner_;
  std::pmr::map<Token, Handle> by_token_;
  std::pmr::set<std::pair<Instant, Handle>> by_deadline_;
};

struct Waiter {
  WaiterId id;
  std::pmr::string owner;
  std::pmr::string label;
  // As large as the key in the waiter's lease, which a handoff allocates without checking a limit.
  std::pmr::vector<char> key_reservation;
  Duration ttl{};
  Mode mode = Mode::exclusive;
  bool include_info = false;
  Account* account = nullptr;  // to which its lease will be charged

  LeaseRequest to_request() const { return {owner, ttl, label, mode}; }
};

// The waiters for a key, in arrival order. Each owner has at most one.
class WaitQueue {
 public:
  WaitQueue(OwnerHash hash, std::pmr::memory_resource& memory)
      : waiters_(&memory), waiters_by_owner_(0, hash, &memory) {}

  std::size_t size() const { return waiters_.size(); }
  const Waiter* front() const { return waiters_.empty() ? nullptr : &waiters_.front(); }
  const Waiter* find(std::string_view owner) const;

  // If `request.owner` is already waiting, replaces that waiter and keeps its queue position.
  // Otherwise appends a waiter.
  void enqueue(WaiterId id, std::size_t key_size, const LeaseRequest& request, bool include_info,
               Account* account);
  void remove(std::string_view owner);

 private:
  std::pmr::list<Waiter> waiters_;
  std::pmr::unordered_map<std::string_view, std::pmr::list<Waiter>::iterator, OwnerHash>
      waiters_by_owner_;
};

// The state of a key in addition to its records. It exists only while the key has waiters,
// non-exclusive holders or a pending handoff.
struct ContentionState {
  ContentionState(const Key& key, const Slab& slab, OwnerHash hash,
                  std::pmr::memory_resource& memory)
      : name(key.name, &memory), db(key.db), holders(slab, hash, memory), waiters(hash, memory) {}

  std::pmr::string name;
  std::uint8_t db;
  Mode mode = Mode::exclusive;      // the mode of the current holders
  bool is_handoff_pending = false;  // LeaseState::handoffs points here
  HolderSet holders;
  WaitQueue waiters;
};

}  // namespace holdfast
