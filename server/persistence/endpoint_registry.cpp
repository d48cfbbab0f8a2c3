#include "server/persistence/endpoint_registry.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <system_error>

#include "server/base/escape.hpp"
#include "server/journal/frame.hpp"
#include "server/persistence/record_file.hpp"

namespace holdfast {
namespace {

// The name identifies the first endpoint and the run even if the contents are unreadable.
std::string format_endpoint_prefix(const Endpoint& endpoint) {
  if (endpoint.port != 0) return std::format("port-{}-", endpoint.port);
  return std::format("socket-{:016x}-", compute_checksum(endpoint.address, 0));
}

std::string format_run_suffix(std::uint64_t run_id) { return std::format("-{:016x}", run_id); }

bool is_named_for_endpoint(const std::string& name, std::span<const Endpoint> endpoints) {
  return std::ranges::any_of(endpoints, [&](const Endpoint& endpoint) {
    return name.starts_with(format_endpoint_prefix(endpoint));
  });
}

bool is_any_remotely_reachable(std::span<const Endpoint> endpoints) {
  return std::ranges::any_of(endpoints, &Endpoint::is_remotely_reachable);
}

}  // namespace

EndpointRegistry::EndpointRegistry(const EndpointOptions& options, StoreKind kind,
                                   std::string location)
    : machine_(options.machine),
      endpoints_(options.endpoints),
      kind_(kind),
      location_(std::move(location)) {
  if (machine_ == nullptr) return;
  host_ = machine_->get_identity();
  for (RecordDirectory* directory : machine_->get_record_directories()) read_directory(*directory);
}

std::string EndpointRegistry::format_record_name(const RunRecord& record) {
  return std::format(
      "{}run{}", record.endpoints.empty() ? "store-" : format_endpoint_prefix(record.endpoints[0]),
      format_run_suffix(record.run_id));
}

void EndpointRegistry::read_directory(RecordDirectory& directory) {
  for (const RecordDirectory::Entry& file : directory.read_all()) {
    std::optional<RunRecord> record = RecordFile::decode(file.bytes);
    if (!record) {
      if (file.is_trusted && !file.is_locked && is_named_for_endpoint(file.name, endpoints_)) {
        unreadable_files_.push_back({&directory, file.name});
      }
      continue;
    }
    // Several machines may share a home directory.
    if (record->host.machine_id != host_.machine_id && record->host.boot_id != host_.boot_id) {
      continue;
    }
    record->is_untrusted = record->is_untrusted || !file.is_trusted;
    const auto [position, is_new] = entries_.try_emplace(record->run_id);
    Entry& entry = position->second;
    if (file.is_trusted || !entry.has_trusted_file) {
      entry.is_running = entry.is_running || file.is_locked;
    }
    if (is_new || std::pair(file.is_trusted, record->generation) >
                      std::pair(entry.has_trusted_file, entry.record.generation)) {
      entry.record = std::move(*record);
      entry.has_trusted_file = file.is_trusted;
    }
  }
}

void EndpointRegistry::mark_runs_on_endpoint(std::uint64_t store_id) {
  std::vector<Entry*> candidates;
  for (Entry& entry : entries_ | std::views::values) {
    if (have_common_endpoint(entry.record.endpoints, endpoints_)) candidates.push_back(&entry);
  }
  // A namespace of an earlier boot may be this one, unless this store ran in another.
  const auto is_other_namespace = [&](const HostIdentity& host) {
    const auto has_own_run_where = [&](auto predicate) {
      return std::ranges::any_of(candidates, [&](const Entry* entry) {
        return entry->record.store_id == store_id && !entry->record.is_untrusted &&
               entry->record.host.boot_id == host.boot_id && predicate(entry->record.host, host);
      });
    };
    return has_own_run_where(std::not_equal_to{}) && !has_own_run_where(std::equal_to{});
  };
  for (Entry* entry : candidates) {
    const RunRecord& record = entry->record;
    if (record.host.boot_id != host_.boot_id) {
      entry->is_on_endpoint = !is_other_namespace(record.host);
    } else if (record.host.network_namespace_id == host_.network_namespace_id) {
      entry->is_on_endpoint = true;
    } else {
      // A container that is created again has a new namespace, but the same remote clients.
      entry->is_on_endpoint =
          !entry->is_running && record.kind == kind_ && record.location == location_ &&
          is_any_remotely_reachable(record.endpoints) && is_any_remotely_reachable(endpoints_);
    }
    if (entry->is_on_endpoint || record.host.boot_id != host_.boot_id) {
      superseded_runs_.push_back(record.run_id);
    }
  }
  for (const Entry* entry : candidates) {
    if (!entry->is_on_endpoint || entry->record.is_untrusted) continue;
    for (const std::uint64_t run_id : entry->record.superseded_runs) {
      if (!std::ranges::contains(superseded_runs_, run_id)) superseded_runs_.push_back(run_id);
    }
  }
  superseded_runs_.resize(std::min(superseded_runs_.size(), limits::max_recorded_runs));
}

bool EndpointRegistry::is_superseded(const Entry& entry) const {
  return std::ranges::any_of(entries_ | std::views::values, [&](const Entry& later) {
    return later.is_on_endpoint && (!later.record.is_untrusted || entry.record.is_untrusted) &&
           std::ranges::contains(later.record.superseded_runs, entry.record.run_id);
  });
}

void EndpointRegistry::check_unreadable_files(std::span<const std::uint64_t> known_runs) const {
  for (const auto& [directory, name] : unreadable_files_) {
    const auto is_in_name = [&](std::uint64_t run_id) {
      return name.contains(format_run_suffix(run_id));
    };
    if (std::ranges::any_of(known_runs, is_in_name) ||
        std::ranges::any_of(superseded_runs_, is_in_name) ||
        std::ranges::any_of(entries_ | std::views::keys, is_in_name)) {
      continue;
    }
    throw std::runtime_error(std::format(
        "another store has served this endpoint, and its record is unreadable; start with that "
        "store's --dir, or delete {}/*{}* and start with --grace set to the longest TTL in use",
        directory->path(), escape_bytes(name, {})));
  }
}

std::vector<KnownRun> EndpointRegistry::find_runs(std::uint64_t store_id,
                                                  std::span<const std::uint64_t> known_runs) {
  mark_runs_on_endpoint(store_id);
  check_unreadable_files(known_runs);
  std::vector<KnownRun> runs;
  for (Entry& entry : entries_ | std::views::values) {
    const bool is_on_endpoint = entry.is_on_endpoint && (entry.is_running || !is_superseded(entry));
    if (!is_on_endpoint && entry.record.store_id != store_id) continue;
    mark_ended(entry);
    runs.push_back({.record = entry.record,
                    .remaining_wait = compute_remaining_wait(entry.record),
                    .is_running = entry.is_running,
                    .is_on_endpoint = is_on_endpoint,
                    .exists_elsewhere = exists_elsewhere(entry.record)});
  }
  return runs;
}

bool EndpointRegistry::exists_elsewhere(const RunRecord& record) const {
  if (record.kind == kind_ && record.location == location_) return false;
  if (record.kind != StoreKind::journal) return record.kind == StoreKind::etcd;
  return machine_->may_have_store(record.location, record.store_id);
}

void EndpointRegistry::mark_ended(Entry& entry) {
  RunRecord& record = entry.record;
  if (entry.is_running || record.end_uptime || record.host.boot_id != host_.boot_id ||
      record.wait == Duration{}) {
    return;
  }
  record.end_uptime = machine_->get_uptime() + Duration{1};
  ++record.generation;
  for (RecordDirectory* directory : machine_->get_record_directories()) {
    try {
      directory->create(format_record_name(record), RecordFile::encode(record));
    } catch (const std::system_error&) {
      // Without any updated copy, the wait starts again at the next start, which is safe.
      continue;
    }
  }
}

Duration EndpointRegistry::compute_remaining_wait(const RunRecord& record) const {
  // A run of an earlier boot ended before this boot began.
  const std::optional<Duration> end_uptime =
      record.host.boot_id == host_.boot_id ? record.end_uptime : Duration{};
  if (!end_uptime) return record.wait;
  return record.wait - std::clamp(machine_->get_uptime() - *end_uptime, Duration{}, record.wait);
}

KnownRun EndpointRegistry::evaluate_stored_record(const RunRecord& record) const {
  RunRecord dated = record;
  const auto found = entries_.find(record.run_id);
  if (found != entries_.end() && !found->second.record.is_untrusted) {
    dated.host = found->second.record.host;
    dated.end_uptime = found->second.record.end_uptime;
  } else if (machine_ == nullptr || record.host.boot_id != host_.boot_id) {
    // The store may have come from another machine a moment ago, so the uptime proves nothing.
    return {.record = record, .remaining_wait = record.wait};
  }
  return {.record = record, .remaining_wait = compute_remaining_wait(dated)};
}

void EndpointRegistry::start_wait(const RunRecord& record) {
  if (record.end_uptime && record.host.boot_id == host_.boot_id) return;
  const auto [position, is_new] = entries_.try_emplace(record.run_id);
  Entry& entry = position->second;
  if (is_new) {
    entry.record = record;
    entry.record.host = host_;
    entry.record.endpoints.clear();
    entry.record.end_uptime.reset();
  }
  mark_ended(entry);
}

bool EndpointRegistry::is_store_running_on_other_endpoint(const std::string& location) const {
  return std::ranges::any_of(entries_ | std::views::values, [&](const Entry& entry) {
    return entry.is_running && entry.record.location == location &&
           !have_common_endpoint(entry.record.endpoints, endpoints_);
  });
}

void EndpointRegistry::describe_run(RunRecord& record) const {
  record.host = host_;
  record.endpoints = endpoints_;
  record.superseded_runs = superseded_runs_;
}

bool EndpointRegistry::is_obsolete(Entry& entry, const RunRecord& current, Token clock_token) {
  const RunRecord& record = entry.record;
  if (entry.is_running) return false;
  const auto is_covered = [&](const Endpoint& endpoint) {
    return std::ranges::any_of(endpoints_,
                               [&](const Endpoint& own) { return own.covers(endpoint); });
  };
  if (entry.is_on_endpoint && std::ranges::all_of(record.endpoints, is_covered)) return true;

  // A token ceiling is never behind the wall clock of the run's start, so it dates the record.
  constexpr std::chrono::microseconds retention = limits::endpoint_record_retention;
  const bool is_old = std::to_underlying(record.token_ceiling) + std::uint64_t{retention.count()} <
                      std::to_underlying(clock_token);
  if (!is_old || record.has_no_expiry || record.is_untrusted) return false;
  mark_ended(entry);
  if (compute_remaining_wait(record) > Duration{}) return false;
  return record.kind != StoreKind::journal || record.store_id == current.store_id ||
         !machine_->may_have_store(record.location, record.store_id);
}

void EndpointRegistry::remove_obsolete_records(const RunRecord& current, Token clock_token) {
  if (machine_ == nullptr || endpoints_.empty()) return;
  for (const auto& [directory, name] : unreadable_files_) directory->remove(name);
  for (Entry& entry : entries_ | std::views::values) {
    if (!is_obsolete(entry, current, clock_token)) continue;
    for (RecordDirectory* directory : machine_->get_record_directories()) {
      directory->remove(format_record_name(entry.record));
    }
  }
}

}  // namespace holdfast
