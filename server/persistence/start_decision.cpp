#include "server/persistence/start_decision.hpp"

#include <algorithm>
#include <format>

#include "server/base/escape.hpp"

namespace holdfast {
namespace {

std::string escape_location(const std::string& location) {
  return escape_bytes(location, {.charset = Charset::utf8});
}

std::string describe_store(const RunRecord& record) {
  const std::string id = format_store_id(record.store_id);
  if (record.kind == StoreKind::memory) return std::format("store {} of --memory-only", id);
  return std::format("store {} in {}{}", id, record.kind == StoreKind::etcd ? "etcd cluster " : "",
                     escape_location(record.location));
}

// Whether `record` was written by the run in which the journal ends, or by a start that followed it
// and wrote no frame.
bool describes_journal(const RunRecord& record, const StoreSummary& store) {
  return record.store_id == store.store_id && !record.is_untrusted &&
         (record.run_id == store.position.run_id ||
          (record.is_starting && !record.ancestors.empty() &&
           record.ancestors.back().run_id == store.position.run_id));
}

class StartDecider {
 public:
  StartDecider(const StoreSummary& store, std::span<const KnownRun> runs, const StartPolicy& policy)
      : store_(store), runs_(runs), policy_(policy), corruption_(store.corruption) {}

  StartDecision decide() && {
    for (const KnownRun& run : runs_) check_not_running(run);
    if (store_.state) check_state_file(*store_.state);
    for (const KnownRun& run : runs_) {
      is_own(run.record) ? check_own_run(run) : check_other_store(run);
    }
    if (corruption_) replace_corrupt_store();
    if (decision_.discard_reason && !is_own_wait_covered_) cover_own_leases();
    return std::move(decision_);
  }

 private:
  bool is_own(const RunRecord& record) const {
    if (store_.store_id != 0) return record.store_id == store_.store_id;
    return store_.corruption && record.kind == StoreKind::journal &&
           (record.location == store_.location ||
            (store_.state && record.store_id == store_.state->record.store_id));
  }
  bool is_waived(const RunRecord& record) const {
    return policy_.replaced_store_id == record.store_id;
  }

  // Whether a grace period can take the place of the leases of `run`. A node that joins an existing
  // cluster cannot give it one.
  bool can_wait_for(const KnownRun& run) const {
    return !run.exists_elsewhere && !run.record.has_no_expiry && !run.record.is_untrusted &&
           store_.kind != StoreKind::etcd;
  }

  // Names each way to start despite `run`.
  [[noreturn]] void refuse_start(const KnownRun& run, std::string_view problem) const {
    const RunRecord& record = run.record;
    const std::string_view recover = decision_.is_corrupt ? "--recover " : "";
    std::string remedies;
    if (run.exists_elsewhere) {
      remedies =
          std::format("start with {} {}, or ",
                      record.kind == StoreKind::etcd ? "--etcd and --cluster-name" : "only --dir",
                      escape_location(record.location));
    }
    if (!record.has_no_expiry && run.remaining_wait > Duration{}) {
      const std::string wait =
          format_duration(std::chrono::ceil<std::chrono::seconds>(run.remaining_wait));
      remedies += can_wait_for(run)
                      ? std::format("start once with {}--grace {}, or ", recover, wait)
                      : std::format("wait {}, or ", wait);
    }
    throw std::runtime_error(
        std::format("{} {}{}; {}start once with {}--replace-store {} if no client holds its leases",
                    describe_store(record), problem,
                    record.has_no_expiry ? ", and it had a key with no expiry" : "", remedies,
                    recover, format_store_id(record.store_id)));
  }

  void check_not_running(const KnownRun& run) const {
    if (!run.is_running) return;
    if (store_.kind == StoreKind::journal && is_own(run.record)) {
      refuse_running_copy(run.record.store_id, store_.location);
    }
    throw std::runtime_error(std::format(
        "a server for {} is still running on this endpoint; stop it, or choose another port or "
        "socket",
        describe_store(run.record)));
  }

  void report_missing_frames(const RunRecord& record) {
    if (corruption_) return;
    corruption_ = std::format("the journal in {} ends at frame {}, but frame {} was synced",
                              store_.location, store_.position.lsn, record.synced_lsn);
  }

  // A copy or a snapshot of the directory includes the state file, so a journal that is behind that
  // file has lost data.
  void check_state_file(const KnownRun& state) {
    const RunRecord& record = state.record;
    if (record.store_id == store_.store_id) {
      if (store_.position.lsn < record.synced_lsn) report_missing_frames(record);
      if (corruption_ || describes_journal(record, store_)) return;
    } else if (record.is_starting && record.ancestors.empty()) {
      // A start was interrupted after it decided to replace the journal, or to create one.
      corruption_.reset();
      is_own_wait_covered_ = true;
      if (store_.store_id == 0 && !store_.corruption && !state.may_have_holders()) {
        return raise_min_token(record);
      }
    } else if (corruption_ && store_.store_id == 0) {
      return;
    }
    wait_for_run(state, "is no longer in its directory");
    discard_journal("does not match the state file");
  }

