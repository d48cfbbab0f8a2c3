// The rules for acquiring, renewing and ending leases. lease_entry_waiters.cpp has those of the
// wait queue, and lease_entry_holders.cpp the bookkeeping that both use.
#include "server/types/lease_entry.hpp"

#include <algorithm>
#include <utility>

namespace holdfast {

Handle LeaseEntry::find_holder(Token token) const {
  if (mode() != Mode::exclusive) return contention_->holders.find(token);
  const Handle holder = get_first_holder();
  return is_held() && record(holder).token() == token ? holder : no_handle;
}

std::size_t LeaseEntry::holder_count() const {
  if (mode() != Mode::exclusive) return contention_->holders.size();
  return is_held() ? 1 : 0;
}

std::vector<Handle> LeaseEntry::get_holders(Token after_token, std::size_t max_count) const {
  std::vector<Handle> handles;
  if (mode() != Mode::exclusive) {
    const auto& by_token = contention_->holders.by_token();
    for (auto next = by_token.upper_bound(after_token);
         next != by_token.end() && handles.size() < max_count; ++next) {
      handles.push_back(next->second);
    }
  } else if (is_held() && max_count > 0 && record(get_first_holder()).token() > after_token) {
    handles.push_back(get_first_holder());
  }
  return handles;
}

[[gnu::noinline]] KeyInfo LeaseEntry::get_key_info(const HolderSelection& selection) const {
  KeyInfo info;
  info.snapshot_time = now();
  info.in_grace = in_grace();
  info.mode = mode();
  info.holder_count = holder_count();
  info.waiter_count = contention_ != nullptr ? contention_->waiters.size() : 0;
  info.time_until_free = std::max(state_.grace_end - now(), Duration{});
  if (is_held()) {
    const Handle last =
        mode() == Mode::exclusive ? get_first_holder() : contention_->holders.get_last_to_expire();
    info.time_until_free = std::max(info.time_until_free, get_remaining_ttl(last));
  }

  std::size_t text_size = 0;
  const auto list_holder = [&](Handle handle) {
    const Lease& lease = info.holders.emplace_back(get_lease(handle));
    text_size += lease.owner.size() + lease.label.size();
  };
  const std::size_t max_text_size =
      limits::max_listed_holder_bytes * selection.max_count / limits::max_listed_holders;
  Handle own_lease = selection.owner.empty() ? no_handle : find_holder(selection.owner);
  for (const Handle handle : get_holders(selection.after_token, selection.max_count)) {
    if (text_size >= max_text_size) break;
    list_holder(handle);
    if (handle == own_lease) own_lease = no_handle;
  }
  if (own_lease != no_handle) list_holder(own_lease);

  info.text.resize(text_size);
  char* output = info.text.data();
  for (Lease& lease : info.holders) {
    lease.key = {};
    for (std::string_view* text : {&lease.owner, &lease.label}) {
      output += text->copy(output, text->size());
      *text = {output - text->size(), text->size()};
    }
  }
  return info;
}

bool LeaseEntry::is_compatible(Mode requested_mode, std::size_t other_holder_count) const {
  const std::size_t permits =
      std::min(static_cast<std::size_t>(requested_mode), limits::max_holders_per_key);
  return other_holder_count == 0 || (requested_mode == mode() && other_holder_count < permits);
}

AcquireDecision LeaseEntry::evaluate_request(const LeaseRequest& request) const {
  if (!is_held()) {
    return in_grace() || has_waiters() ? AcquireDecision::busy : AcquireDecision::grant;
  }

  const Handle own_lease = find_holder(request.owner);
  if (own_lease != no_handle && !record(own_lease).is_revoked()) {
    return evaluate_renewal(own_lease, request);
  }
  if (is_limit(request.mode) && is_limit(mode()) && request.mode != mode()) {
    return AcquireDecision::limit_mismatch;
  }
  if (in_grace()) return AcquireDecision::busy;

  if (request.takeover_token != Token::none) {
    const Handle replaced = find_holder(request.takeover_token);
    const bool can_take_over = replaced != no_handle &&
                               (own_lease == no_handle || own_lease == replaced) &&
                               is_compatible(request.mode, holder_count() - 1);
    return can_take_over ? AcquireDecision::grant : AcquireDecision::busy;
  }
  if (own_lease != no_handle || contention_ == nullptr || has_waiters()) {
    return AcquireDecision::busy;
  }
  if (is_compatible(request.mode, holder_count())) return AcquireDecision::grant;
  const bool both_shared = request.mode == Mode::shared && mode() == Mode::shared;
  return both_shared ? AcquireDecision::too_many_holders : AcquireDecision::busy;
}

AcquireDecision LeaseEntry::evaluate_renewal(Handle own_lease, const LeaseRequest& request) const {
  if (request.mode != mode()) return AcquireDecision::own_mode_mismatch;
  if (request.label && *request.label != state_.labels.get(own_lease, record(own_lease))) {
    return AcquireDecision::relabel;
  }
  return request.ttl > record(own_lease).ttl() ? AcquireDecision::raise_ttl
                                               : AcquireDecision::renew;
}

Token LeaseEntry::acquire(const LeaseRequest& request, AcquireDecision decision) {
  if (decision != AcquireDecision::grant) {
    const Handle own_lease = find_holder(request.owner);
    renew(own_lease, request.ttl);
    if (decision == AcquireDecision::relabel) relabel(own_lease, *request.label);
    return record(own_lease).token();
  }

  bool is_durable = false;
  if (request.takeover_token != Token::none && is_held()) {
    const Handle replaced = find_holder(request.takeover_token);
    is_durable = record(replaced).is_durable();
    erase_holder(replaced, request.is_forced ? ChangeKind::force_released : ChangeKind::released);
  }
  const Handle granted = grant_lease(request);
  if (is_durable) mark_durable(granted);
  const Token token = record(granted).token();
  if (contention_ != nullptr) update_waiters_after_grant(granted);
  return token;
}

[[gnu::noinline]] void LeaseEntry::convert_to_lease(Handle handle, Duration ttl) {
  if (record(handle).is_string_key()) {
    save_state(handle, ChangeKind::updated);
    storage().record(handle).set_kind(RecordKind::exclusive_lease);
    record_change(handle, ChangeKind::updated);
  }
  if (record(handle).ttl() == infinite_ttl) set_expiry(handle, ttl);
}

// A crash gives a lease its logged TTL, so a deadline that is far below that must be logged.
void LeaseEntry::set_expiry(Handle handle, Duration ttl, bool logs_shortening) {
  Record& holder = storage().record(handle);
  prepare_write(handle);
  if (holder.has_distant_deadline() || is_distant_ttl(ttl)) [[unlikely]] {
    // The log has a distant deadline exactly, so each change to or from one is logged.
    const Duration logged_ttl = get_stored_ttl(ttl);
    set_deadline(handle, ttl == infinite_ttl ? Instant::max() : now() + ttl, logged_ttl);
    return set_ttl(handle, logged_ttl);
  }
  const Instant deadline = storage().compute_deadline(ttl);
  const bool is_shortened = deadline < holder.deadline();
  const bool gains_expiry = holder.ttl() == infinite_ttl && is_shortened;
  const bool is_logged = logs_shortening && is_shortened && 2 * ttl < holder.ttl();
  key_entry_.shorten_deadline(handle, deadline);
  if (gains_expiry || (is_logged && holder.is_redis_key())) {
    set_ttl(handle, ttl);
  } else if (is_logged) {
    // LOCK's lease keeps its TTL, because that is what a plain TOUCH promises.
    holder.set_recovered(true);
    record_change(handle, ChangeKind::updated);
    return;
  }
  extend(handle, ttl);
}

void LeaseEntry::revoke(Handle handle) {
  if (record(handle).is_revoked()) return;
  save_state(handle, ChangeKind::updated);
  storage().record(handle).set_revoked(true);
  ++state_.counts.leases_revoked;
  record_change(handle, ChangeKind::revoked);
}

void LeaseEntry::remove_lease(Handle handle, ChangeKind reason) {
  erase_holder(handle, reason);
  if (state_.undo.is_recording && reason != ChangeKind::expired) state_.undo.has_released = true;
  if (contention_ != nullptr) update_contention_state();
}

[[gnu::noinline]] bool LeaseEntry::reclaim(const LeaseRequest& request, Token token) {
  if (find_holder(token) != no_handle) return false;
  const Handle own_lease = find_holder(request.owner);
  if (own_lease != no_handle && record(own_lease).token() > token) return false;

  if (own_lease != no_handle || !is_compatible(request.mode, holder_count())) {
    const bool is_same_mode = request.mode == mode();
    if (!is_same_mode && !get_holders(token, 1).empty()) return false;
    const std::vector<Handle> conflicting_holders =
        is_same_mode && own_lease != no_handle
            ? std::vector{own_lease}
            : get_holders(Token::none, is_same_mode ? 1 : SIZE_MAX);
    if (record(conflicting_holders.back()).token() > token) return false;
    for (const Handle holder : conflicting_holders) {
      erase_holder(holder, ChangeKind::force_released);
    }
  }
  const Handle handle = insert_holder(request, token);
  state_.next_token = std::max(state_.next_token, std::to_underlying(token) + 1);
  update_waiters_after_grant(handle);
  return true;
}

void LeaseEntry::expire_holders(std::size_t& budget) {
  for (; budget > 0 && mode() != Mode::exclusive; --budget) {
    const Handle handle = contention_->holders.find_expired(now());
    if (handle == no_handle) return;
    remove_lease(handle, ChangeKind::expired);
  }
}

[[gnu::noinline]] void LeaseEntry::expire_and_grant() {
  if (mode() == Mode::exclusive) {
    if (is_held() && key_entry_.is_expired()) erase_holder(get_first_holder(), ChangeKind::expired);
  } else {
    while (const Handle handle = contention_->holders.find_expired(now())) {
      erase_holder(handle, ChangeKind::expired);
    }
  }
  // All of a transaction's commands see one instant, so these leases expired before it began. The
  // result is that of an expiry sweep that committed just before the transaction.
  if (contention_ != nullptr && !contention_->is_handoff_pending) grant_to_waiters();
}

}  // namespace holdfast
