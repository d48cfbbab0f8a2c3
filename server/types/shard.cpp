#include "server/types/shard.hpp"

#include <string>
#include <utility>

#include "server/base/prefetch.hpp"
#include "server/types/lease_entry.hpp"

namespace holdfast {

std::size_t Shard::expire_leases(std::size_t& budget) {
  const std::uint64_t expiries_before = leases_.counts.expiries;
  if (leases_.grace_due <= now()) schedule_handoffs_after_grace();
  while (const Handle handle = storage_.find_expired(budget)) {
    LeaseEntry::open_without_expiry(*this, get_key(handle))
        .remove_lease(handle, ChangeKind::expired);
  }
  if (leases_.cleanup_due != no_deadline) {
    constexpr std::size_t allocations_per_record = 4;
    leases_.objects.free_retired(std::exchange(budget, 0) * allocations_per_record);
    if (!leases_.objects.has_retired()) leases_.cleanup_due = no_deadline;
  }
  return leases_.counts.expiries - expiries_before;
}

[[gnu::noinline]] void Shard::run_handoffs() {
  for (const auto& [hash, state] : leases_.handoffs) {
    LeaseEntry::open_without_expiry(*this, {state->name, hash, state->db}).grant_to_waiters();
  }
  leases_.handoffs.clear();
}

void Shard::end_grace() {
  if (leases_.grace_due == no_deadline) return;
  leases_.grace_end = leases_.grace_due = Instant{};
}

void Shard::schedule_handoffs_after_grace() {
  leases_.grace_due = no_deadline;
  for (auto next = leases_.contention.begin(); next != leases_.contention.end();) {
    // Opening the key may erase `state`, but inserts no other state, so `next` stays valid.
    const auto& [hash, state] = *next++;
    const std::string name(state.name);
    LeaseEntry::open(*this, {name, hash, state.db});
  }
}

void Shard::prefetch_object(std::uint64_t hash, PrefetchStep step) const {
  const Handle handle = index().find(hash, [](Handle) { return true; });
  if (handle == no_handle || !record(handle).is_object()) return;
  const Object& object = leases_.objects.get(handle);
  const void* address = &object;
  if (step == PrefetchStep::first_element && !object.empty()) address = &*object.begin();
  prefetch(address);
  prefetch(static_cast<const char*>(address) + 63);
}

Lease Shard::get_lease(Handle handle) const {
  const bool is_shared = record(handle).kind() == RecordKind::shared_lease;
  return get_lease(handle,
                   is_shared ? leases_.contention.get_mode(get_key(handle)) : Mode::exclusive);
}

// No sweep runs during a replay.
void Shard::end_replayed_change() {
  clear_changes();
  leases_.objects.free_retired(SIZE_MAX);
  leases_.cleanup_due = no_deadline;
}

void Shard::restore(const Key& key, const Lease& lease, Instant frame_time) {
  LeaseEntry::open_without_expiry(*this, key).restore(lease, frame_time);
  end_replayed_change();
  may_have_unrecovered_ = may_have_unrecovered_ || !lease.is_recovered;
}

void Shard::restore_object(const Key& key, const Lease& lease, bool is_whole,
                           std::span<const ElementUpdate> updates, Instant frame_time) {
  LeaseEntry entry = LeaseEntry::open_without_expiry(*this, key);
  const Handle previous = entry.find_holder(lease.token);
  // A log that begins with a compaction can have changes before it has the whole object, or to one
  // that the compaction left out because it had expired.
  if (!is_whole && (previous == no_handle || entry.object_type() != lease.object_type)) return;
  const Handle handle = entry.restore(lease, frame_time);
  if (!is_whole) leases_.objects.move(previous, handle);
  Object& object =
      is_whole ? leases_.objects.insert(handle, lease.object_type) : leases_.objects.get(handle);
  for (const ElementUpdate& update : updates) leases_.objects.destroy(object.apply(update).removed);
  end_replayed_change();
  may_have_unrecovered_ = may_have_unrecovered_ || !lease.is_recovered;
}

void Shard::extend_unrecovered(Instant frame_time, bool marks_leases) {
  if (!std::exchange(may_have_unrecovered_, false)) return;
  for (Handle handle = seek(0); handle != no_handle; handle = seek(handle + 1)) {
    Record& restored = storage_.record(handle);
    if (restored.is_recovered() || restored.ttl() == infinite_ttl) continue;
    restored.set_deadline(frame_time + restored.ttl());
    restored.set_recovered(marks_leases);
  }
}

void Shard::discard(const Key& key, Token token) {
  LeaseEntry entry = LeaseEntry::open_without_expiry(*this, key);
  if (const Handle handle = entry.find_holder(token)) {
    entry.remove_lease(handle, ChangeKind::released);
  }
  end_replayed_change();
}

void Shard::discard_up_to_ttl(Duration max_ttl) {
  for (Handle handle = seek(0); handle != no_handle; handle = seek(handle + 1)) {
    const Record& restored = record(handle);
    const Duration ttl = restored.is_durable() ? infinite_ttl : restored.ttl();
    if (ttl <= max_ttl) discard(get_key(handle), restored.token());
  }
}

void Shard::start(const StartOptions& options, TtlSummary& ttls) {
  advance_time(options.now);
  TtlCounts& ttl_counts = storage_.mutable_ttl_counts() = TtlCounts(options.long_ttl_threshold);
  for (Handle handle = seek(0); handle != no_handle; handle = seek(handle + 1)) {
    Record& restored = storage_.record(handle);
    restored.set_granted(now() - restored.get_age(options.log_time));
    const Duration ttl = restored.ttl();
    if (ttl == infinite_ttl) {
      ttls.has_no_expiry = true;
      if (!restored.has_distant_deadline()) continue;
      Instant& deadline = leases_.distant_deadlines.at(handle);
      deadline = now() +
                 std::clamp(deadline - options.log_time + Duration{1}, Duration{}, max_distant_ttl);
      restored.set_deadline(std::min(deadline, no_deadline - Duration{1}));
      continue;
    }
    ++ttl_counts.get_count(ttl);
    ttls.max_ttl = std::max(ttls.max_ttl, ttl);
    if (!ttl_counts.is_long(ttl) && !restored.is_durable())
      ttls.max_short_ttl = std::max(ttls.max_short_ttl, ttl);
    // A lease is valid through the millisecond of its deadline, and `now` may be further into its
    // millisecond than the log's clock was.
    const Duration remaining = restored.deadline() - options.log_time + Duration{1};
    restored.set_deadline(now() + std::clamp(remaining, Duration{}, ttl));
  }
  leases_.contention.update_holder_deadlines();
  leases_.grace_end = options.grace_end;
  leases_.grace_due = in_grace() ? options.grace_end : no_deadline;
  leases_.next_token = std::to_underlying(options.first_token);
}

void Shard::add_ttl_bounds(TtlSummary& ttls) const {
  const auto& no_expiry_counts = storage_.key_counts().keys_with_no_expiry;
  ttls.max_ttl = std::max(ttls.max_ttl, storage_.ttl_counts().compute_bound());
  ttls.has_durable_key = ttls.has_durable_key || leases_.counts.leases_durable > 0;
  ttls.has_no_expiry = ttls.has_no_expiry || std::ranges::max(no_expiry_counts) > 0;
}

void Shard::reset_statistics() {
  LeaseCounts& statistics = leases_.counts;
  statistics.grants = statistics.releases = statistics.expiries = statistics.forced_releases = 0;
  statistics.hold_times = statistics.timer_lags = {};
}

}  // namespace holdfast
