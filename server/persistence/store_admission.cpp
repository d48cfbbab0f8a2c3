#include "server/persistence/store_admission.hpp"

#include <algorithm>

#include "server/persistence/store_directory.hpp"

namespace holdfast {
namespace {

std::vector<std::uint64_t> list_known_runs(const StoreSummary& store,
                                           const std::optional<RunRecord>& state) {
  std::vector<std::uint64_t> run_ids{store.position.run_id};
  if (!state) return run_ids;
  run_ids.push_back(state->run_id);
  for (const RunPosition& ancestor : state->ancestors) run_ids.push_back(ancestor.run_id);
  return run_ids;
}

// Drops the oldest ancestors beyond the limit. Those that still have a record stay, because a later
// start would take the store for an older copy of such a run.
void trim_ancestors(std::vector<RunPosition>& ancestors, std::span<const KnownRun> runs) {
  const auto is_droppable = [&](const RunPosition& ancestor) {
    return std::ranges::none_of(
        runs, [&](const KnownRun& run) { return run.record.run_id == ancestor.run_id; });
  };
  while (ancestors.size() > limits::max_recorded_runs) {
    const auto droppable = std::find_if(ancestors.begin(), ancestors.end() - 1, is_droppable);
    ancestors.erase(droppable == ancestors.end() - 1 ? ancestors.begin() : droppable);
  }
}

// Makes `record` describe the run that continues the journal of `store`.
void continue_store(RunRecord& record, const StoreSummary& store, std::span<const KnownRun> runs) {
  const KnownRun* found = find_journal_run(store, runs);
  const RunRecord previous = found != nullptr ? found->record : RunRecord{};
  record.store_id = store.store_id;
  record.run_number = previous.run_number + 1;
  record.ancestors = previous.ancestors;
  std::erase_if(record.ancestors, [&](const RunPosition& ancestor) {
    return ancestor.run_id == store.position.run_id;
  });
  record.ancestors.push_back(store.position);
  trim_ancestors(record.ancestors, runs);
  record.synced_lsn = previous.synced_lsn;
  record.token_ceiling = previous.token_ceiling;
  record.awaited_run = previous.awaited_run;
}

}  // namespace

StoreAdmission admit_store(Disk& disk, const JournalContents& contents, EndpointRegistry& registry,
                           const StartPolicy& policy, std::uint64_t run_id,
                           std::uint64_t new_store_id) {
  StoreSummary store{
      .location = disk.path(),
      .store_id = contents.store_id,
      .position = {contents.metadata ? contents.metadata->run_id : 0, contents.last_lsn},
      .corruption = contents.corruption,
      .longest_logged_ttl = contents.longest_ttl,
      .has_logged_no_expiry = contents.has_no_expiry,
      .scan_journal = [&] {
        return registry.evaluate_stored_record(scan_journal(disk, policy.max_wait));
      }};
  const std::optional<RunRecord> state = read_state_file(disk);
  const std::vector<KnownRun> runs =
      registry.find_runs(store.store_id == 0 && state ? state->store_id : store.store_id,
                         list_known_runs(store, state));
  if (state) store.state = registry.evaluate_stored_record(*state);

  StoreAdmission admission{.decision = decide_start(store, runs, policy)};
  StartDecision& decision = admission.decision;
  if (decision.discard_reason) {
    decision.min_token = std::max(decision.min_token, contents.token_ceiling);
  }
  admission.record = {.generation = state ? state->generation + 1 : 1,
                      .store_id = new_store_id,
                      .location = store.location,
                      .run_id = run_id,
                      .run_number = 1,
                      .is_starting = true};
  registry.describe_run(admission.record);
  if (decision.discard_reason) return admission;
  if (store.store_id != 0) {
    continue_store(admission.record, store, runs);
  } else if (decision.awaited_runs.size() == 1) {
    admission.record.awaited_run = decision.awaited_runs.front();
  }
  return admission;
}

}  // namespace holdfast
