// The lease rules for one key. Each holder is one record of the key:
//
//   LeaseEntry --> KeyEntry --> primary record, the only one of an exclusive key
//              \-> ContentionState, only if the key has waiters or a non-exclusive mode
//                    HolderSet --> every record of a non-exclusive key
//                    WaitQueue
//
// Exclusive, shared and limited leases differ only in how many holders is_compatible() allows.
//
// Invariant between calls: no holder is past its deadline, and if the first waiter can be granted,
// a handoff is pending. Handoffs run when the transaction commits, so that no later command of the
// transaction can end a lease whose token a waiter is about to receive.
//
// An entry caches its lookups, so only the most recent entry opened on a key may be used.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "server/keyspace/key_entry.hpp"
#include "server/types/lease_state.hpp"
#include "server/types/shard.hpp"

namespace holdfast {

// The outcome that a LeaseRequest would have.
enum class AcquireDecision : std::uint8_t {
  grant,
  renew,
  raise_ttl,  // a renewal with a longer TTL than the lease has
  relabel,    // a renewal with a different label
  // The remaining decisions change nothing.
  busy,
  own_mode_mismatch,
  limit_mismatch,
  too_many_holders,
};
constexpr bool is_success(AcquireDecision decision) { return decision < AcquireDecision::busy; }

class LeaseEntry {
 public:
  // Looks up `key`, removes its expired holders and passes it on from them to its waiters.
  static LeaseEntry open(Shard& shard, const Key& key) {
    LeaseEntry entry(shard.storage(), shard.lease_state(), key);
    if (entry.contention_ != nullptr || (entry.is_held() && entry.key_entry_.is_expired())) {
      entry.expire_and_grant();
    }
    return entry;
  }
  // Only looks up `key`, so a holder may be past its deadline. This is for log replay, and for the
  // expiry sweep, which must remove holders one at a time to stay within its budget.
  static LeaseEntry open_without_expiry(Shard& shard, const Key& key) {
    return {shard.storage(), shard.lease_state(), key};
  }

  const Key& key() const { return key_entry_.key(); }
  bool is_held() const { return key_entry_.exists(); }
  bool has_waiters() const { return contention_ != nullptr && contention_->waiters.size() > 0; }
  bool in_grace() const { return state_.in_grace(now()); }
  Mode mode() const { return contention_ != nullptr ? contention_->mode : Mode::exclusive; }
  bool holds_object() const { return is_held() && key_entry_.kind() == RecordKind::object; }
  ObjectType object_type() const {
    return holds_object() ? state_.objects.get(get_first_holder()).type() : ObjectType::none;
  }
  std::size_t holder_count() const;
  // Takes O(log H) for H holders, plus the time to copy those that it lists.
  KeyInfo get_key_info(const HolderSelection& selection = {}) const;
  // The HolderSelection::max_count for a reply to one of the key's waiters.
  std::size_t get_max_listed_for_waiter() const;

  // These return no_handle if there is no such holder. The first holder of an exclusive key is its
  // only one; that of any other key is arbitrary.
  Handle get_first_holder() const { return key_entry_.primary(); }
  Handle find_holder(std::string_view owner) const {
    if (mode() != Mode::exclusive) return contention_->holders.find(owner);
    const Handle holder = get_first_holder();
    return is_held() && record(holder).owner() == owner ? holder : no_handle;
  }
  Handle find_holder(Token token) const;

  // The first `max_count` holders whose tokens are above `after_token`, in token order.
  std::vector<Handle> get_holders(Token after_token = Token::none,
                                  std::size_t max_count = SIZE_MAX) const;
  const Record& record(Handle handle) const { return storage().record(handle); }
  Lease get_lease(Handle handle) const { return make_lease(storage(), state_, handle, mode()); }
  // Returns infinite_ttl if the lease has no expiry.
  Duration get_remaining_ttl(Handle handle) const {
    return holdfast::get_remaining_ttl(storage(), state_, handle);
  }

  AcquireDecision evaluate_request(const LeaseRequest& request) const;
  // Executes `request`. `decision` is the result of evaluate_request(), and must be a success.
  Token acquire(const LeaseRequest& request, AcquireDecision decision);
  // Moves the deadline to `ttl` from now, unless that is earlier.
  void extend(Handle handle, Duration ttl) {
    const Record& holder = record(handle);
    save_state(handle, ChangeKind::updated);
    if (ttl > holder.ttl() || holder.is_recovered()) [[unlikely]] {
      set_ttl(handle, std::max(ttl, holder.ttl()));
    }
    key_entry_.extend_deadline(handle, storage().compute_deadline(ttl));
    if (mode() != Mode::exclusive) contention_->holders.update_deadline(handle);
  }
  // Renews a lease under LOCK's rules, which from then on apply to a string key too. It never moves
  // the deadline earlier, except that it gives one to a lease that has none.
  void renew(Handle handle, Duration ttl) {
    const Record& holder = record(handle);
    if (holder.is_string_key() || holder.ttl() == infinite_ttl) [[unlikely]] {
      convert_to_lease(handle, ttl);
    }
    extend(handle, ttl);
  }
  // Sets the deadline of an exclusive lease to `ttl` from now, even if that is earlier.
  // `ttl` may be up to max_distant_ttl. Without `logs_shortening`, a crash may restore the longer
  // TTL, unless that was infinite.
  void set_expiry(Handle handle, Duration ttl, bool logs_shortening = true);
  void revoke(Handle handle);
  void remove_lease(Handle handle, ChangeKind reason);