  void check_own_run(const KnownRun& run) {
    const RunRecord& record = run.record;
    if (store_.kind != StoreKind::journal || corruption_ || record.is_starting) return;
    const KnownRun* own_run = find_journal_run(store_, runs_);
    if (record.run_id == store_.position.run_id) {
      if (store_.position.lsn >= record.synced_lsn) return;
      if (!store_.state) return report_missing_frames(record);
    } else if (own_run != nullptr) {
      if (own_run->record.descends_from({record.run_id, record.synced_lsn})) return;
      // The list of ancestors is bounded, and prefers the runs on this endpoint.
      const bool is_forgotten =
          own_run->record.run_number > limits::max_recorded_runs &&
          record.run_number < own_run->record.run_number - limits::max_recorded_runs;
      if (is_forgotten && !(run.is_on_endpoint && run.may_have_holders())) return;
    }

    constexpr std::string_view problem = "has run since this copy of it was made";
    if (record.is_untrusted && !is_waived(record)) refuse_start(run, problem);
    // A run that continued from this journal has included its leases in the record.
    if (record.run_id == store_.position.run_id || record.descends_from(store_.position)) {
      is_own_wait_covered_ = true;
    }
    wait_for_run(run, problem);
    discard_journal("is an older copy");
  }

  void check_other_store(const KnownRun& run) {
    const RunRecord& record = run.record;
    if (!run.is_on_endpoint) return;
    raise_min_token(record);
    // This store was missing, for example on an unmounted volume, and the other only waited for it.
    const RunPosition& awaited = record.awaited_run;
    if (!record.is_untrusted && awaited.run_id != 0 && awaited.run_id == store_.position.run_id &&
        awaited.lsn <= store_.position.lsn) {
      return;
    }
    if (run.may_have_holders() && !is_waived(record)) {
      wait_for_run(run, run.exists_elsewhere ? "may still have holders on this endpoint"
                                             : "served this endpoint and is gone");
      discard_journal("may conflict with the leases of the lost store");
    } else if (!record.is_untrusted &&
               std::ranges::contains(record.superseded_runs, store_.position.run_id)) {
      // These leases ended before the other store granted their keys again, with higher tokens.
      const KnownRun* own_run = find_journal_run(store_, runs_);
      if (own_run == nullptr || own_run->record.has_no_expiry) return;
      discard_journal("was replaced on this endpoint by " + describe_store(record));
    }
  }

  void replace_corrupt_store() {
    if (!policy_.recovery_grace) {
      throw std::runtime_error(
          std::format("the store is corrupt: {}; start once with --recover to quarantine it and "
                      "create an empty store with a grace period",
                      *corruption_));
    }
    decision_.discard_reason = "is corrupt: " + *corruption_;
    decision_.is_corrupt = is_own_wait_covered_ = true;
    bool is_bounded = false;
    const auto wait_if_own = [&](const KnownRun& run) {
      if (!is_own(run.record)) return;
      wait_for_run(run, "is corrupt");
      is_bounded = is_bounded || !run.record.is_untrusted;
    };
    if (store_.state) wait_if_own(*store_.state);
    std::ranges::for_each(runs_, wait_if_own);
    if (is_bounded) return;
    // The journal shows only a minimum, since the corrupt frame may have had a longer lease.
    wait_for_run({.record = {.store_id = store_.store_id,
                             .location = store_.location,
                             .has_no_expiry = store_.has_logged_no_expiry},
                  .remaining_wait = store_.longest_logged_ttl},
                 "is corrupt");
    decision_.wait = std::max(decision_.wait, *policy_.recovery_grace);
  }

  // The discarded journal may have granted leases of its own, on any endpoint or machine.
  void cover_own_leases() {
    if (store_.store_id == 0) return;
    const KnownRun* own_run = find_journal_run(store_, runs_);
    wait_for_run(own_run != nullptr ? *own_run : store_.scan_journal(), *decision_.discard_reason);
  }

  void discard_journal(std::string reason) {
    const bool has_files = store_.store_id != 0 || store_.corruption;
    if (store_.kind != StoreKind::journal || !has_files || decision_.discard_reason) return;
    decision_.discard_reason = std::move(reason);
  }

  // Any local user can write an untrusted record, so it may delay a start but cannot exhaust the
  // tokens or discard a key.
  void raise_min_token(const RunRecord& record) {
    if (record.is_untrusted) return;
    decision_.min_token = std::max(decision_.min_token, record.token_ceiling);
  }

  // Makes the new run wait for the leases of `run`, which it does not know.
  void wait_for_run(const KnownRun& run, std::string_view problem) {
    const RunRecord& record = run.record;
    raise_min_token(record);
    if (!decision_.lost_store) {
      decision_.lost_store = std::format("{} {}", describe_store(record), problem);
    }
    if (is_waived(record) || !run.may_have_holders()) return;
    if (!can_wait_for(run) || run.remaining_wait > policy_.max_wait) refuse_start(run, problem);
    decision_.awaited_runs.push_back(record.awaited_run.run_id != 0
                                         ? record.awaited_run
                                         : RunPosition{record.run_id, record.synced_lsn});
    decision_.wait = std::max(decision_.wait, run.remaining_wait);
  }

  const StoreSummary& store_;
  std::span<const KnownRun> runs_;
  const StartPolicy& policy_;
  std::optional<std::string> corruption_;
  bool is_own_wait_covered_ = false;
  StartDecision decision_;
};

}  // namespace

const KnownRun* find_journal_run(const StoreSummary& store, std::span<const KnownRun> runs) {
  if (store.state && describes_journal(store.state->record, store)) return &*store.state;
  const auto found = std::ranges::find_if(
      runs, [&](const KnownRun& run) { return describes_journal(run.record, store); });
  return found == runs.end() ? nullptr : &*found;
}

StartDecision decide_start(const StoreSummary& store, std::span<const KnownRun> runs,
                           const StartPolicy& policy) {
  return StartDecider(store, runs, policy).decide();
}

void refuse_running_copy(std::uint64_t store_id, const std::string& location) {
  throw std::runtime_error(
      std::format("{} is a copy of store {}, which another server on this machine is running; stop "
                  "that server, or choose an empty --dir",
                  location, format_store_id(store_id)));
}

}  // namespace holdfast
