#include "server/types/object_entry.hpp"

#include <utility>

#include "server/base/invariant.hpp"

namespace holdfast {

ObjectEntry::ObjectEntry(Shard& shard, const LeaseEntry& lease_entry, ObjectType type)
    : state_(shard.lease_state()), lease_entry_(lease_entry), type_(type) {
  if (lease_entry.holds_object()) object_ = &state_.objects.get(lease_entry.get_first_holder());
}

void ObjectEntry::put(std::string_view member, std::string_view value) {
  if (object_ == nullptr) object_ = &lease_entry_.create_object(type_);
  apply({member, value});
}

bool ObjectEntry::erase(std::string_view member) {
  if (object().find(member) == nullptr) return false;
  apply({member, std::nullopt});
  state_.undo.has_released = true;
  if (object_->empty()) {
    lease_entry_.remove_lease(lease_entry_.get_first_holder(), ChangeKind::released);
    object_ = nullptr;
  }
  return true;
}

void ObjectEntry::apply(const ElementUpdate& update) {
  check_invariant(state_.undo.is_recording && object_->type() == type_,
                  "an object changes only as its own type, and while its shard is recording");
  const Handle handle = lease_entry_.get_first_holder();
  lease_entry_.prepare_write(handle);
  // An element has up to two allocations, so they cannot be made faster than they are freed.
  state_.objects.free_retired(2);
  state_.undo.elements.push_back({lease_entry_.key().hash, handle, object_->apply(update)});
  state_.undo.transaction_size->add(
      sizeof(ElementUndo) + update.member.size() + update.value.value_or("").size(),
      update.value.has_value());
}

bool ObjectEntry::add_list_waiter(ListWaiter waiter) {
  ListWaitQueue& queue = state_.list_waiters.find_or_insert(lease_entry_.key());
  if (queue.size() >= limits::max_waiters_per_key) return false;
  if (waiter.is_counted) ++state_.counts.waiters;
  const std::uint64_t arrival_number = waiter.wait->arrival_number;
  queue[arrival_number] = std::move(waiter);
  return true;
}

void ObjectEntry::remove_list_waiter(const ListWait& wait) {
  ListWaitQueue* const queue = state_.list_waiters.find(lease_entry_.key());
  if (queue == nullptr) return;
  const auto waiter = queue->find(wait.arrival_number);
  if (waiter == queue->end()) return;
  if (waiter->second.is_counted) --state_.counts.waiters;
  queue->erase(waiter);
  if (queue->empty()) state_.list_waiters.erase(lease_entry_.key());
}

void ObjectEntry::serve_list_waiters() {
  const Key& key = lease_entry_.key();
  ListWaitQueue* const queue = state_.list_waiters.find(key);
  if (queue == nullptr) return;
  auto next = queue->begin();
  for (; next != queue->end() && object_ != nullptr; ++next) {
    if (next->second.is_counted) --state_.counts.waiters;
    ListWait& wait = *next->second.wait;
    if (!wait.try_end()) continue;
    const Element& element = object_->get_end(wait.end);
    wait.key = key.name;
    wait.element = element.value();
    erase(element.member());
    state_.wakeups.push_back({.waiter = wait.id, .hash = key.hash});
  }
  queue->erase(queue->begin(), next);
  if (queue->empty()) state_.list_waiters.erase(key);
}

}  // namespace holdfast