  // Removes at most `budget` expired holders of a non-exclusive key, and subtracts them. Unlike
  // open(), it leaves any handoff to the commit.
  void expire_holders(std::size_t& budget);

  // The next two leave it to the caller to respect a grace period.
  // Grants the key, which must be free, to a new empty object with no expiry.
  Object& create_object(ObjectType type);
  // Replaces a string key by one with `value` and the same deadline.
  void replace_value(std::string_view value);

  // Must precede each write by a Redis command to the existing record `handle`.
  void prepare_write(Handle handle);
  // Marks the record `handle`, which may have been erased, and logs that.
  void mark_durable(Handle handle);
  // Reverts the change that `undo` recorded, which must be the key's latest.
  void revert(const RecordUndo& undo);

  // Recreates a lease that was issued `token` but is no longer stored. If it conflicts with a
  // current holder, the higher token wins. Returns whether the lease was recreated.
  bool reclaim(const LeaseRequest& request, Token token);
  // Inserts a lease from the log, replacing every holder that conflicts with it. See
  // Shard::restore() for `frame_time`.
  Handle restore(const Lease& lease, Instant frame_time);

  // Enqueues a request whose decision is `busy`, or returns false if the queue is full. The wait
  // ends with either a Wakeup or remove_waiter(). `include_info` requests Wakeup::info.
  bool add_waiter(WaiterId id, const LeaseRequest& request, bool include_info);
  // Returns false if the wait has already ended, in which case its Wakeup is pending delivery.
  bool remove_waiter(WaiterId id, std::string_view owner);
  // Ends any wait by the owner of the new lease `granted`. That cannot be rolled back, so a shard
  // that is recording calls this again at commit.
  void update_waiters_after_grant(Handle granted);
  // Grants the key to the waiters that can have it, in order.
  void grant_to_waiters();

 private:
  LeaseEntry(ShardStorage& storage, LeaseState& state, const Key& key)
      : key_entry_(storage, key), state_(state), contention_(state.contention.find(key)) {}

  ShardStorage& storage() const { return key_entry_.storage(); }
  Instant now() const { return storage().now(); }
  // Whether a lease in `requested_mode` can coexist with `other_holder_count` current holders.
  bool is_compatible(Mode requested_mode, std::size_t other_holder_count) const;
  AcquireDecision evaluate_renewal(Handle own_lease, const LeaseRequest& request) const;

  void convert_to_lease(Handle handle, Duration ttl);

  void expire_and_grant();
  bool can_grant_first_waiter() const;
  // Schedules a handoff if one is possible, and erases the contention state if it is unused.
  void update_contention_state();
  void cancel_waiter(std::string_view owner);
  // `owner` equals that of `waiter`, but must outlive it.
  void erase_waiter(const Waiter& waiter, std::string_view owner);
  void ensure_contention_state();

  // These keep the records, the holder set, the statistics and the change list consistent. They
  // do not grant to waiters.
  Handle grant_lease(const LeaseRequest& request);
  Token issue_token();
  Handle insert_holder(const LeaseRequest& request, Token token);
  void erase_holder(Handle handle, ChangeKind reason);
  void link_holder(Handle handle, Mode holder_mode);
  void unlink_holder(Handle handle);
  void set_label(Handle handle, std::string_view label) {
    state_.labels.set(handle, storage().record(handle), label);
  }
  void relabel(Handle handle, std::string_view label);
  // Moves the deadline in either direction. `deadline` is as in RecordState, and `ttl` is its TTL.
  void set_deadline(Handle handle, Instant deadline, Duration ttl);
  // Must precede each change to the record `handle`, and follow its insertion.
  void save_state(Handle handle, ChangeKind kind) {
    if (state_.undo.is_recording) [[unlikely]] {
      append_undo(handle, kind);
    }
  }
  void append_undo(Handle handle, ChangeKind kind);
  // Logs `ttl` as the lease's TTL, and clears its recovered mark.
  void set_ttl(Handle handle, Duration ttl);
  Change& record_change(Handle handle, ChangeKind kind) {
    const bool can_undo = state_.undo.is_recording && kind != ChangeKind::expired;
    if (can_undo) [[unlikely]] {
      count_change(handle, kind);
    }
    return state_.changes.emplace_back(key().hash, handle, mode(), kind, can_undo);
  }
  void count_change(Handle handle, ChangeKind kind) const;

  KeyEntry key_entry_;
  LeaseState& state_;
  ContentionState* contention_;
};

}  // namespace holdfast
