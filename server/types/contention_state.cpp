#include "server/types/contention_state.hpp"

namespace holdfast {

[[gnu::noinline]] Handle HolderSet::find(std::string_view owner) const {
  const auto found = by_owner_.find(owner);
  return found == by_owner_.end() ? no_handle : found->second.token_position->second;
}

Handle HolderSet::find(Token token) const {
  const auto found = by_token_.find(token);
  return found == by_token_.end() ? no_handle : found->second;
}

[[gnu::noinline]] void HolderSet::add(Handle handle) {
  const Record& record = slab_[handle];
  by_owner_.emplace(
      record.owner(),
      HolderEntry{by_token_.emplace_hint(by_token_.end(), record.token(), handle),
                  by_deadline_.emplace_hint(by_deadline_.end(), record.deadline(), handle)});
}

[[gnu::noinline]] void HolderSet::remove(Handle handle) {
  const Record& record = slab_[handle];
  const auto found = by_owner_.find(record.owner());
  by_deadline_.erase(found->second.deadline_position);
  by_token_.erase(found->second.token_position);
  by_owner_.erase(found);
}

[[gnu::noinline]] void HolderSet::update_deadline(Handle handle) {
  const Record& record = slab_[handle];
  auto& position = by_owner_.at(record.owner()).deadline_position;
  if (position->first == record.deadline()) return;
  auto node = by_deadline_.extract(position);
  node.value().first = record.deadline();
  position = by_deadline_.insert(by_deadline_.end(), std::move(node));
}

void HolderSet::update_deadlines() {
  for (const auto& [token, handle] : by_token_) update_deadline(handle);
}

Handle HolderSet::find_expired(Instant now) {
  while (!by_deadline_.empty() && by_deadline_.begin()->first < now) {
    const Handle handle = by_deadline_.begin()->second;
    // The record decides, so that a stale index could never end a lease early.
    if (slab_[handle].deadline() < now) return handle;
    update_deadline(handle);
  }
  return no_handle;
}

const Waiter* WaitQueue::find(std::string_view owner) const {
  const auto found = waiters_by_owner_.find(owner);
  return found == waiters_by_owner_.end() ? nullptr : &*found->second;
}

void WaitQueue::enqueue(WaiterId id, std::size_t key_size, const LeaseRequest& request,
                        bool include_info, Account* account) {
  auto found = waiters_by_owner_.find(request.owner);
  if (found == waiters_by_owner_.end()) {
    const auto allocator = waiters_.get_allocator();
    waiters_.push_back({id, std::pmr::string(request.owner, allocator), std::pmr::string(allocator),
                        std::pmr::vector<char>(allocator)});
    // The waiter itself is larger than a record with a short key.
    if (key_size > sizeof(Waiter)) waiters_.back().key_reservation.reserve(key_size);
    found = waiters_by_owner_.emplace(waiters_.back().owner, std::prev(waiters_.end())).first;
  }
  Waiter& waiter = *found->second;
  waiter.id = id;
  waiter.label = request.label.value_or(waiter.label);
  waiter.ttl = request.ttl;
  waiter.mode = request.mode;
  waiter.include_info = include_info;
  waiter.account = account;
}

void WaitQueue::remove(std::string_view owner) {
  const auto found = waiters_by_owner_.find(owner);
  const auto waiter = found->second;
  waiters_by_owner_.erase(found);
  waiters_.erase(waiter);
}

}  // namespace holdfast
