// The wait queue of a key. Grants, timeouts and disconnects are all decided here, so each wait has
// exactly one outcome.
#include <algorithm>
#include <memory>
#include <utility>

#include "server/types/lease_entry.hpp"

namespace holdfast {
namespace {

std::size_t get_lease_size(const Key& key, const LeaseRequest& request) {
  return sizeof(Record) + key.name.size() + request.owner.size() +
         request.label.value_or("").size();
}

}  // namespace

bool LeaseEntry::add_waiter(WaiterId id, const LeaseRequest& request, bool include_info) {
  ensure_contention_state();
  if (const Waiter* superseded = contention_->waiters.find(request.owner)) {
    state_.wakeups.push_back({.waiter = superseded->id, .hash = key().hash});
    state_.waiter_lease_bytes -= get_lease_size(key(), superseded->to_request());
  } else if (contention_->waiters.size() >= limits::max_waiters_per_key) {
    return false;
  } else {
    ++state_.counts.waiters;
  }
  contention_->waiters.enqueue(id, key().name.size(), request, include_info,
                               storage().ledger().current_account());
  // A resent request with no label keeps the earlier one, so the stored waiter gives the size.
  state_.waiter_lease_bytes +=
      get_lease_size(key(), contention_->waiters.find(request.owner)->to_request());
  // A resent request with a different mode may now be compatible with the holders.
  update_contention_state();
  return true;
}

bool LeaseEntry::remove_waiter(WaiterId id, std::string_view owner) {
  const Waiter* waiter = contention_ != nullptr ? contention_->waiters.find(owner) : nullptr;
  if (waiter == nullptr || waiter->id != id) return false;
  erase_waiter(*waiter, owner);
  // This waiter may have been the only one blocking the shared requests behind it.
  update_contention_state();
  return true;
}

[[gnu::noinline]] void LeaseEntry::update_waiters_after_grant(Handle granted) {
  if (contention_ == nullptr) return;
  if (!state_.undo.is_recording) cancel_waiter(record(granted).owner());
  update_contention_state();
}

void LeaseEntry::cancel_waiter(std::string_view owner) {
  const Waiter* waiter = contention_->waiters.find(owner);
  if (waiter == nullptr) return;
  state_.wakeups.push_back({.waiter = waiter->id, .hash = key().hash});
  erase_waiter(*waiter, owner);
}

void LeaseEntry::erase_waiter(const Waiter& waiter, std::string_view owner) {
  state_.waiter_lease_bytes -= get_lease_size(key(), waiter.to_request());
  --state_.counts.waiters;
  contention_->waiters.remove(owner);
}

bool LeaseEntry::can_grant_first_waiter() const {
  const Waiter* waiter = contention_->waiters.front();
  // An owner whose lease was revoked must wait for that lease to end, like any other owner.
  return waiter != nullptr && !in_grace() && is_compatible(waiter->mode, holder_count()) &&
         find_holder(waiter->owner) == no_handle;
}

std::size_t LeaseEntry::get_max_listed_for_waiter() const {
  const std::size_t waiter_count = contention_ != nullptr ? contention_->waiters.size() : 0;
  return std::clamp(limits::max_listed_holders_per_queue / std::max(waiter_count, 1UZ), 1UZ,
                    limits::max_listed_holders);
}

void LeaseEntry::grant_to_waiters() {
  // See UndoLog: these grants are never rolled back.
  const bool was_recording = std::exchange(state_.undo.is_recording, false);
  const std::size_t max_listed_count = get_max_listed_for_waiter();
  std::vector<std::pair<std::size_t, const Record*>> info_requests;  // a wakeup index and its lease
  Account* const caller_account = storage().ledger().current_account();
  while (can_grant_first_waiter()) {
    const Waiter* waiter = contention_->waiters.front();
    storage().ledger().set_current_account(waiter->account);
    const Record& granted = record(grant_lease(waiter->to_request()));
    if (waiter->include_info) info_requests.emplace_back(state_.wakeups.size(), &granted);
    state_.wakeups.push_back({.waiter = waiter->id, .token = granted.token(), .hash = key().hash});
    erase_waiter(*waiter, granted.owner());
  }
  if (!info_requests.empty()) {
    const auto info =
        std::make_shared<const KeyInfo>(get_key_info({.max_count = max_listed_count}));
    for (const auto& [index, granted] : info_requests) {
      state_.wakeups[index].info = info;
      if (granted->token() <= info->holders.back().token) continue;
      state_.wakeups[index].own_info = std::make_shared<const KeyInfo>(
          get_key_info({.owner = granted->owner(), .max_count = 0}));
    }
  }
  storage().ledger().set_current_account(caller_account);
  state_.undo.is_recording = was_recording;
  contention_->is_handoff_pending = false;
  update_contention_state();
}

}  // namespace holdfast
