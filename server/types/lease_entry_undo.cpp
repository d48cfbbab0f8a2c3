// Records the changes to a key's records in the undo log, and reverts them.
#include "server/types/lease_entry.hpp"

namespace holdfast {

[[gnu::noinline]] void LeaseEntry::append_undo(Handle handle, ChangeKind kind) {
  std::vector<RecordUndo>& records = state_.undo.records;
  // The previous entry restores the state from before this update too.
  if (kind == ChangeKind::updated && !records.empty() && records.back().handle == handle) return;
  records.push_back(
      {key().hash, handle, mode(), kind, get_record_state(storage(), state_, handle)});
}

[[gnu::noinline]] void LeaseEntry::count_change(Handle handle, ChangeKind kind) const {
  const Record& changed = record(handle);
  std::size_t bytes = sizeof(Change);
  if (ends_lease(kind)) {
    bytes += changed.key().size();
  } else if (kind != ChangeKind::written) {
    bytes += changed.size() + state_.labels.get(handle, changed).size();
  }
  state_.undo.transaction_size->add(bytes,
                                    kind == ChangeKind::granted || kind == ChangeKind::modified);
}

void LeaseEntry::revert(const RecordUndo& undo) {
  const Handle handle = undo.handle;
  Record& holder = storage().record(handle);
  LeaseCounts& counts = state_.counts;
  if (undo.kind == ChangeKind::granted) {
    unlink_holder(handle);
    --counts.grants;
    if (contention_ != nullptr) update_contention_state();
    return;
  }
  if (ends_lease(undo.kind)) {
    counts.hold_times.remove(holder.get_age(now()));
    --(undo.kind == ChangeKind::released ? counts.releases : counts.forced_releases);
  } else {
    // A holder set tolerates only deadlines that move later, so the record is inserted again.
    unlink_holder(handle);
  }

  const RecordState& before = undo.before;
  holder.set_ttl(before.ttl);
  holder.set_kind(before.kind);
  holder.set_revoked(before.is_revoked);
  holder.set_recovered(before.is_recovered);
  key_entry_.reinsert(handle, now());
  set_deadline(handle, before.deadline, before.ttl);
  link_holder(handle, undo.mode);
  counts.leases_revoked += before.is_revoked ? 1 : 0;
  counts.leases_durable += before.is_durable ? 1 : 0;
}

}  // namespace holdfast
