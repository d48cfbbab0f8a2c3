// Ends a recorded transaction in one shard, by rolling it back or by reducing it to its net effect.
#include <algorithm>
#include <ranges>

#include "server/types/object_entry.hpp"

namespace holdfast {
namespace {

template <typename Item>
void clear_and_trim(std::vector<Item>& items) {
  constexpr std::size_t max_retained_capacity = 64;
  items.clear();
  if (items.capacity() > max_retained_capacity) items.shrink_to_fit();
}

bool have_equal_values(const Element* left, const Element* right) {
  return left == nullptr || right == nullptr ? left == right : left->value() == right->value();
}

// Whether the log's record of `before` still covers `after`.
bool is_renewal(const RecordState& before, RecordState after) {
  const bool is_deadline_logged = before.is_recovered || before.ttl == infinite_ttl;
  if (!is_deadline_logged && after.deadline >= before.deadline && after.ttl <= before.ttl) {
    after.deadline = before.deadline;
    after.ttl = before.ttl;
  }
  return after == before;
}

}  // namespace

void Shard::begin_recording(TransactionSize& size) {
  leases_.undo.transaction_size = &size;
  leases_.undo.is_recording = true;
  leases_.undo.has_released = false;
  leases_.undo.first_token = next_token();
}

void Shard::roll_back() {
  UndoLog& undo = leases_.undo;
  for (const ElementUndo& entry : undo.elements | std::views::reverse) {
    leases_.objects.get(entry.handle).revert(entry.replacement);
  }
  for (const auto& [handle, label] : undo.labels | std::views::reverse) {
    leases_.labels.set(handle, storage_.record(handle), label);
  }
  for (const RecordUndo& entry : undo.records | std::views::reverse) {
    LeaseEntry::open_without_expiry(*this, get_key(entry.handle, entry.hash)).revert(entry);
    if (entry.kind == ChangeKind::granted) free_record(entry.handle);
  }
  std::erase_if(leases_.changes, [](const Change& change) { return change.can_undo; });
  undo.elements.clear();
  undo.labels.clear();
  undo.records.clear();
}

bool Shard::has_written_key_without_expiry() const {
  return std::ranges::any_of(leases_.undo.records, [&](const RecordUndo& entry) {
    return is_live(entry.handle) && record(entry.handle).ttl() == infinite_ttl;
  });
}

void Shard::serve_list_waiters() {
  if (leases_.list_waiters.empty()) return;
  // A copy, because serving a waiter appends to the undo log.
  for (const RecordUndo& entry : std::vector(leases_.undo.records)) {
    if (!is_live(entry.handle) || get_object_type(entry.handle) != ObjectType::list) continue;
    const Key key = get_key(entry.handle, entry.hash);
    ObjectEntry(*this, LeaseEntry::open_without_expiry(*this, key), ObjectType::list)
        .serve_list_waiters();
  }
}

bool Shard::collect_object_changes() {
  UndoLog& undo = leases_.undo;
  const auto get_element_id = [](const ElementUndo& entry) {
    return std::pair(entry.handle, entry.member());
  };
  if (undo.elements.size() > 1 && !std::ranges::is_sorted(undo.elements, {}, get_element_id)) {
    std::ranges::stable_sort(undo.elements, {}, get_element_id);
  }
  const auto is_same_element = [&](const ElementUndo& left, const ElementUndo& right) {
    return get_element_id(left) == get_element_id(right);
  };
  for (const auto entries : undo.elements | std::views::chunk_by(is_same_element)) {
    const ElementUndo& first = entries.front();
    const Element* const last = entries.back().replacement.added;
    // A new object is logged whole, and a deleted one not at all.
    if (record(first.handle).token() >= undo.first_token || !is_live(first.handle) ||
        have_equal_values(first.replacement.removed, last)) {
      continue;
    }
    if (undo.net_updates.empty() || undo.net_updates.back().first != first.handle) {
      leases_.changes.emplace_back(first.hash, first.handle, Mode::exclusive, ChangeKind::modified,
                                   true);
    }
    undo.net_updates.emplace_back(first.handle, ElementUpdate{first.member()});
    if (last != nullptr) undo.net_updates.back().second.value = last->value();
  }
  return !undo.net_updates.empty() ||
         std::ranges::any_of(undo.records, [&](const RecordUndo& entry) {
           return entry.kind != ChangeKind::updated && record(entry.handle).is_object();
         });
}

void Shard::mark_written_keys_durable() {
  for (const RecordUndo& entry : leases_.undo.records) {
    if (record(entry.handle).is_durable()) continue;
    LeaseEntry::open_without_expiry(*this, get_key(entry.handle, entry.hash))
        .mark_durable(entry.handle);
  }
}

void Shard::end_recording() {
  UndoLog& undo = leases_.undo;
  undo.is_recording = false;
  if (leases_.counts.waiters > 0) {
    for (const RecordUndo& entry : undo.records) {
      if (entry.kind != ChangeKind::granted || !is_live(entry.handle)) continue;
      LeaseEntry::open_without_expiry(*this, get_key(entry.handle, entry.hash))
          .update_waiters_after_grant(entry.handle);
    }
  }
  const auto is_update = [](const Change& change) {
    return change.can_undo && change.kind != ChangeKind::granted && !ends_lease(change.kind);
  };
  if (std::ranges::any_of(leases_.changes, is_update)) merge_updates();
  clear_and_trim(undo.records);
  clear_and_trim(undo.labels);
}

// A record is logged with its state at commit, so one change of each record is enough, and none if
// the net effect is a renewal.
void Shard::merge_updates() {
  std::vector<RecordUndo>& records = leases_.undo.records;
  if (records.size() > 1) std::ranges::stable_sort(records, {}, &RecordUndo::handle);
  for (Change& change : leases_.changes) {
    if (!change.can_undo || !change.is_logged || ends_lease(change.kind)) continue;
    RecordUndo& first = *std::ranges::lower_bound(records, change.handle, {}, &RecordUndo::handle);
    const bool existed = first.kind != ChangeKind::granted;
    change.was_long = existed && storage_.ttl_counts().is_long(first.before.ttl);
    if (first.is_logged) {
      change.is_logged = false;
    } else if (existed && change.kind == ChangeKind::updated &&
               is_renewal(first.before, get_record_state(storage_, leases_, change.handle))) {
      change.is_logged = false;
      KeyEntry(storage_, get_key(change.handle, change.hash))
          .set_ttl(change.handle, first.before.ttl);
    } else {
      first.is_logged = true;
    }
  }
}

void Shard::append_element_updates(Handle handle, bool is_whole,
                                   std::vector<ElementUpdate>& updates) const {
  if (is_whole) {
    for (const Element& element : leases_.objects.get(handle)) {
      updates.emplace_back(element.member(), element.value());
    }
    return;
  }
  const auto get_handle = [](const auto& update) { return update.first; };
  updates.append_range(std::ranges::equal_range(leases_.undo.net_updates, handle, {}, get_handle) |
                       std::views::values);
}

void Shard::clear_changes() {
  if (!leases_.watched_keys.empty()) update_watched_keys();
  if (has_element_changes()) free_removed_elements();
  for (const Change& change : leases_.changes) {
    if (ends_lease(change.kind)) free_record(change.handle);
  }
  clear_and_trim(leases_.changes);
  clear_and_trim(leases_.wakeups);
}

// An expiry is left out because it can precede the WATCH that finds it. A watcher detects one by
// the key's token.
[[gnu::noinline]] void Shard::update_watched_keys() {
  for (const Change& change : leases_.changes) {
    if (change.kind == ChangeKind::expired) continue;
    WatchedKey* const watched = leases_.watched_keys.find(get_key(change.handle, change.hash));
    if (watched != nullptr) ++watched->version;
  }
}

[[gnu::noinline]] void Shard::free_removed_elements() {
  for (const ElementUndo& entry : leases_.undo.elements) {
    leases_.objects.destroy(entry.replacement.removed);
  }
  clear_and_trim(leases_.undo.elements);
  clear_and_trim(leases_.undo.net_updates);
}

void Shard::free_record(Handle handle) {
  const Record& erased = record(handle);
  leases_.labels.erase(handle, erased);
  if (erased.is_object()) {
    leases_.objects.erase(handle);
    if (leases_.objects.has_retired()) leases_.cleanup_due = Instant{};
  }
  if (!leases_.distant_deadlines.empty()) leases_.distant_deadlines.erase(handle);
  storage_.free_record(handle);
}

}  // namespace holdfast
