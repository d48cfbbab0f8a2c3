#include "server/persistence/endpoint_guard.hpp"

#include <algorithm>
#include <condition_variable>

#include "server/persistence/store_directory.hpp"

namespace holdfast {
namespace {

// The journal that a configuration used before --etcd or --memory-only was added to it. It is
// evidence even without an endpoint record.
struct PreviousJournal {
  std::shared_ptr<Disk> disk;
  RunRecord record;
};

std::optional<PreviousJournal> open_previous_journal(const EndpointGuard::Options& options,
                                                     const EndpointRegistry& registry) {
  if (registry.is_store_running_on_other_endpoint(options.data_directory)) return std::nullopt;
  std::shared_ptr<Disk> disk = options.endpoint.machine->open_store(options.data_directory);
  if (!disk) return std::nullopt;
  std::optional<RunRecord> record = read_state_file(*disk);
  if (!record) record = scan_journal(*disk, options.policy.max_wait);
  // A server on another port may merely have had the same working directory. A node is stricter,
  // because joining a cluster usually changes the addresses too.
  if (options.kind == StoreKind::memory && !record->endpoints.empty() &&
      !have_common_endpoint(record->endpoints, options.endpoint.endpoints)) {
    return std::nullopt;
  }
  record->location = disk->path();
  return PreviousJournal{std::move(disk), std::move(*record)};
}

// Without this, losing the endpoint record would make a later start wait for the journal again.
void record_leases_ended(PreviousJournal& journal) {
  RunRecord& record = journal.record;
  if (record.wait == Duration{} && !record.has_no_expiry) return;
  record.wait = {};
  record.has_no_expiry = false;
  ++record.generation;
  journal.disk->claim();
  write_state_file(*journal.disk, record);
}

}  // namespace

EndpointGuard::EndpointGuard(const Clock& clock, const Options& options)
    : clock_(clock), longest_ttl_(options.longest_ttl) {
  StoreSummary store{.kind = options.kind, .location = options.cluster_name};
  EndpointRegistry registry(options.endpoint, store.kind, store.location);
  std::optional<PreviousJournal> journal = open_previous_journal(options, registry);
  std::vector<KnownRun> runs = registry.find_runs(0, {});
  if (journal) {
    registry.start_wait(journal->record);
    KnownRun& run = runs.emplace_back(registry.evaluate_stored_record(journal->record));
    run.is_on_endpoint = run.exists_elsewhere = true;
  }

  // A cluster is the same store in each run of a node, whereas memory is a new one.
  const auto previous_node = std::ranges::find_if(runs, [&](const KnownRun& run) {
    return store.kind == StoreKind::etcd && run.record.kind == store.kind &&
           run.record.location == store.location;
  });
  store.store_id = previous_node == runs.end() ? options.run_id : previous_node->record.store_id;
  if (previous_node != runs.end()) {
    store_bounds_ = {.max_ttl = previous_node->remaining_wait,
                     .has_no_expiry = previous_node->record.has_no_expiry};
  }
  decision_ = decide_start(store, runs, options.policy);
  wait_end_ = clock.now() + decision_.wait;

  RunRecord record{.kind = store.kind,
                   .store_id = store.store_id,
                   .location = store.location,
                   .run_id = options.run_id,
                   .run_number = 1};
  registry.describe_run(record);
  recorder_.emplace(record).begin_serving(options.endpoint, 0, compute_bounds());
  if (journal) record_leases_ended(*journal);
  registry.remove_obsolete_records(record, make_token_from_clock(clock));
}

void EndpointGuard::update_store_bounds(const LeaseBounds& bounds) {
  store_bounds_ = bounds;
  recorder_->update(0, [&] { return add_fixed_wait(bounds); });
}

LeaseBounds EndpointGuard::add_fixed_wait(LeaseBounds bounds) const {
  bounds.max_ttl = std::max({bounds.max_ttl, longest_ttl_, wait_end_ - clock_.now()});
  return bounds;
}

LeaseBounds EndpointGuard::compute_bounds() const {
  // Tokens that start ahead of the clock are not covered by it. They are issued more slowly than it
  // advances, so one second's worth bounds them until it has caught up with their start.
  constexpr std::uint64_t token_margin = 1'000'000;
  Token ceiling = make_token_from_clock(clock_);
  if (decision_.min_token > ceiling) {
    ceiling = std::min(max_token, Token{std::to_underlying(decision_.min_token) + token_margin});
  }
  return add_fixed_wait({ceiling, store_bounds_.max_ttl, store_bounds_.has_no_expiry});
}

void EndpointGuard::run_maintenance_loop(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, Duration{250}, [&] { return stop.stop_requested(); })) {
    run_maintenance_step();
  }
}

void EndpointGuard::close() { recorder_->end_run(compute_bounds()); }

}  // namespace holdfast
