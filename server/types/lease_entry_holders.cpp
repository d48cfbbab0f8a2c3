// Inserts, updates and erases the holders of a key, together with the lease state that refers to
// them.
#include <algorithm>
#include <utility>

#include "server/base/invariant.hpp"
#include "server/types/lease_entry.hpp"

namespace holdfast {
namespace {

// No command creates a non-exclusive string key, but the log format can express one. The mode
// takes precedence, because it determines whether the record is in a HolderSet.
RecordKind get_record_kind(const LeaseRequest& request) {
  if (request.mode != Mode::exclusive) return RecordKind::shared_lease;
  if (request.is_object) return RecordKind::object;
  return request.is_string_key ? RecordKind::string : RecordKind::exclusive_lease;
}

}  // namespace

Handle LeaseEntry::grant_lease(const LeaseRequest& request) {
  check_invariant(is_compatible(request.mode, holder_count()) && !in_grace(),
                  "a grant is compatible with the key's holders and outside the grace period");
  return insert_holder(request, issue_token());
}

Token LeaseEntry::issue_token() {
  check_invariant(state_.next_token <= std::to_underlying(max_token), "tokens stay below 2^53");
  return Token{state_.next_token++};
}

Handle LeaseEntry::insert_holder(const LeaseRequest& request, Token token) {
  const Handle handle = key_entry_.insert({.kind = get_record_kind(request),
                                           .ttl = request.ttl,
                                           .token = token,
                                           .owner = request.owner});
  if (request.label) set_label(handle, *request.label);

  link_holder(handle, request.mode);
  ++state_.counts.grants;
  save_state(handle, ChangeKind::granted);
  record_change(handle, ChangeKind::granted);
  return handle;
}

Object& LeaseEntry::create_object(ObjectType type) {
  check_invariant(!is_held(), "an object is created only on a free key");
  const Handle handle = insert_holder({.ttl = infinite_ttl, .is_object = true}, issue_token());
  mark_durable(handle);
  return state_.objects.insert(handle, type);
}

void LeaseEntry::replace_value(std::string_view value) {
  const Handle replaced = get_first_holder();
  const Duration remaining_ttl = get_remaining_ttl(replaced);
  erase_holder(replaced, ChangeKind::released);
  const Handle handle = insert_holder(
      {.owner = value, .ttl = get_stored_ttl(remaining_ttl), .is_string_key = true}, issue_token());
  if (record(replaced).is_durable()) mark_durable(handle);
  if (is_distant_ttl(remaining_ttl)) set_expiry(handle, remaining_ttl);
}

// The record must be in the key already.
void LeaseEntry::link_holder(Handle handle, Mode holder_mode) {
  if (holder_mode != Mode::exclusive) {
    ensure_contention_state();
    contention_->mode = holder_mode;
    contention_->holders.add(handle);
    ++state_.counts.leases_shared;
  }
  ++state_.counts.leases;
}

void LeaseEntry::erase_holder(Handle handle, ChangeKind reason) {
  const Record& holder = record(handle);
  LeaseCounts& counts = state_.counts;
  Instant end_time = now();
  if (reason == ChangeKind::expired) {
    end_time = std::min(end_time, holder.deadline() + Duration{1});
    counts.timer_lags.add(now() - end_time);
  }
  counts.hold_times.add(holder.get_age(end_time));
  counts.releases += reason == ChangeKind::released ? 1 : 0;
  counts.expiries += reason == ChangeKind::expired ? 1 : 0;
  counts.forced_releases += reason == ChangeKind::force_released ? 1 : 0;
  if (reason != ChangeKind::expired) save_state(handle, reason);
  // Shard::clear_changes() frees the record when it processes this change.
  record_change(handle, reason);
  unlink_holder(handle);
}

void LeaseEntry::unlink_holder(Handle handle) {
  const Record& holder = record(handle);
  LeaseCounts& counts = state_.counts;
  Handle successor = no_handle;
  if (mode() != Mode::exclusive) {
    HolderSet& holders = contention_->holders;
    holders.remove(handle);
    --counts.leases_shared;
    if (holders.size() > 0) {
      successor = holders.by_token().rbegin()->second;
    } else {
      contention_->mode = Mode::exclusive;
    }
  }
  key_entry_.erase(handle, successor);

  --counts.leases;
  counts.leases_revoked -= holder.is_revoked() ? 1 : 0;
  counts.leases_durable -= holder.is_durable() ? 1 : 0;
}

Handle LeaseEntry::restore(const Lease& lease, Instant frame_time) {
  // A HolderSet is indexed by owner and by token, so both must be unique whatever the log contains.
  if (const Handle same_owner_holder = find_holder(lease.owner)) {
    erase_holder(same_owner_holder, ChangeKind::released);
  }
  if (const Handle same_token_holder = find_holder(lease.token)) {
    erase_holder(same_token_holder, ChangeKind::released);
  }
  while (!is_compatible(lease.mode, holder_count())) {
    erase_holder(get_first_holder(), ChangeKind::released);
  }

  // The timer wheel and the holder set tolerate only deadlines that move later, so the lease is
  // inserted with the earliest one that Shard::start() can give it.
  const bool has_expiry = lease.remaining_ttl != infinite_ttl || lease.ttl != infinite_ttl;
  const Handle handle = insert_holder({.owner = lease.owner,
                                       .ttl = has_expiry ? Duration{} : infinite_ttl,
                                       .label = lease.label,
                                       .mode = lease.mode,
                                       .is_string_key = lease.is_string_key,
                                       .is_object = lease.object_type != ObjectType::none},
                                      lease.token);
  key_entry_.set_ttl(handle, lease.ttl);
  Record& restored = storage().record(handle);
  restored.set_granted(frame_time - lease.age);
  if (has_expiry) {
    // The log's clock may be behind the shard's, which must not move the record in the wheel.
    restored.set_deadline(Instant{});
    set_deadline(handle, frame_time + lease.remaining_ttl, lease.ttl);
  }
  restored.set_recovered(lease.ttl != infinite_ttl && lease.is_recovered);
  if (lease.is_durable) mark_durable(handle);
  if (lease.revoked) revoke(handle);
  if (contention_ != nullptr) update_contention_state();
  return handle;
}

[[gnu::noinline]] void LeaseEntry::set_deadline(Handle handle, Instant deadline, Duration ttl) {
  Instant stored = deadline;
  if (deadline == Instant::max()) {
    stored = no_deadline;
  } else if (ttl == infinite_ttl) {
    state_.distant_deadlines[handle] = deadline;
    stored = std::min(deadline, no_deadline - Duration{1});
  }
  key_entry_.shorten_deadline(handle, stored);
  key_entry_.extend_deadline(handle, stored);
}

[[gnu::noinline]] void LeaseEntry::mark_durable(Handle handle) {
  if (record(handle).is_durable()) return;
  storage().record(handle).mark_durable();
  // During a replay, a record that has not been erased can have any deadline.
  if (state_.undo.is_recording && !storage().is_live(handle)) return;
  ++state_.counts.leases_durable;
  record_change(handle, ChangeKind::updated);
}

[[gnu::noinline]] void LeaseEntry::relabel(Handle handle, std::string_view label) {
  if (state_.undo.is_recording) {
    state_.undo.labels.emplace_back(handle, state_.labels.get(handle, record(handle)));
    state_.undo.transaction_size->add(state_.undo.labels.back().second.size(), false);
  }
  set_label(handle, label);
  record_change(handle, ChangeKind::modified);
}

void LeaseEntry::prepare_write(Handle handle) {
  save_state(handle, ChangeKind::updated);
  if (!state_.watched_keys.empty()) record_change(handle, ChangeKind::written).is_logged = false;
}

[[gnu::noinline]] void LeaseEntry::set_ttl(Handle handle, Duration ttl) {
  Record& holder = storage().record(handle);
  const bool was_long = storage().ttl_counts().is_long(holder.ttl());
  key_entry_.set_ttl(handle, ttl);
  holder.set_recovered(false);
  record_change(handle, ChangeKind::updated).was_long = was_long;
}

void LeaseEntry::ensure_contention_state() {
  if (contention_ == nullptr) contention_ = &state_.contention.insert(key());
}

[[gnu::noinline]] void LeaseEntry::update_contention_state() {
  if (contention_->is_handoff_pending) return;
  if (can_grant_first_waiter()) {
    contention_->is_handoff_pending = true;
    state_.handoffs.emplace_back(key().hash, contention_);
  } else if (contention_->holders.size() == 0 && !has_waiters()) {
    state_.contention.erase(key(), *contention_);
    contention_ = nullptr;
  }
}

}  // namespace holdfast
